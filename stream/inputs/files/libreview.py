"""LibreView's CSV export."""

import polars as pl

from vitalmend.stream.inputs.files.headers import Header, first_named
from vitalmend.stream.inputs.files.source import Source
from vitalmend.stream.inputs.files.times import reject_untimed, with_times
from vitalmend.stream.inputs.files.values import as_sensor_glucose, with_values
from vitalmend.stream.signals import MG_DL, MMOL_L

_RANGE = {MG_DL: (40.0, 500.0), MMOL_L: (2.2, 27.8)}
_HISTORIC, _SCAN = 0, 1
_NARROWEST_EXPORT = 14


def recognises(headers: list[Header]) -> bool:
    return _columns(headers) is not None


def read(cells: pl.DataFrame, headers: list[Header], source: Source) -> pl.DataFrame:
    columns = _columns(headers)
    assert columns
    serial, timestamp, record_type, historic = columns
    assert historic.glucose_unit
    # Every type of row helps to tell the day from the month.
    cells = with_times(cells, pl.col(timestamp.column), source).with_columns(
        type=pl.col(record_type.column).str.replace(",", ".").cast(pl.Float64, strict=False),
        device=pl.col(serial.column) if serial else None,
    )
    kind = pl.col("type")
    cells = source.reject(cells, kind.is_null(), "malformed", "the row has no record type")
    cells = source.leave_out(cells, kind == _SCAN, "scans")
    cells = source.leave_out(cells, kind != _HISTORIC, "strip tests, insulin, food and notes")
    cells = with_values(reject_untimed(cells, source), historic.column, source)
    return as_sensor_glucose(cells, historic.glucose_unit, _RANGE)


def _columns(headers: list[Header]) -> tuple[Header | None, Header, Header, Header] | None:
    """Serial number, timestamp, record type and historic glucose: by name, else by position."""
    timestamp = first_named(headers, "devicetimestamp", "metertimestamp", "geratezeitstempel")
    record_type = first_named(headers, "recordtype", "aufzeichnungstyp")
    historic = first_named(headers, "historicglucose", "glukosewertverlauf")
    if timestamp and record_type and historic and historic.glucose_unit:
        return (
            first_named(headers, "serialnumber", "seriennummer"),
            timestamp,
            record_type,
            historic,
        )
    with_unit = [index for index, header in enumerate(headers) if header.glucose_unit]
    is_translated = not first_named(headers[:4], "time", "date", "timestamp", "subject")
    if is_translated and len(headers) >= _NARROWEST_EXPORT and with_unit[:2] == [4, 5]:
        return headers[1], headers[2], headers[3], headers[4]
    return None
