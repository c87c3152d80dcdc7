"""Stretches of real recordings that are nearly whole, so that their true figures are known."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.history.points import Columns
from vitalmend.stream.offline.series import Series


def coverages(series: Series, length_ms: int) -> NDArray[np.float64]:
    """The measured share of the stretch that starts at each reading. NaN where it does not fit."""
    steps = series.cadences.astype(np.int64) * MINUTE_MS
    covered = np.r_[0, np.minimum(np.diff(series.times, prepend=0), steps).cumsum()]
    shares = (
        covered[series.times.searchsorted(series.times + length_ms)] - covered[:-1]
    ) / length_ms
    return np.where(series.times + length_ms <= series.times[-1] + steps[-1], shares, np.nan)


def readings_at(series: Series, kept: slice | NDArray[np.bool_]) -> Series:
    columns = ("times", "levels", "kinds", "cadences", "utc_offsets")
    return replace(series, **{name: getattr(series, name)[kept] for name in columns})


def stretch_from(series: Series, first: int, length_ms: int) -> Series:
    end = series.times.searchsorted(series.times[first] + length_ms)
    return readings_at(series, slice(first, end))


def as_points(series: Series) -> Columns:
    levels, no_fills = series.levels.astype(np.float64).round(2), np.empty(0)
    return Columns(series.times, levels, series.kinds, series.cadences, no_fills, no_fills)
