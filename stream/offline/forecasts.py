"""Forecasts for whole recordings, each from one reading and those before it."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from vitalmend.models.queries import HORIZONS, Forecaster, ForecastQueries
from vitalmend.stream.clinical.rules import Profile, rules_for
from vitalmend.stream.offline.series import Series
from vitalmend.stream.readings import InputError
from vitalmend.stream.signals import GLUCOSE, in_unit, publishable_fill


def forecast_table(
    series: Sequence[Series],
    forecaster: Forecaster,
    profile: Profile = "default",
    thresholds: Mapping[str, float] | None = None,
) -> pl.DataFrame:
    """The columns of `vitalmend forecast`: a row for each glucose reading and horizon."""
    series = [one for one in series if one.signal == GLUCOSE.name]
    if not series:
        raise InputError("forecasts are of glucose, and there is none in this data")
    times, levels, utc_offsets = map(np.concatenate, zip(*(o.trace() for o in series), strict=True))
    lengths = np.array([len(one.times) for one in series])
    threshold = rules_for(GLUCOSE.name, profile, thresholds).edge("hypo_l1")
    forecasts = forecaster.forecast(
        ForecastQueries(
            times,
            levels,
            np.repeat(lengths.cumsum() - lengths, lengths),
            np.arange(1, len(times) + 1),
            utc_offsets,
            np.full(len(times), threshold),
        )
    )

    streams = np.repeat(np.arange(len(series)), lengths * len(HORIZONS))
    shown = publishable_fill(GLUCOSE, forecasts[:3]).reshape(3, -1)
    for unit in {one.unit for one in series} - {GLUCOSE.unit}:
        rows = np.array([one.unit == unit for one in series])[streams]
        distinct, places = np.unique(shown[:, rows], return_inverse=True)
        shown[:, rows] = np.array([in_unit(level, unit) for level in distinct.tolist()])[places]
    microseconds = pl.Series(times.repeat(len(HORIZONS)) * 1000)
    return pl.DataFrame(
        {
            "subject": pl.Series([one.subject for one in series]).gather(streams),
            "time": microseconds.cast(pl.Datetime("us", "UTC")),
            "horizon_minutes": np.tile(HORIZONS, len(times)),
            **dict(zip(("value", "lower", "upper"), shown, strict=True)),
            "unit": pl.Series([one.unit for one in series]).gather(streams),
            "p_low": forecasts.p_low.astype(np.float64).round(4).ravel(),
        }
    )
