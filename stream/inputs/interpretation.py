"""What `interpret` says of a table's values. It is asked once for each distinct unusual one."""

import polars as pl

from vitalmend.stream.readings import UnusableError
from vitalmend.stream.signals import SIGNALS, interpret, signal_named

_VALUE = ["signal", "value", "bound", "unit"]
_ANSWER = {
    "published": pl.Float64(),
    "spelled": pl.String(),  # the unit of `published`
    "level": pl.Float64(),
    "kind": pl.UInt8(),
    "reason": pl.String(),  # with `detail`, why the value is unusable
    "detail": pl.String(),
}


def unusual_values(readings: pl.DataFrame) -> pl.DataFrame:
    """Each distinct value that is not a plain number in its signal's own unit, and its answer."""
    name, value, bound, unit = map(pl.col, _VALUE)
    present = [SIGNALS[one] for one in readings["signal"].unique() if one in SIGNALS]
    is_plain = (
        (name == signal.name)
        & (value.is_null() | value.is_between(signal.lowest_plain, signal.highest))
        & (value.is_null() | unit.is_null() | (unit == signal.unit))
        for signal in present
    )
    unusual = readings[_VALUE].remove(bound.is_null() & pl.any_horizontal(False, *is_plain))
    if unusual.is_empty():
        return unusual.hstack(pl.DataFrame(schema=_ANSWER))
    distinct = unusual.unique()
    answers = [_answer(*row) for row in distinct.iter_rows()]
    return distinct.hstack(pl.DataFrame(answers, _ANSWER, orient="row"))


def with_answers(readings: pl.DataFrame, unusual: pl.DataFrame) -> pl.DataFrame:
    """Add the columns of `unusual_values`, which are null for any other value."""
    if unusual.is_empty():
        return readings.with_columns(pl.lit(None, kind).alias(n) for n, kind in _ANSWER.items())
    return readings.join(unusual, _VALUE, "left", nulls_equal=True, maintain_order="left")


def _answer(name: str, value: float, bound: str | None, unit: str | None) -> tuple[object, ...]:
    try:
        answer = interpret(signal_named(name), bound or value, unit, value if bound else None)
    except UnusableError as error:
        return None, None, None, None, error.reason, str(error)
    return *answer, None, None
