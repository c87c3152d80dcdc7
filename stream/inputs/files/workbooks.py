"""Excel and OpenDocument workbooks. Each sheet is read as a CSV file would be."""

from collections.abc import Callable, Iterator
from functools import partial

import fastexcel
import polars as pl

from vitalmend.stream.inputs.files.finding import File
from vitalmend.stream.inputs.files.headers import Head, header_of
from vitalmend.stream.inputs.files.options import ReadOptions
from vitalmend.stream.inputs.files.source import Content, Source
from vitalmend.stream.inputs.files.tables import (
    HEADER_WITHIN_LINES,
    MAX_COLUMNS,
    Candidate,
    read_table,
    tidied,
)
from vitalmend.stream.readings import InputError

_DAMAGE = "the workbook is damaged or has a password: open it, and save the sheet as CSV"


def sheets_of(file: File, options: ReadOptions) -> Iterator[tuple[Source, Callable[[], Content]]]:
    with file.open() as stream:
        data = stream.read()
    try:
        book = fastexcel.read_excel(data)
    except fastexcel.FastExcelError:
        raise InputError(f"{file.path}: {_DAMAGE}") from None
    for name in book.sheet_names:
        source = Source(file.path, options, sheet=name if len(book.sheet_names) > 1 else None)
        yield source, partial(_read_sheet, book, name, source)


def _read_sheet(book: fastexcel.ExcelReader, name: str, source: Source) -> Content:
    try:
        grid = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    except fastexcel.FastExcelError:
        raise source.error(_DAMAGE) from None
    if grid.is_empty():
        raise source.not_a_recording("the sheet is empty")
    grid = grid.select(pl.nth(n).alias(str(n)) for n in range(min(grid.width, MAX_COLUMNS)))
    return read_table(_candidates(grid), source)


def _candidates(grid: pl.DataFrame) -> Iterator[Candidate]:
    top = [[cell or "" for cell in row] for row in grid.head(HEADER_WITHIN_LINES + 1).iter_rows()]
    lines = ["\t".join(row) for row in top]
    for index, names in enumerate(top[:HEADER_WITHIN_LINES]):
        headers = [header_of(str(column), name) for column, name in enumerate(names)]
        head = Head(headers, "\n".join(lines[:index]), "".join(lines[index + 1 : index + 2]))
        yield head, partial(_cells, grid, index)


def _cells(grid: pl.DataFrame, header_index: int, with_header: bool) -> pl.DataFrame:
    return tidied(grid.with_row_index("row", 1).slice(header_index + (not with_header)))
