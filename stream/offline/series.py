"""Whole recordings, cleaned by the rules that clean live readings."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vitalmend.models.queries import Trace
from vitalmend.stream.clinical.unitless import judge_unitless
from vitalmend.stream.history.arrangement import arrange
from vitalmend.stream.history.cadence import declared_cadence, learn_cadences
from vitalmend.stream.history.samples import CORRECTED, ON_TRACE, STANDBY, Sample
from vitalmend.stream.history.sources import LEAD_REACH_MS, source_number
from vitalmend.stream.inputs.recording import Recording
from vitalmend.stream.messages import Rejected
from vitalmend.stream.readings import CONFLICT, UnusableError
from vitalmend.stream.signals import AVERAGED, MEASURED, SIGNALS, Signal, interpret, signal_named
from vitalmend.stream.time import NEVER

_VALUE = ["signal", "value", "bound", "unit"]
_KEPT = (
    *("place", "time", "utc_offset", "value", "unit", "level", "kind", "declared"),
    *("source", "corrects", "origin", "row"),
)


@dataclass
class Series:
    """One subject's signal, oldest first, without copies, unusable values or a second sensor's."""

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
    on_standby: int = 0  # readings left out, since another source led at their time

    def trace(self) -> Trace:
        return Trace(self.times, self.levels, self.utc_offsets)


def clean(recording: Recording) -> tuple[list[Series], list[Rejected]]:
    """Every stream of a recording, by subject and signal, and the values that were unusable."""
    readings = _interpreted(recording.readings)
    unusable = readings.filter(pl.col("reason").is_not_null())
    unitless = unusable.filter(pl.col("reason") == "ambiguous_unit", pl.col("bound").is_null())
    unitless_of = unitless.partition_by("subject", "signal", as_dict=True)
    usable = readings.filter(pl.col("reason").is_null())
    streams = usable.select("subject", "signal", *_KEPT).partition_by(
        "subject", "signal", as_dict=True, include_key=False
    )

    series, conflicts = [], list[Rejected]()
    for subject, name in sorted(streams):
        own, signal = streams.pop((subject, name)), SIGNALS[name]
        if (subject, name) in unitless_of:
            own = _with_unitless_lows(signal, own, unitless_of[subject, name].select(_KEPT))
            unusable = unusable.filter(~pl.col("place").is_in(own["place"].implode()))
        if one := _series(subject, signal, own, conflicts):
            series.append(one)
    return series, _rejected(unusable) + conflicts


def _rejected(unusable: pl.DataFrame) -> list[Rejected]:
    """A monitor's zeros come by the thousand, so those with one cause share its texts."""
    causes = unusable.group_by("reason", "detail", "origin", "subject", maintain_order=True)
    return [
        Rejected(reason=reason, detail=detail, origin=origin, offset=row, subject=subject)
        for reason, detail, origin, subject, rows in causes.agg("row").iter_rows()
        for row in rows
    ]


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
    withdraws = pl.col("value").is_null() & pl.col("bound").is_null() & signal.is_in(list(SIGNALS))
    distinct = readings.filter(~plain.fill_null(False), ~withdraws).select(_VALUE).unique()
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
        place=pl.int_range(pl.len()),
        corrects=pl.col("corrects").fill_null(False) | withdraws,
        value=pl.coalesce("published", "value"),
        unit=pl.coalesce("spelled", signal.replace_strict(units, default=None)),
        level=pl.coalesce("level", "value"),
        kind=pl.col("kind").fill_null(MEASURED),
        declared=pl.col("cadence_s").replace_strict(cadences, default=0, return_dtype=pl.UInt8),
    )


def _with_unitless_lows(
    signal: Signal, readings: pl.DataFrame, unitless: pl.DataFrame
) -> pl.DataFrame:
    """Add the small numbers with no unit that the readings before them show to be lows."""
    known = readings.filter(pl.col("level").is_not_null()).sort("time")
    times = known["time"].dt.epoch("ms").to_numpy()
    lows, last_low = [], (NEVER, 0.0)
    rows = unitless.sort("time").select("place", pl.col("time").dt.epoch("ms"), "value")
    for place, time, value in rows.iter_rows():
        before = int(times.searchsorted(time)) - 1
        if before < 0 or value is None or known["unit"][before] != signal.unit:
            continue
        last_time, last = max((int(times[before]), known["level"][before]), last_low)
        if judge_unitless(signal, value, last, time - last_time, last_time - times[0]) == "low":
            lows.append(place)
            last_low = time, value
    return pl.concat([readings, unitless.filter(pl.col("place").is_in(lows))]).sort("place")


def _series(
    subject: str, signal: Signal, readings: pl.DataFrame, rejected: list[Rejected]
) -> Series | None:
    """Most readings stand alone. The others go through `arrange`, as live ones do."""
    if not readings["time"].is_sorted():
        readings = readings.sort("time", maintain_order=True)
    times, levels = readings["time"].dt.epoch("ms").to_numpy(), readings["level"].to_numpy()
    kinds, offsets, declared = (readings[n].to_numpy() for n in ("kind", "utc_offset", "declared"))
    published, on_standby = readings.select("time", "value", "unit", "kind"), 0

    if (crowded := _crowded(signal, readings, times)).any():
        result = arrange(signal, [], _samples(readings, crowded))
        conflicts = readings[[one.ticket for one in result.conflicts]].select("origin", "row")
        rejected += [
            Rejected(
                reason=CONFLICT[0], detail=CONFLICT[1], origin=file, offset=row, subject=subject
            )
            for file, row in conflicts.iter_rows()
        ]
        trace = [one for one in result.samples if one.role == ON_TRACE]
        minutes = [one for one in trace if one.kind == AVERAGED]
        standing = ~crowded
        standing[[one.ticket for one in trace if one.kind != AVERAGED]] = True
        shown = standing.copy()
        shown[[one.ticket for one, minute in result.averaged if minute.role == ON_TRACE]] = True
        published = published.filter(shown).unique("time", keep="last", maintain_order=True)
        on_standby = sum(one.count for one in result.samples if one.role == STANDBY)

        own = [(one.time, one.level, AVERAGED, one.utc_offset, 0) for one in minutes]
        columns = [
            np.concatenate([column[standing], np.array([row[n] for row in own], column.dtype)])
            for n, column in enumerate((times, levels, kinds, offsets, declared))
        ]
        order = columns[0].argsort()
        times, levels, kinds, offsets, declared = (column[order] for column in columns)
    if not len(times):
        return None
    return Series(
        subject,
        signal.name,
        published["unit"][-1],
        times,
        levels.round(2).astype(np.float32),
        kinds,
        learn_cadences(times, declared, signal.usual_cadence),
        offsets,
        published,
        on_standby,
    )


def _crowded(signal: Signal, readings: pl.DataFrame, times: NDArray[np.int64]) -> NDArray[np.bool_]:
    """The readings that lie near another, or near a change of source or a correction."""
    close = np.diff(times) <= signal.close_ms
    crowded: NDArray[np.bool_] = np.concatenate([close, [False]]) | np.concatenate([[False], close])
    source = pl.col("source")
    moves = source.ne_missing(source.shift(1)) & (pl.int_range(pl.len()) > 0)
    marks = readings.select(moves | moves.shift(-1, fill_value=False) | pl.col("corrects"))
    if len(changes := times[marks.to_series().to_numpy()]):
        reach = 2 * LEAD_REACH_MS
        crowded |= changes.searchsorted(times - reach) < changes.searchsorted(times + reach)
    return crowded


def _samples(readings: pl.DataFrame, chosen: NDArray[np.bool_]) -> list[Sample]:
    """In the order of play. Each one's ticket is its place in `readings`."""
    rows = readings.with_row_index("ticket").filter(chosen).sort("place")
    columns = "ticket", "utc_offset", "level", "kind", "declared", "source", "corrects"
    return [
        Sample(
            time,
            0,
            utc_offset,
            0.0,
            False,
            level or 0.0,
            kind,
            declared,
            source_number(source),
            CORRECTED if level is None else ON_TRACE,
            corrects=corrects,
            ticket=ticket,
        )
        for time, ticket, utc_offset, level, kind, declared, source, corrects in rows.select(
            pl.col("time").dt.epoch("ms"), *columns
        ).iter_rows()
    ]
