"""Puts each query's readings on one grid of lags, whatever their cadence and gaps."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.forecast.habits import habits_at, habits_of
from vitalmend.models.queries import FORECAST_HISTORY_MS, ForecastQueries

FORMAT_VERSION = 2

# Minutes before the newest reading, oldest first.
LAGS = np.r_[360:180:-30, 180:120:-20, 120:60:-10, 60:-1:-5]
# A reading vouches for this long at most, so a one-minute sensor looks like a five-minute one.
_VOUCHED_MS = 5 * MINUTE_MS
_LAGS_MS = LAGS * float(MINUTE_MS)
_SPANS_MS = -np.diff(_LAGS_MS)

Floats = NDArray[np.float32]


class Grid(NamedTuple):
    """The network's inputs, one row per query."""

    levels: Floats  # at LAGS, interpolated; before the first reading, that reading
    density: Floats  # the measured share of the time between two lags
    clock: Floats  # the local time, as a share of the day
    habits: Floats  # what the days before say of the person, and of this time of day
    threshold: Floats


class Timeline:
    """A batch's readings on one rising axis, so that one interpolation serves every query."""

    def __init__(self, queries: ForecastQueries) -> None:
        self._queries = queries
        self._habits, self._habit_rows = habits_of(queries)
        # Time may step back between two queries' readings, where any length will do.
        steps = np.empty(len(queries.times))
        steps[:1] = 0
        np.subtract(queries.times[1:], queries.times[:-1], out=steps[1:])
        steps.clip(1, 2 * FORECAST_HISTORY_MS, out=steps)
        self._axis = steps.cumsum()
        # As one complex number, the level and the measured time share a search.
        self._curves = np.empty(len(steps), np.complex128)
        self._curves.real = queries.values
        self._curves.imag = np.minimum(steps, _VOUCHED_MS).cumsum()

    def grid(self, rows: slice = slice(None)) -> Grid:
        queries, axis = self._queries, self._axis
        newest = queries.ends[rows] - 1
        now = axis[newest]
        oldest = np.maximum(queries.starts[rows], axis.searchsorted(now - FORECAST_HISTORY_MS))
        used = slice(oldest.min(), newest.max() + 1)
        places = np.maximum(now[:, None] - _LAGS_MS, axis[oldest, None])
        curves = np.interp(places, axis[used], self._curves[used])
        times = queries.times[newest]
        local = times + queries.utc_offsets[rows].astype(np.int64) * MINUTE_MS
        return Grid(
            curves.real.astype(np.float32),
            (np.diff(curves.imag) / _SPANS_MS).astype(np.float32),
            (local % DAY_MS / DAY_MS).astype(np.float32),
            habits_at(self._habits, self._habit_rows[rows], times),
            queries.thresholds[rows].astype(np.float32),
        )
