"""Plain tables: wide, with one column per signal, or long, with `signal` and `value`."""

import io
import re
import unicodedata

import polars as pl

from vitalmend.stream.inputs.files.columns import Roles, roles_of, signal_called, stated_unit
from vitalmend.stream.inputs.files.headers import Header, header_of
from vitalmend.stream.inputs.files.options import ReadOptions
from vitalmend.stream.inputs.files.source import Source, as_draft
from vitalmend.stream.inputs.files.times import reject_untimed, with_times
from vitalmend.stream.inputs.files.values import unit_in, with_values
from vitalmend.stream.inputs.payloads.entries import MAX_OFFSET_MINUTES
from vitalmend.stream.inputs.payloads.plain import BOUND_OF_STATUS, NOT_MEASURED, NOT_MEASURED_ROWS
from vitalmend.stream.signals import SIGNALS

Columns = dict[str, Header]

_NO_TEXT = pl.lit(None, pl.String)
_NAMES_PEOPLE = re.compile("(?<!val)id$|name|subj|^pa?t|person|particip|stay|case|bed$|room")
_NAMES_THINGS = re.compile("device|sensor|transmitter|event|food|meal|medic|insulin|item|signal")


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


def read_parquet(data: bytes, source: Source) -> pl.DataFrame:
    try:
        table = pl.read_parquet(io.BytesIO(data))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise source.error("the Parquet file is damaged or cut short") from error
    return read_frame(table, source)


def read_frame(table: pl.DataFrame, source: Source) -> pl.DataFrame:
    headers = [header_of(str(index), name) for index, name in enumerate(table.columns)]
    if not recognises(headers, source.options):
        lacking = what_is_lacking(headers, source.options)
        raise source.not_a_recording(lacking or "no column is called time: see --columns")
    table = table.select(pl.nth(index).alias(h.column) for index, h in enumerate(headers))
    try:
        return read(table.with_row_index("row", 1), headers, source)
    except pl.exceptions.PolarsError as error:
        raise source.error("a column's type is not text, a number or a time") from error


def read(cells: pl.DataFrame, headers: list[Header], source: Source) -> pl.DataFrame:
    columns = _columns(cells, headers, source)

    def text(role: str) -> pl.Expr:
        return pl.col(columns[role].column).cast(pl.String) if role in columns else _NO_TEXT

    status = text("status").str.to_lowercase().str.strip_chars(" .").str.replace(" ", "_")
    cells = cells.with_columns(
        subject=_subjects(
            cells.with_columns(subject=text("subject"))["subject"], "status" in columns
        ),
        status=status,
        row_unit=text("unit"),
        cadence_s=text("cadence_s").cast(pl.Float64, strict=False),
    ).with_columns(pl.when(pl.col("cadence_s").is_between(1e-3, 86_400)).then("cadence_s"))
    is_guess = pl.col("status").is_in(NOT_MEASURED)
    if {"signal", "lower", "upper"} <= columns.keys() and "status" not in columns:
        is_guess = text("lower").is_not_null()  # in our own output, only a fill has an interval
    cells = source.leave_out(cells, is_guess, NOT_MEASURED_ROWS)
    cells, units = _take_units_row(cells, columns)
    cells = _with_offsets(with_times(cells, _stamp(cells, columns), source), columns)
    cells = reject_untimed(cells, source)

    drafts = []
    for rows, signal, header in _signal_columns(cells, columns, source):
        rows = with_values(
            rows,
            header.column,
            source,
            may_be_absent=signal in columns,
            has_thousands=signal == "activity",
        )
        # One `unit` column beside several signals can only be that of glucose.
        is_its_unit = signal == "glucose" or len(columns.keys() & SIGNALS.keys()) <= 1
        unit = pl.coalesce(
            "cell_unit",
            "row_unit" if is_its_unit else _NO_TEXT,
            pl.lit(stated_unit(header) or units.get(header.column), pl.String),
        )
        bound = pl.col("bound")
        if "status" in columns:
            bound = bound.fill_null(pl.col("status").replace_strict(BOUND_OF_STATUS, default=None))
        drafts.append(as_draft(rows.with_columns(signal=pl.lit(signal), unit=unit, bound=bound)))
    draft = pl.concat(drafts) if drafts else as_draft(cells.clear())
    if "subject" not in columns and not source.options.subject:
        _check_no_subject_column(cells, headers, columns, source)
        _check_one_person(draft, source)
    return draft


def _has_time(roles: Roles) -> bool:
    return "time" in roles or "date" in roles


def _has_values(roles: Roles) -> bool:
    return {"signal", "value"} <= roles.keys() or not roles.keys().isdisjoint(SIGNALS)


def _columns(cells: pl.DataFrame, headers: list[Header], source: Source) -> Columns:
    columns = {}
    for role, tied in roles_of(headers, source.options).items():
        if len(tied) > 1:
            names = " and ".join(repr(header.text) for header in tied[:2])
            raise source.error(f"{names} could both be {role}: choose with --columns {role}=HEADER")
        columns[role] = tied[0]
    ids = None if "subject" in source.options.columns else columns.get("subject")
    if ids and ids.name == "id" and cells[ids.column].n_unique() > max(1, 0.9 * cells.height):
        del columns["subject"]  # it numbers rows, not people
    unread = [h.text for h in headers if h.text and h not in columns.values()]
    if unread:
        source.note(f"columns not read: {', '.join(map(repr, unread[:12]))}")
    return columns


def _subjects(names: pl.Series, is_our_output: bool) -> pl.Series:
    """One spelling for names that look the same."""
    spelled = {}
    for name in names.drop_nulls().unique():
        plain = unicodedata.normalize("NFC", name).replace("\xa0", " ")
        if is_our_output:  # `fill` keeps a spreadsheet from running a subject as a formula
            plain = re.sub(r"^'(?= *[=+@-])", "", plain)
        if plain != name or not plain:
            spelled[name] = plain or None
    return names.replace(spelled) if spelled else names


def _take_units_row(cells: pl.DataFrame, columns: Columns) -> tuple[pl.DataFrame, dict[str, str]]:
    units = {
        header.column: unit
        for role, header in columns.items()
        if role in SIGNALS and cells.height and (unit := unit_in(str(cells[header.column][0])))
    }
    return cells.slice(1 if units else 0), units


def _stamp(cells: pl.DataFrame, columns: Columns) -> pl.Expr:
    if "time" not in columns or "date" not in columns:
        return pl.col((columns.get("time") or columns["date"]).column)
    date, time = (pl.col(columns[role].column).cast(pl.String) for role in ("date", "time"))
    if cells.select(
        time.str.contains(r"^\d{1,2}[:.]\d\d([:.]\d\d([.,]\d+)?)?\s*([aApPzZ+-]|$)").any()
    ).item():
        return pl.concat_str(date.str.replace(r"[T ]00:00(:00(\.0+)?)?$", ""), time, separator=" ")
    return pl.col(columns["time"].column)


def _with_offsets(cells: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    offset = pl.col("utc_offset")
    if (columns.get("time") or columns["date"]).unit in ("utc", "gmt"):
        cells = cells.with_columns(offset.fill_null(0))
    if "utc_offset" not in columns:
        return cells
    given = pl.col(columns["utc_offset"].column).cast(pl.Float64, strict=False)
    local_offset = pl.when(given.abs() <= MAX_OFFSET_MINUTES).then(given).cast(pl.Int16)
    shift = pl.duration(minutes=(local_offset - offset).fill_null(0))
    return cells.with_columns(pl.col("local") + shift, utc_offset=local_offset.fill_null(offset))


def _signal_columns(
    cells: pl.DataFrame, columns: Columns, source: Source
) -> list[tuple[pl.DataFrame, str, Header]]:
    if "signal" not in columns or "value" not in columns:
        return [(cells, role, header) for role, header in columns.items() if role in SIGNALS]
    names = cells[columns["signal"].column].cast(pl.String).fill_null("")
    ours = {name: signal_called(name) for name in names.unique()}
    cells = cells.with_columns(signal=names.replace(ours))
    detail = f"the signal must be one of {', '.join(SIGNALS)}"
    cells = source.reject(cells, ~pl.col("signal").is_in(list(SIGNALS)), "unknown_signal", detail)
    return [(rows, rows["signal"][0], columns["value"]) for rows in cells.partition_by("signal")]


def _check_no_subject_column(
    cells: pl.DataFrame, headers: list[Header], columns: Columns, source: Source
) -> None:
    for header in headers:
        if header in columns.values() or not _NAMES_PEOPLE.search(header.name):
            continue
        values = cells[header.column].drop_nulls()
        if not _NAMES_THINGS.search(header.name) and 1 < values.n_unique() < len(values):
            raise source.error(
                f"the column {header.text!r} may tell several people apart: say so with "
                "--columns subject=HEADER, or give --subject if the rows are one person's"
            )


def _check_one_person(draft: pl.DataFrame, source: Source) -> None:
    moments = draft.select("signal", "local", "utc_offset", "value").unique()
    clashes = moments.height - moments.drop("value").n_unique()
    if clashes > max(12, moments.height / 5):
        raise source.error(
            "many rows share a time but not a value, as if they were several people's: "
            "name their column with --columns subject=HEADER, or give --subject if it is one person"
        )
