"""Dexcom Clarity's CSV export."""

import re

import polars as pl

from vitalmend.stream.inputs.files.headers import Header, first_named
from vitalmend.stream.inputs.files.source import Source
from vitalmend.stream.inputs.files.times import reject_untimed, with_times
from vitalmend.stream.inputs.files.values import with_values

_EVENT_TYPE = ("eventtype", "ereignisart", "ereignistyp", "tipodeevento", "typedevenement")
_TICKS = ("transmittertime", "transmitterzeit", "senderzeit")
_TRANSMITTER = ("transmitterid", "senderid")
_FULL_WIDTH = 14
_PLACES = {_EVENT_TYPE: 2, _TICKS: 12, _TRANSMITTER: 13}  # for translations that we do not know


def recognises(headers: list[Header]) -> bool:
    return bool(_timestamp(headers) and _glucose(headers) and _column(headers, _EVENT_TYPE))


def read(cells: pl.DataFrame, headers: list[Header], source: Source) -> pl.DataFrame:
    timestamp, glucose = _timestamp(headers), _glucose(headers)
    assert timestamp and glucose

    def cell(names: tuple[str, ...]) -> pl.Expr:
        header = _column(headers, names)
        return pl.col(header.column) if header else pl.lit(None, pl.String)

    cells = cells.with_columns(
        ticks=cell(_TICKS).cast(pl.Float64, strict=False), device=cell(_TRANSMITTER)
    )
    # The event types are translated too, but only the sensor's own rows have its clock.
    event = cell(_EVENT_TYPE).str.to_lowercase().fill_null("")
    from_sensor = event.str.contains(r"^\W*egv\W*$") | (
        pl.col("ticks").is_not_null() & ~event.str.contains("[ck]alibr|talonn")
    )
    cells = source.leave_out(cells, ~from_sensor, "settings, calibrations and events")
    cells = reject_untimed(with_times(cells, pl.col(timestamp.column), source), source)
    return with_values(cells, glucose.column, source).with_columns(
        signal=pl.lit("glucose"), unit=pl.lit(glucose.glucose_unit)
    )


def _timestamp(headers: list[Header]) -> Header | None:
    """Every language spells the pattern out: (YYYY-MM-DDThh:mm:ss), (JJJJ-MM-TTThh:mm:ss) ..."""
    pattern = re.compile(r"[^\W\d]{4}\W[^\W\d]{2}\W.*:ss")
    return next((header for header in headers if pattern.fullmatch(header.unit or "")), None)


def _glucose(headers: list[Header]) -> Header | None:
    return next((header for header in headers if header.glucose_unit), None)


def _column(headers: list[Header], names: tuple[str, ...]) -> Header | None:
    if named := first_named(headers, *names):
        return named
    is_intact = len(headers) >= _FULL_WIDTH and headers[1] is _timestamp(headers)
    return headers[_PLACES[names]] if is_intact and headers[7] is _glucose(headers) else None
