"""CSV files: finds the header and the separator, and hands the cells to the layout that fits."""

import csv
import io
from collections.abc import Callable, Iterator

import polars as pl

from vitalmend.stream.inputs.files import carelink, clarity, libreview, plain_table
from vitalmend.stream.inputs.files.headers import Header, header_of
from vitalmend.stream.inputs.files.source import Source

Reader = Callable[[pl.DataFrame, list[Header], Source], pl.DataFrame]

HEADER_WITHIN_LINES = 100
MAX_COLUMNS = 1000
_SEPARATORS = ",;\t|"


def read_delimited(text: str, source: Source) -> pl.DataFrame:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    near_miss = None
    for line, end, separator, headers in _possible_headers(text):
        if reader := _reader_for(headers, source):
            cells = _cells(text[end:], separator, len(headers), line, source)
            return reader(cells, headers, source)
        near_miss = near_miss or plain_table.what_is_lacking(headers, source.options)
    raise source.not_a_recording(
        near_miss or "no known header: name the columns as in --columns time=HEADER,glucose=HEADER"
    )


def _reader_for(headers: list[Header], source: Source) -> Reader | None:
    for vendor in (clarity, libreview, carelink):
        if vendor.recognises(headers):
            read: Reader = vendor.read
            return read
    return plain_table.read if plain_table.recognises(headers, source.options) else None


def _possible_headers(text: str) -> Iterator[tuple[int, int, str, list[Header]]]:
    """Each early line with each separator: its number, where it ends, and its cells."""
    end = 0
    for number in range(1, HEADER_WITHIN_LINES + 1):
        start, end = end, text.find("\n", end) + 1 or len(text)
        line = text[start:end]
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            if 0 < line.count(separator) < MAX_COLUMNS and len(line) < csv.field_size_limit():
                names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                headers = [header_of(str(index), name) for index, name in enumerate(names)]
                yield number, end, separator, headers


def _cells(body: str, separator: str, width: int, header_line: int, source: Source) -> pl.DataFrame:
    """The rows that hold anything, as trimmed text or null, with their line numbers in `row`."""
    names = [*map(str, range(width)), "surplus"]
    if '"' in body and not _is_strictly_quoted(body, separator):
        cells = _loosely_quoted_cells(body, separator, names, header_line, source)
    else:
        cells = pl.read_csv(
            f"{separator.join(names)}\n{body}".encode(),
            separator=separator,
            infer_schema=False,
            truncate_ragged_lines=True,
        ).with_row_index("row", header_line + 1)
    trimmed = pl.col(names).str.strip_chars(" \t\0\xa0\x1a")
    cells = cells.with_columns(trimmed).with_columns(
        pl.when(pl.col(names) != "").then(pl.col(names))
    )
    cells = cells.filter(pl.any_horizontal(pl.col(names).is_not_null()))
    cells = source.leave_out(cells, pl.col("0").str.starts_with("# "), "comment lines")
    # A decimal comma among separating commas would otherwise turn 5,6 into 5.
    return source.reject(
        cells,
        pl.col("surplus").is_not_null(),
        "malformed",
        f"the row has more cells than the header: put quotes round a cell that holds {separator!r}",
    )


def _is_strictly_quoted(body: str, separator: str) -> bool:
    """Whether quotes only ever stand round a whole cell, and each row is one line."""
    cell = f'(?:"(?:[^"\\n]|"")*"|[^"{separator}\\n]*)'
    return bool(pl.Series([body]).str.contains(f"^(?:{cell}[{separator}\\n])*{cell}$")[0])


def _loosely_quoted_cells(
    body: str, separator: str, names: list[str], header_line: int, source: Source
) -> pl.DataFrame:
    """The csv module, unlike polars, takes a stray quote in a note as a spreadsheet does."""
    reader = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True)
    width, padding = len(names), [""] * len(names)
    rows, lines, read = [], [], 0
    try:
        for row in reader:
            if reader.line_num > read + 1 and any(_holds_rows(c, separator, width) for c in row):
                raise csv.Error
            rows.append((row + padding)[:width])
            lines.append(header_line + read + 1)
            read = reader.line_num
    except csv.Error:
        raise source.error(f"a quote on line {header_line + read + 1} is never closed") from None
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    return pl.DataFrame(columns, dict.fromkeys(names, pl.String)).with_columns(row=pl.Series(lines))


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    return any(line.count(separator) >= width - 2 for line in cell.split("\n")[1:])
