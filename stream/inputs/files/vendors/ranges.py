"""How an export writes glucose that is beyond its sensor's range."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from vitalmend.stream.inputs.files.source import Source
from vitalmend.stream.inputs.payloads.nightscout import DEXCOM_HIGH, LIBRE_HIGH
from vitalmend.stream.signals import GLUCOSE, MMOL_L, in_unit

_EXACT_MG_DL_PER_MMOL_L = 18.01559  # as Tidepool and Apple convert

_VALUE, _BOUND = pl.col("value"), pl.col("bound")
_IN_MMOL = pl.col("unit") == MMOL_L


def in_mg_dl(value: pl.Expr) -> pl.Expr:
    """For rows that have a `unit`."""
    return pl.when(_IN_MMOL).then(value * _EXACT_MG_DL_PER_MMOL_L).otherwise(value)


_LEVEL = in_mg_dl(_VALUE)


@dataclass(frozen=True)
class Range:
    """All in mg/dL. Any value under `low` is Low, unless it is so small as to be an error code."""

    low: float = 40
    high: float = 400
    clipped: bool = False  # values beyond the range are written as its limits
    low_mark: float | None = None
    high_marks: Mapping[float, float] = field(default_factory=dict)  # each with its limit
    error_mark: float | None = None


MARKED = Range(high_marks={DEXCOM_HIGH: 400, LIBRE_HIGH: 500})


def with_range(rows: pl.DataFrame, sensor: Range, source: Source) -> pl.DataFrame:
    """Make Low and High of the values that stand for them. `rows` has `value`, `bound`, `unit`."""
    is_error = (GLUCOSE.lowest - 0.05 > _LEVEL) & ~_is(sensor.low_mark) | _is(sensor.error_mark)
    detail = "the value is a receiver's error code, not glucose"
    rows = source.fault(rows, is_error & _BOUND.is_null(), "device_error", detail)

    low, high = _limit(sensor.low), _limit(sensor.high)
    # In tenths of mmol/L, 39 and 40 mg/dL are both 2.2.
    is_low = (low > _VALUE) | ((low == _VALUE) & (_IN_MMOL | sensor.clipped))
    high_limit = pl.coalesce(
        pl.when(_BOUND == "high").then(_VALUE.fill_null(high)),
        # Further out is no sensor's limit.
        pl.when(_VALUE.is_between(high, 2 * high) & sensor.clipped).then(high),
        *(pl.when(_is(mark)).then(_limit(limit)) for mark, limit in sensor.high_marks.items()),
    )
    low_limit = pl.when(_BOUND == "low").then(_VALUE.fill_null(low)).when(is_low).then(low)
    side = pl.when(low_limit.is_not_null()).then(pl.lit("low"))
    return rows.with_columns(
        value=pl.coalesce(low_limit, high_limit, _VALUE),
        bound=side.when(high_limit.is_not_null()).then(pl.lit("high")),
    )


def with_whole_mg_dl_restored(rows: pl.DataFrame) -> pl.DataFrame:
    """A sensor's 70 mg/dL is stored as 3.88552 mmol/L, which would count as below 3.9."""
    whole = _LEVEL.round()
    was_whole = _IN_MMOL & ((_LEVEL - whole).abs() < 0.002) & (_VALUE.round(2) != _VALUE)
    levels = rows.filter(was_whole).select(whole.unique()).to_series()
    if levels.is_empty():
        return rows
    restored = whole.replace(levels, [in_unit(level, MMOL_L) for level in levels])
    return rows.with_columns(value=pl.when(was_whole).then(restored).otherwise(_VALUE))


def _limit(level: float) -> pl.Expr:
    return pl.when(_IN_MMOL).then(round(in_unit(level, MMOL_L), 1)).otherwise(float(level))


def _is(mark: float | None) -> pl.Expr:
    if mark is None:
        return pl.lit(False)
    in_tenths = _IN_MMOL & (round(mark / _EXACT_MG_DL_PER_MMOL_L, 1) == _VALUE)
    return in_tenths | ((_LEVEL - mark).abs() < 0.1)
