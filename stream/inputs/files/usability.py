"""Refuses a file when most of its rows cannot be used, since the rest are then in doubt too."""

from collections import Counter
from collections.abc import Container

import polars as pl

from vitalmend.stream.inputs.files.source import Source
from vitalmend.stream.inputs.payloads.entries import WRONG_UNIT
from vitalmend.stream.readings import UnusableError
from vitalmend.stream.signals import GLUCOSE, SIGNALS, interpret

# Rightly read, though of no use. A replay shows the `data_fault` that a worker would raise.
SENDERS_FAULTS = frozenset({"device_error", WRONG_UNIT, "too_large"})
# An unplugged lead or another signal's row says nothing against the rest.
_HARMLESS = frozenset({"no_signal", "no_value", "unknown_signal"})
_VALUE = ("signal", "value", "bound", "unit")
_UNIT_IN_DOUBT = ["impossible_value", "ambiguous_unit", "unknown_unit"]
_FEWEST_OF_A_SUBJECT = 6


def check_usable(readings: pl.DataFrame, source: Source, tolerated: Container[str]) -> None:
    refused = _refused_values(readings)
    causes = Counter((one.reason, one.detail) for one in source.rejected)
    causes.update({(r, d): n for r, d, n in refused.group_by("reason", "detail").len().iter_rows()})
    harmless = sum(count for (reason, _), count in causes.items() if reason in _HARMLESS)
    total = readings.height + len(source.rejected) - harmless
    ignored = [reason for reason, _ in causes if reason in _HARMLESS or reason in tolerated]
    causes = Counter({cause: count for cause, count in causes.items() if cause[0] not in ignored})
    _check_glucose(readings, refused.remove(pl.col("reason").is_in(ignored)), source)
    if 2 * causes.total() > total:
        (reason, detail), _ = causes.most_common(1)[0]
        rows = [one.offset for one in source.rejected if one.reason == reason]
        first = min([*rows, *refused.filter(reason=reason)["row"].head(1)])
        raise source.error(
            f"most of it cannot be used ({causes.total():,} of {total:,} readings, "
            f"the first in row {first}), {reason}: {detail}"
        )


def _check_glucose(readings: pl.DataFrame, refused: pl.DataFrame, source: Source) -> None:
    """In the wrong unit, the few values that pass turn lows into highs, or highs into lows."""
    wrong = refused.filter(pl.col("reason").is_in(_UNIT_IN_DOUBT), signal=GLUCOSE.name)
    if wrong.is_empty():
        return
    glucose = readings.filter(signal=GLUCOSE.name)
    totals = dict(glucose.group_by("subject").len().iter_rows())
    for (subject,), rows in wrong.group_by("subject", maintain_order=True):
        count, first = rows.height, rows.row(0, named=True)
        is_enough = len(totals) == 1 or count >= _FEWEST_OF_A_SUBJECT
        if is_enough and 2 * count > totals[subject]:
            whose = "the" if len(totals) == 1 else "one subject's"
            raise source.error(
                f"most of {whose} glucose cannot be used "
                f"({count:,} of {totals[subject]:,} readings, the first in row {first['row']}), "
                f"{first['reason']}: {first['detail']}{_advice(rows, source)}"
            )


def _advice(rows: pl.DataFrame, source: Source) -> str:
    if rows["reason"][0] == "unknown_unit":
        return ""
    is_small = (rows["value"] < GLUCOSE.ambiguous_below).mean() > 0.5  # type: ignore[operator]
    likely, given = GLUCOSE.other_unit if is_small else GLUCOSE.unit, rows["unit"][0]
    if given == likely:
        return ""
    if given in (None, source.options.unit):
        return f"; the values look like {likely}: give --unit {likely}"
    return f"; the values look like {likely}, though the file says {given}"


def _refused_values(readings: pl.DataFrame) -> pl.DataFrame:
    """The rows whose value the engine will refuse, with its `reason` and `detail`."""
    name, value = pl.col("signal"), pl.col("value")
    present = [SIGNALS[one] for one in readings["signal"].unique() if one in SIGNALS]
    doubtful = pl.any_horizontal(
        pl.lit(False),
        *(
            (name == signal.name)
            & ~(
                value.is_between(signal.lowest_plain, signal.highest)
                & (pl.col("unit").is_null() | (pl.col("unit") == signal.unit))
            )
            for signal in present
        ),
    )
    rows = readings.select("row", "subject", *_VALUE).filter(doubtful)
    answers = []
    for signal, number, bound, unit in rows.select(_VALUE).unique().iter_rows():
        try:
            if bound or number is not None:
                interpret(SIGNALS[signal], bound or number, unit, number if bound else None)
        except UnusableError as error:
            answers.append((signal, number, bound, unit, error.reason, str(error)))
    schema = {**rows.select(_VALUE).schema, "reason": pl.String, "detail": pl.String}
    known = pl.DataFrame(answers, schema, orient="row")
    return rows.join(known, _VALUE, nulls_equal=True, maintain_order="left")
