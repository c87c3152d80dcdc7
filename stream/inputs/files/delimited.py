"""CSV files: each early line, split by each separator, may be the header."""

import csv
import io
from collections.abc import Iterator
from functools import partial

import polars as pl

from vitalmend.stream.inputs.files.headers import Head, header_of
from vitalmend.stream.inputs.files.source import Content, Source
from vitalmend.stream.inputs.files.tables import (
    HEADER_WITHIN_LINES,
    MAX_COLUMNS,
    Candidate,
    read_table,
    tidied,
)

_SEPARATORS = ",;\t|"


def read_delimited(text: str, source: Source) -> Content:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return read_table(_candidates(text, source), source)


def _candidates(text: str, source: Source) -> Iterator[Candidate]:
    end = 0
    for number in range(1, HEADER_WITHIN_LINES + 1):
        start, end = end, text.find("\n", end) + 1 or len(text)
        line = text[start:end]
        if len(line) >= csv.field_size_limit():
            return
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            if 0 < line.count(separator) < MAX_COLUMNS:
                names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                headers = [header_of(str(index), name) for index, name in enumerate(names)]
                below = text[end : end + 1000].lstrip().partition("\n")[0]
                cells = partial(_cells, text, (start, end), number, separator, len(names), source)
                yield Head(headers, text[:start], below), cells


def _cells(
    text: str,
    header_span: tuple[int, int],
    header_line: int,
    separator: str,
    width: int,
    source: Source,
    with_header: bool,
) -> pl.DataFrame:
    """The rows that hold anything, as trimmed text or null, with their line numbers in `row`."""
    body, lines_before = text[header_span[not with_header] :], header_line - with_header
    names = [*map(str, range(width)), "surplus"]
    if '"' in body and not _is_strictly_quoted(body, separator):
        cells = _loosely_quoted_cells(body, separator, names, lines_before, source)
    else:
        cells = pl.read_csv(
            f"{separator.join(names)}\n{body}".encode(),
            separator=separator,
            infer_schema=False,
            truncate_ragged_lines=True,
        ).with_row_index("row", lines_before + 1)
    return source.leave_out(tidied(cells), pl.col("0").str.starts_with("# "), "comment lines")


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
