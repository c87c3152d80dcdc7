"""Whole recordings, cleaned by the rules that clean live readings."""

from dataclasses import dataclass, field

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from vitalmend.models.queries import Trace
from vitalmend.stream.history.cadence import declared_cadence, learn_cadences
from vitalmend.stream.history.copies import thin
from vitalmend.stream.history.log import steps_per_unit
from vitalmend.stream.inputs.recording import Recording
from vitalmend.stream.messages import Rejected
from vitalmend.stream.readings import CONFLICT, UnusableError
from vitalmend.stream.signals import AVERAGED, MEASURED, SIGNALS, interpret, signal_named

_VALUE = ["signal", "value", "bound", "unit"]


@dataclass
class Series:
    """One subject's signal, oldest first, without near-duplicates or unusable values."""

    subject: str
    signal: str
    unit: str  # of the newest reading
    times: NDArray[np.int64]  # UTC milliseconds
    levels: NDArray[np.float32]  # in the signal's default unit
    kinds: NDArray[np.uint8]
    cadences: NDArray[np.uint8]  # minutes, of the interval that ends at each reading
    utc_offsets: NDArray[np.int16]
    # What a trace shows, before any averaging: time, value, unit and kind.
    published: pl.DataFrame = field(default_factory=pl.DataFrame)

    def trace(self) -> Trace:
        return Trace(self.times, self.levels, self.utc_offsets)


def clean(recording: Recording) -> tuple[list[Series], list[Rejected]]:
    """Every stream of a recording, by subject and signal, and the values that were unusable."""
    readings = _interpreted(recording.readings)
    unusable = readings.filter(pl.col("reason").is_not_null())
    columns = unusable.select("reason", "detail", "origin", "subject", offset="row")
    rejected = msgspec.convert(columns.to_dicts(), list[Rejected])

    usable = readings.filter(pl.col("reason").is_null())
    usable = usable.drop("bound", "cadence_s", "published", "spelled", "reason", "detail")
    streams = usable.partition_by("subject", "signal", as_dict=True, include_key=False)
    series = [_series(who, what, streams[who, what], rejected) for who, what in sorted(streams)]
    return series, rejected


def _interpreted(readings: pl.DataFrame) -> pl.DataFrame:
    """Add what `interpret` says of each row, asking it once per distinct value."""
    answers: list[tuple[object, ...]] = []
    lowest = {name: float(signal.lowest_plain) for name, signal in SIGNALS.items()}
    highest = {name: float(signal.highest) for name, signal in SIGNALS.items()}
    units = {name: signal.unit for name, signal in SIGNALS.items()}
    signal = pl.col("signal")
    plain = pl.col("value").is_between(
        signal.replace_strict(lowest, default=None, return_dtype=pl.Float64),
        signal.replace_strict(highest, default=None, return_dtype=pl.Float64),
    ) & (pl.col("bound").is_null() & pl.col("unit").is_null())
    distinct = readings.filter(~plain.fill_null(False)).select(_VALUE).unique()
    for name, value, bound, unit in distinct.iter_rows():
        try:
            answer = interpret(signal_named(name), bound or value, unit, value if bound else None)
            answers.append((*answer, None, None))
        except UnusableError as error:
            answers.append((None, None, None, None, error.reason, str(error)))
    schema = {
        "published": pl.Float64,
        "spelled": pl.String,
        "level": pl.Float64,
        "kind": pl.UInt8,
        "reason": pl.String,
        "detail": pl.String,
    }
    known = distinct.hstack(pl.DataFrame(answers, schema, orient="row"))
    cadences = {seconds: declared_cadence(seconds) for seconds in readings["cadence_s"].unique()}
    return readings.join(
        known, _VALUE, "left", nulls_equal=True, maintain_order="left"
    ).with_columns(
        value=pl.coalesce("published", "value"),
        unit=pl.coalesce("spelled", signal.replace_strict(units, default=None)),
        level=pl.coalesce("level", "value"),
        kind=pl.col("kind").fill_null(MEASURED),
        declared=pl.col("cadence_s").replace_strict(cadences, default=0, return_dtype=pl.UInt8),
    )


def _series(subject: str, signal: str, readings: pl.DataFrame, rejected: list[Rejected]) -> Series:
    all_times, close_ms = readings["time"].dt.epoch("ms").to_numpy(), SIGNALS[signal].close_ms
    times, order = np.unique(all_times, return_index=True)
    if len(times) < len(all_times):
        given = readings["level"].to_numpy()
        standing = given[order][times.searchsorted(all_times)]
        differing = readings.filter(abs(given - standing) * steps_per_unit(signal) > 1)
        rejected += [
            Rejected(
                reason=CONFLICT[0], detail=CONFLICT[1], origin=file, offset=row, subject=subject
            )
            for file, row in differing.select("origin", "row").iter_rows()
        ]
    readings = readings[order]
    published, firsts, middles, levels = thin(times, readings["level"].to_numpy(), close_ms)
    averaged = np.diff(times, prepend=times[0] - close_ms - 1)[firsts] <= close_ms
    declared = np.where(averaged, 0, readings["declared"].to_numpy()[firsts])
    return Series(
        subject,
        signal,
        readings["unit"][-1],
        middles,
        levels.round(2).astype(np.float32),
        np.where(averaged, AVERAGED, readings["kind"].to_numpy()[firsts]),
        learn_cadences(middles, declared, SIGNALS[signal].usual_cadence),
        readings["utc_offset"].to_numpy()[firsts],
        readings.select("time", "value", "unit", "kind").filter(published),
    )
