"""Medtronic CareLink's CSV export."""

import polars as pl

from vitalmend.stream.inputs.files.headers import Header, first_named, header_of
from vitalmend.stream.inputs.files.source import Source
from vitalmend.stream.inputs.files.times import reject_untimed, with_times
from vitalmend.stream.inputs.files.values import as_sensor_glucose, with_values
from vitalmend.stream.signals import MG_DL, MMOL_L

_RANGE = {MG_DL: (40.0, 400.0), MMOL_L: (2.2, 22.2)}
_NEEDED = ("date", "time", "sensorglucose")
_TELLING = ("index", "isigvalue", "newdevicetime", "bgreading", "sensorcalibrationbg")


def recognises(headers: list[Header]) -> bool:
    return _unit(headers) is not None and first_named(headers, *_TELLING) is not None


def read(cells: pl.DataFrame, headers: list[Header], source: Source) -> pl.DataFrame:
    columns = [header.column for header in headers]
    cells = cells.remove(pl.any_horizontal(pl.col(columns).str.starts_with("-------")))
    # Each device's section repeats the header, and may order its columns in its own way.
    is_header = pl.any_horizontal(pl.col(columns).str.contains("(?i)^date$")).fill_null(False)
    cells = cells.with_columns(is_header=is_header, section=is_header.cum_sum())
    sections, others = [_section(cells.clear(), headers)], 0
    for rows in cells.partition_by("section"):
        if rows["is_header"][0]:
            headers = [header_of(column, rows[column][0] or "") for column in columns]
            rows = rows.slice(1)
        if _unit(headers):
            sections.append(_section(rows, headers))
        else:
            others += rows.height
    rows = pl.concat(sections)

    exception, glucose = pl.col("exception"), pl.col("glucose")
    beyond_range = (
        pl.when(exception.str.contains(r"(?i)below[\W_]?(40|2[.,]2)"))
        .then(pl.lit("low"))
        .when(exception.str.contains(r"(?i)above[\W_]?(400|22[.,]2)"))
        .then(pl.lit("high"))
    )
    rows = rows.with_columns(glucose.fill_null(beyond_range))
    from_sensor = rows.filter(glucose.is_not_null() | exception.is_not_null())
    source.note_others(others + rows.height - from_sensor.height, "fingersticks and pump events")
    rows = source.reject(
        from_sensor,
        glucose.is_null(),
        "device_error",
        "the row has a sensor exception and no value",
    )
    rows = reject_untimed(with_times(rows, pl.col("stamp"), source), source)
    rows = with_values(rows, "glucose", source)
    return pl.concat(
        as_sensor_glucose(rows.filter(pl.col("unit") == unit), unit, _RANGE) for unit in _RANGE
    )


def _unit(headers: list[Header]) -> str | None:
    *others, glucose = (first_named(headers, name) for name in _NEEDED)
    return glucose.glucose_unit if glucose and all(others) else None


def _section(rows: pl.DataFrame, headers: list[Header]) -> pl.DataFrame:
    date, time, glucose, exception = (
        pl.col(header.column) if (header := first_named(headers, name)) else pl.lit(None, pl.String)
        for name in (*_NEEDED, "sensorexception")
    )
    return rows.with_columns(
        stamp=pl.concat_str(date, time, separator=" "),
        glucose=glucose,
        exception=exception,
        unit=pl.lit(_unit(headers)),
        device=pl.col("section").cast(pl.String),
    )
