"""The values of a plain table's rows, a signal at a time."""

import polars as pl

from vitalmend.stream.inputs.files import fingersticks
from vitalmend.stream.inputs.files.columns import Roles, is_icu_extract, signal_called, stated_unit
from vitalmend.stream.inputs.files.headers import Header
from vitalmend.stream.inputs.files.source import Source, as_draft
from vitalmend.stream.inputs.files.values import is_absent, with_values
from vitalmend.stream.inputs.payloads.plain import BOUND_OF_STATUS
from vitalmend.stream.signals import GLUCOSE, SIGNALS

Columns = dict[str, Header]  # by role


def every_signal(
    headers: list[Header],
    columns: Columns,
    units: dict[str, str],
    cells: pl.DataFrame,
    source: Source,
) -> pl.DataFrame:
    """The draft of rows that have their subjects and times."""
    by_meter = fingersticks.marked_so(cells, headers)
    from_icu = is_icu_extract(headers)

    drafts = []
    for rows, signal, header in _signal_columns(cells, columns, source):
        if signal == GLUCOSE.name and by_meter is not None:
            rows = source.leave_out(rows, by_meter, fingersticks.FINGERSTICKS)
        if from_icu and (cuff := columns.get(f"{signal}_cuff")):
            # MIMIC's `vitalsign` repeats the cuff's pressures in the columns for any pressure.
            rows = rows.remove(pl.col(header.column) == pl.col(cuff.column))
        drafts.append(_draft(rows, signal, header, columns, units.get(header.column), source))
    draft = pl.concat(drafts or [as_draft(cells.clear())])
    if from_icu and GLUCOSE.name not in source.options.columns:
        draft = fingersticks.without_slow_glucose(draft, source, "subject")
    return draft


def is_long(roles: Roles | Columns) -> bool:
    return {"signal", "value"} <= roles.keys()


def _signal_columns(
    cells: pl.DataFrame, columns: Columns, source: Source
) -> list[tuple[pl.DataFrame, str, Header]]:
    if not is_long(columns):
        wide = {role: header for role, header in columns.items() if role in SIGNALS}
        if cells["corrects"].any():
            # An empty cell withdraws a reading only if its whole row is empty.
            values = [pl.col(header.column).cast(pl.String) for header in wide.values()]
            is_empty = pl.all_horizontal(map(is_absent, values))
            cells = cells.with_columns(withdraws=pl.col("corrects") & is_empty)
        return [(cells, role, header) for role, header in wide.items()]
    names = cells[columns["signal"].column].cast(pl.String).fill_null("")
    ours = {name: signal_called(name) for name in names.unique()}
    cells = cells.with_columns(signal=names.replace(ours), withdraws="corrects")
    is_other = ~pl.col("signal").is_in(list(SIGNALS))
    if columns["signal"].name != "signal":
        cells = source.leave_out(cells, is_other, "rows of other signals")
    detail = f"the signal must be one of {', '.join(SIGNALS)}"
    cells = source.reject(cells, is_other, "unknown_signal", detail)
    return [(rows, rows["signal"][0], columns["value"]) for rows in cells.partition_by("signal")]


def _draft(
    rows: pl.DataFrame,
    name: str,
    header: Header,
    columns: Columns,
    unit: str | None,
    source: Source,
) -> pl.DataFrame:
    """`unit` is from a row of units under the header."""
    signal, long = SIGNALS[name], is_long(columns)
    rows = with_values(
        rows, header.column, source, may_be_absent=not long, has_thousands=signal.any_unit
    )
    # One `unit` column beside several signals can only be that of glucose.
    is_its_unit = long or signal.cgm or len(columns.keys() & SIGNALS.keys()) == 1
    stated = pl.coalesce(
        "cell_unit",
        "row_unit" if is_its_unit else pl.lit(None, pl.String),
        pl.lit(stated_unit(header) or unit, pl.String),
    )
    bound = pl.col("bound")
    if "status" in columns:
        bound = bound.fill_null(pl.col("status").replace_strict(BOUND_OF_STATUS, default=None))
    return as_draft(rows.with_columns(signal=pl.lit(name), unit=stated, bound=bound))
