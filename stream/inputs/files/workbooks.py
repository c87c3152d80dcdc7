"""Excel and OpenDocument workbooks. Each sheet is read as a CSV file would be."""

import re
import zipfile
from collections.abc import Callable, Iterator
from functools import partial

import fastexcel
import polars as pl

from vitalmend.stream.inputs.files.finding import File, check_size, open_member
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

MAX_CELLS = 50_000_000  # of a sheet. The library takes memory for its empty cells too
_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_DAMAGE = "the workbook is damaged or has a password: open it, and save the sheet as CSV"


def sheets_of(file: File, options: ReadOptions) -> Iterator[tuple[Source, Callable[[], Content]]]:
    with file.open() as stream:
        data = stream.read()
        if data.startswith(b"PK"):
            _check_extent(file, zipfile.ZipFile(stream))
    try:
        book = fastexcel.read_excel(data)
    except fastexcel.FastExcelError:
        raise InputError(f"{file.path}: {_DAMAGE}") from None
    for name in book.sheet_names:
        source = Source(file.path, options, sheet=name if len(book.sheet_names) > 1 else None)
        yield source, partial(_read_sheet, book, name, source)


def _check_extent(file: File, book: zipfile.ZipFile) -> None:
    check_size(file, sum(part.file_size for part in book.infolist()))
    for name in (name for name in book.namelist() if name.startswith("xl/worksheets/")):
        with open_member(file, book, book.getinfo(name)) as sheet:
            if extent := _EXTENT.search(sheet.read(4096)):
                width = sum((code - 64) * 26**n for n, code in enumerate(reversed(extent[1])))
                if width * int(extent[2]) > MAX_CELLS:
                    corner = b"".join(extent.groups()).decode()
                    raise InputError(
                        f"{file.path}: a sheet reaches to cell {corner}, "
                        f"past the limit of {MAX_CELLS:,} cells: copy its table to a new workbook"
                    )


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
        yield Candidate(head, partial(_cells, grid, index))


def _cells(grid: pl.DataFrame, header_index: int, with_header: bool) -> pl.DataFrame:
    return tidied(grid.with_row_index("row", 1).slice(header_index + (not with_header)))
