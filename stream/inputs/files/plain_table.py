"""Plain tables: wide, with one column per signal, or long, with `signal` and `value`."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import chain

import polars as pl

from vitalmend.stream.inputs.files import people
from vitalmend.stream.inputs.files.columns import (
    PRESSURE_PAIRS,
    Roles,
    roles_of,
)
from vitalmend.stream.inputs.files.headers import Header
from vitalmend.stream.inputs.files.options import ReadOptions
from vitalmend.stream.inputs.files.plain_signals import Columns, every_signal, is_long
from vitalmend.stream.inputs.files.source import Content, Folded, Source
from vitalmend.stream.inputs.files.times import (
    UNDATED,
    are_plain,
    at_offsets,
    joined,
    reject_untimed,
    with_times,
)
from vitalmend.stream.inputs.files.values import is_absent, unit_in
from vitalmend.stream.inputs.payloads.devices import named_source
from vitalmend.stream.inputs.payloads.plain import NOT_MEASURED, NOT_MEASURED_ROWS
from vitalmend.stream.signals import SIGNALS

_NO_TEXT = pl.lit(None, pl.String)
_YES = ["true", "1", "1.0", "yes", "y", "x", "wahr", "vrai", "verdadero", "waar", "ja"]
_CLOCK_ALONE = (
    r"^(1899-12-3[01] |1900-01-00 )?\d{1,2}[:.]\d\d([:.]\d\d([.,]\d+)?)?\s*([aApPzZ+-]|$)"
)
_LONGEST_STAY_MINUTES = 10**7


def recognises(headers: list[Header], options: ReadOptions) -> bool:
    roles = roles_of(headers, options)
    return _has_time(roles) and _has_values(roles) and options.columns.keys() <= roles.keys()


def what_is_lacking(headers: list[Header], options: ReadOptions) -> str | None:
    """Why a line that is nearly a plain table's header is not one."""
    roles = roles_of(headers, options)
    if not (_has_time(roles) or _has_values(roles)):
        return None
    for role, name in options.columns.items():
        if role not in roles:
            return f"no column is called {name!r}, which --columns gives for {role}"
    if not _has_time(roles):
        return "no column is called time: name it with --columns time=HEADER"
    return f"no column is called {', '.join(SIGNALS)}: name one as in --columns glucose=HEADER"


def read(cells: pl.DataFrame, headers: list[Header], source: Source) -> Content:
    columns = _columns(cells, headers, source)
    table = _folded(cells, headers, columns, source)
    if "subject" in columns:
        return table
    (rows,) = table.slices
    draft = table.draft_of(rows, source)
    if not source.options.subject:
        people.check_no_subject_column(rows, _unread(headers, columns), source)
        by_source = "source" in source.options.columns or any(h.name == "source" for h in headers)
        if rows["local"].n_unique() < rows.height:
            people.check_one_person(draft, by_source, source)
    return draft


def stands_alone(cells: pl.DataFrame, headers: list[Header], source: Source) -> bool:
    """Whether a slice of a cohort's table means the same without the rest."""
    columns = _columns(cells, headers, source)
    return (
        "subject" in columns
        and "arrived" not in columns
        and people.name_each_row(cells[columns["subject"].column])
        and are_plain(cells.select(_stamp(cells, columns)).to_series())
    )


def read_slices(slices: Iterator[pl.DataFrame], headers: list[Header], source: Source) -> Folded:
    """Of a table whose every slice stands alone. Each is read only when it is asked for."""
    tables = (_folded(cells, headers, _columns(cells, headers, source), source) for cells in slices)
    first = next(tables)
    later = chain.from_iterable(table.slices for table in tables)
    return replace(first, slices=chain(first.slices, later))


def _unread(headers: list[Header], columns: Columns) -> list[Header]:
    return [header for header in headers if header.text and header not in columns.values()]


def _folded(cells: pl.DataFrame, headers: list[Header], columns: Columns, source: Source) -> Folded:
    if unread := _unread(headers, columns):
        source.note(f"columns not read: {', '.join(repr(header.text) for header in unread[:12])}")
    cells, units = _take_units_row(source.reject_surplus(cells), columns)
    cells = _measured_rows(_with_row_facts(cells, columns), columns, source)
    cells = _timed_rows(cells, columns, source)
    cells, columns = _with_pressures_apart(cells, columns)
    draft_of = partial(every_signal, headers, columns, units)
    return Folded([cells], draft_of, len(columns.keys() & SIGNALS.keys()) or 1)


def _has_time(roles: Roles) -> bool:
    return not roles.keys().isdisjoint(("time", "date", "minutes"))


def _has_values(roles: Roles) -> bool:
    return is_long(roles) or not roles.keys().isdisjoint([*SIGNALS, *PRESSURE_PAIRS])


def _text(columns: Columns, role: str) -> pl.Expr:
    return pl.col(columns[role].column).cast(pl.String) if role in columns else _NO_TEXT


def _columns(cells: pl.DataFrame, headers: list[Header], source: Source) -> Columns:
    columns = {}
    for role, tied in roles_of(headers, source.options).items():
        if len(tied) > 1:
            names = " and ".join(repr(header.text) for header in tied[:2])
            raise source.error(f"{names} could both be {role}: choose with --columns {role}=HEADER")
        columns[role] = tied[0]
    ids = None if "subject" in source.options.columns else columns.get("subject")
    if ids and ids.name == "id":
        stamps = cells.select(_stamp(cells, columns)).to_series()
        if people.numbers_records(cells[ids.column], stamps):
            del columns["subject"]
    return columns


def _with_row_facts(cells: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    """Add what a row says of all its values, but for their time."""
    subject, sensor = _NO_TEXT, _text(columns, "source")
    if "subject" in columns:
        subject = pl.lit(people.subjects_of(cells[columns["subject"].column], "status" in columns))
    if "source" in columns and columns["source"].name == "device":
        names = cells.select(sensor.drop_nulls().unique()).to_series()
        sensor = sensor.replace({name: named_source(name) for name in names})
    status = _text(columns, "status").str.to_lowercase().str.strip_chars(" .")
    cadence = _text(columns, "cadence_s").cast(pl.Float64, strict=False)
    return cells.with_columns(
        subject=subject,
        source=sensor,
        device=sensor,
        status=status.str.replace(" ", "_"),
        row_unit=_text(columns, "unit"),
        cadence_s=pl.when(cadence.is_between(1e-3, 86_400)).then(cadence),
        corrects=_text(columns, "corrects").str.to_lowercase().is_in(_YES),
    )


def _measured_rows(cells: pl.DataFrame, columns: Columns, source: Source) -> pl.DataFrame:
    is_guess = pl.col("status").is_in(NOT_MEASURED)
    if {"signal", "lower", "upper"} <= columns.keys() and "status" not in columns:
        is_guess = ~is_absent(_text(columns, "lower"))  # in our output, only a fill has an interval
    return source.leave_out(cells, is_guess, NOT_MEASURED_ROWS)


def _take_units_row(cells: pl.DataFrame, columns: Columns) -> tuple[pl.DataFrame, dict[str, str]]:
    units = {
        header.column: unit
        for role, header in columns.items()
        if role in SIGNALS and cells.height and (unit := unit_in(str(cells[header.column][0])))
    }
    return cells.slice(1 if units else 0), units


def _timed_rows(cells: pl.DataFrame, columns: Columns, source: Source) -> pl.DataFrame:
    header = columns.get("time") or columns.get("date")
    if header is None:
        source.note(f"its times count from admission, which is taken to be {UNDATED} 00:00")
    if "arrived" in columns:
        given = pl.col(columns["arrived"].column)
        timed = with_times(cells, given, source)
        cells = cells.with_columns(arrived=timed["local"], arrived_offset=timed["utc_offset"])
        is_unread = pl.col("arrived").is_null() & ~is_absent(given.cast(pl.String))
        cells = source.reject(cells, is_unread, "invalid_time", "`arrived` cannot be read")
    cells = with_times(cells, _stamp(cells, columns), source)
    if header and header.unit in ("utc", "gmt"):
        cells = cells.with_columns(pl.col("utc_offset").fill_null(0))
    if "utc_offset" in columns:
        cells = at_offsets(cells, pl.col(columns["utc_offset"].column))
    return reject_untimed(cells, source)


def _stamp(cells: pl.DataFrame, columns: Columns) -> pl.Expr:
    if "time" in columns and "date" in columns:
        time = _text(columns, "time")
        if cells.select(time.str.contains(_CLOCK_ALONE).any()).item():
            return joined(_text(columns, "date"), time)
    if header := columns.get("time") or columns.get("date"):
        return pl.col(header.column)
    minutes = _text(columns, "minutes").str.replace(",", ".").cast(pl.Float64, strict=False)
    seconds = pl.when(minutes.abs() < _LONGEST_STAY_MINUTES).then(minutes * 60).cast(pl.Int64)
    return pl.lit(datetime.combine(UNDATED, datetime.min.time())) + pl.duration(seconds=seconds)


def _with_pressures_apart(cells: pl.DataFrame, columns: Columns) -> tuple[pl.DataFrame, Columns]:
    """Make two columns of one that has 120/80."""
    for role, signals in PRESSURE_PAIRS.items():
        if (header := columns.get(role)) and columns.keys().isdisjoint(signals):
            text = _text(columns, role)
            for group, signal in enumerate(signals, 1):
                half = text.str.extract(r"^([\d.,]+)\s*/\s*([\d.,]+)", group).fill_null(text)
                half = pl.when(text.str.contains("/") | is_absent(text)).then(half)
                cells = cells.with_columns(half.otherwise(pl.lit("?")).alias(signal))
                columns = columns | {signal: Header(signal, header.text, header.name, header.unit)}
    return cells, columns
