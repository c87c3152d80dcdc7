"""Recordings as one table, with or without their fills."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from vitalmend.models.distribution import share_below
from vitalmend.stream.clinical.rules import Profile, Rules, rules_for
from vitalmend.stream.history.points import Columns, is_filled
from vitalmend.stream.live.traces import STATUS_OF_KIND
from vitalmend.stream.offline.series import Series, epoch_ms
from vitalmend.stream.offline.zones import utc_offsets_at
from vitalmend.stream.signals import FILLED, MISSING, SIGNALS, in_unit

_STATUSES = dict(enumerate(STATUS_OF_KIND)) | {FILLED: "filled", MISSING: "missing"}
_READING = ("subject", "signal", "time", "value", "unit")


def readings_table(series: Sequence[Series]) -> pl.DataFrame:
    """The columns of `vitalmend.read`."""
    offsets = [utc_offsets_at(one, epoch_ms(one.published["time"])) for one in series]
    table = _named(_readings(series), series)
    return table.select(*_READING, "status", utc_offset_minutes=np.concatenate(offsets))


def filled_table(
    series: Sequence[Series],
    filled: Sequence[Columns],
    profile: Profile,
    thresholds: Mapping[str, float],
) -> pl.DataFrame:
    """The columns of `vitalmend fill`. Readings keep their own time, value and unit."""
    added = [
        _added(one, points, rules_for(one.signal, profile, thresholds))
        for one, points in zip(series, filled, strict=True)
    ]
    fills = pl.DataFrame(
        {name: np.concatenate([one[name] for one in added]) for name in added[0]}, nan_to_null=True
    ).with_columns(
        pl.col("time").cast(pl.Datetime("us", "UTC")),
        stream=np.repeat(np.arange(len(series)), [len(one["time"]) for one in added]),
    )
    table = pl.concat([_readings(series), fills], how="diagonal")
    table = table[_in_time_order(series, [one["time"] for one in added])]
    return _named(table, series).select(*_READING, "lower", "upper", "status", "p_below", "p_above")


def _in_time_order(series: Sequence[Series], added_us: Sequence[np.ndarray]) -> np.ndarray:
    """Places among all readings and then all added points, each stream's merged by time."""
    places, readings = [], 0
    for one, added in zip(series, added_us, strict=True):
        times = one.published["time"].to_numpy().view(np.int64)
        places.append(readings + times.searchsorted(added, "right"))
        readings += len(times)
    before = np.concatenate(places)
    return np.insert(np.arange(readings), before, readings + np.arange(len(before)))


def _readings(series: Sequence[Series]) -> pl.DataFrame:
    readings = [one.published for one in series]
    streams = np.repeat(np.arange(len(series)), list(map(len, readings)))
    return pl.concat(readings).with_columns(stream=streams)


def _named(table: pl.DataFrame, series: Sequence[Series]) -> pl.DataFrame:
    def of_stream(texts: list[str]) -> pl.Series:
        return pl.Series(texts).gather(table["stream"])

    return table.with_columns(
        subject=of_stream([one.subject for one in series]),
        signal=of_stream([one.signal for one in series]),
        unit=pl.col("unit").fill_null(of_stream([one.unit for one in series])),
        status=pl.col("kind").replace_strict(_STATUSES),
    )


def _added(series: Series, points: Columns, rules: Rules) -> dict[str, np.ndarray]:
    added = points.kinds >= FILLED
    filled = is_filled(points.kinds)
    values = np.array([points.levels[filled], points.lower, points.upper])
    chances = np.array(
        [_chance_below(rules.calm_from, values), _chance_below(rules.calm_to, values)]
    )
    chances[1] = 1 - chances[1]
    if series.unit != SIGNALS[series.signal].unit and values.size:
        values = np.vectorize(in_unit)(values, series.unit)
    columns = np.full((5, added.sum()), np.nan)
    columns[:, filled[added]] = np.vstack([values, chances.round(3)])
    named = dict(zip(("value", "lower", "upper", "p_below", "p_above"), columns, strict=True))
    return {"time": points.times[added] * 1000, "kind": points.kinds[added], **named}


def _chance_below(edge: float, fills: np.ndarray) -> np.ndarray:
    """NaN where the signal's range has no such edge."""
    if not np.isfinite(edge):
        return np.full(fills.shape[1], np.nan)
    return np.asarray(share_below(edge, *fills))
