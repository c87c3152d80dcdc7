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
from vitalmend.stream.inputs.interpretation import unusual_values, with_answers
from vitalmend.stream.inputs.recording import Recording
from vitalmend.stream.messages import Rejected
from vitalmend.stream.readings import CONFLICT
from vitalmend.stream.signals import AVERAGED, MEASURED, SIGNALS, Signal
from vitalmend.stream.time import NEVER

_KEPT = [
    *("place", "time", "utc_offset", "value", "unit", "level", "kind"),
    *("declared", "source", "corrects", "origin", "row"),
]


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
    rejected: list[Rejected] = []
    if readings["reason"].count():
        readings = _with_unitless_lows(readings)
        rejected = _rejected(readings.drop_nulls("reason"))
    keys = "subject", "signal", "reason"
    streams = readings[[*keys, *_KEPT]].partition_by(*keys, as_dict=True, include_key=False)
    series = (
        _series(subject, SIGNALS[name], streams.pop((subject, name, None)), rejected)
        for subject, name in sorted(key[:2] for key in streams if key[2] is None)
    )
    return [one for one in series if one], rejected


def epoch_ms(times: pl.Series) -> NDArray[np.int64]:
    return times.to_numpy().astype("datetime64[ms]").view(np.int64)


def _rejected(unusable: pl.DataFrame) -> list[Rejected]:
    """A monitor's zeros come by the thousand, so those with one cause share its texts."""
    causes = unusable.group_by("reason", "detail", "origin", "subject", maintain_order=True)
    return [
        Rejected(reason=reason, detail=detail, origin=origin, offset=row, subject=subject)
        for reason, detail, origin, subject, rows in causes.agg("row").iter_rows()
        for row in rows
    ]


def _interpreted(readings: pl.DataFrame) -> pl.DataFrame:
    """With each value as it is published, its `level` and `kind`, or the `reason` against it."""
    units = {name: signal.unit for name, signal in SIGNALS.items()}
    cadences = {seconds: declared_cadence(seconds) for seconds in readings["cadence_s"].unique()}
    withdraws = pl.col("value").is_null() & pl.col("bound").is_null()
    return with_answers(readings, unusual_values(readings)).with_columns(
        place=pl.int_range(pl.len()),
        corrects=pl.col("corrects").fill_null(False) | withdraws,
        value=pl.coalesce("published", "value"),
        unit=pl.coalesce("spelled", pl.col("signal").replace_strict(units, default=None)),
        level=pl.coalesce("level", "value"),
        kind=pl.col("kind").fill_null(MEASURED),
        declared=pl.col("cadence_s").replace_strict(cadences, default=0, return_dtype=pl.UInt8),
    )


def _with_unitless_lows(readings: pl.DataFrame) -> pl.DataFrame:
    """Take the small numbers with no unit that the readings before them show to be lows."""
    reason = pl.col("reason")
    unitless = readings.filter(reason == "ambiguous_unit", pl.col("bound").is_null())
    lows = []
    for (subject, name), own in unitless.group_by("subject", "signal"):
        known = readings.filter(reason.is_null(), subject=subject, signal=name).drop_nulls("level")
        lows += _lows_among(own, known.sort("time"), SIGNALS[name])
    return readings.with_columns(pl.when(~pl.col("place").is_in(lows)).then(reason))


def _lows_among(unitless: pl.DataFrame, known: pl.DataFrame, signal: Signal) -> list[int]:
    times = epoch_ms(known["time"])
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
    return lows


def _series(
    subject: str, signal: Signal, readings: pl.DataFrame, rejected: list[Rejected]
) -> Series | None:
    """Most readings stand alone. The others go through `arrange`, as live ones do."""
    if not readings["time"].is_sorted():
        readings = readings.sort("time", maintain_order=True)
    times, levels = epoch_ms(readings["time"]), readings["level"].to_numpy()
    kinds, offsets, declared = (readings[n].to_numpy() for n in ("kind", "utc_offset", "declared"))
    published, on_standby = readings[["time", "value", "unit", "kind"]], 0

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
    if not readings["source"].count() and not readings["corrects"].any():
        return crowded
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
