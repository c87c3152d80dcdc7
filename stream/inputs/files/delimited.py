"""CSV files: each early line, split by each separator, may be the header."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass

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
_SLICE_LENGTH = 6_000_000  # characters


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
                table = _Table(text, start, end, number, separator, len(names), source)
                slices = table.slices if len(text) > 3 * _SLICE_LENGTH else None
                yield Candidate(Head(headers, text[:start], below), table.cells, slices)


@dataclass(frozen=True)
class _Table:
    text: str
    header_start: int
    header_end: int
    header_line: int
    separator: str
    width: int
    source: Source

    def cells(self, with_header: bool) -> pl.DataFrame:
        body = self.text[self.header_start if with_header else self.header_end :]
        return self._cells(body, self.header_line - with_header, self.source)

    def slices(self, source: Source) -> Iterator[pl.DataFrame]:
        end, lines_before = self.header_end, self.header_line
        while end < len(self.text):
            start, end = end, self.text.find("\n", end + _SLICE_LENGTH) + 1 or len(self.text)
            if not _is_strictly_quoted(body := self.text[start:end], self.separator):
                body, end = self.text[start:], len(self.text)  # a cell may run over any line's end
            yield self._cells(body, lines_before, source)
            lines_before += body.count("\n")

    def _cells(self, body: str, lines_before: int, source: Source) -> pl.DataFrame:
        """The rows that hold anything, as trimmed text or null, with line numbers in `row`."""
        names = [*map(str, range(self.width)), "surplus"]
        if _is_strictly_quoted(body, self.separator):
            cells = pl.read_csv(
                f"{self.separator.join(names)}\n{body}".encode(),
                separator=self.separator,
                infer_schema=False,
                truncate_ragged_lines=True,
            ).with_row_index("row", lines_before + 1)
        else:
            cells = _loosely_quoted_cells(body, self.separator, names, lines_before, source)
        return source.leave_out(tidied(cells), pl.col("0").str.starts_with("# "), "comment lines")


def _is_strictly_quoted(body: str, separator: str) -> bool:
    """Whether quotes only ever stand round a whole cell, and each row is one line."""
    if '"' not in body:
        return True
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
    cells = pl.DataFrame(columns, dict.fromkeys(names, pl.String))
    return cells.insert_column(0, pl.Series("row", lines, pl.get_index_type()))


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    return any(line.count(separator) >= width - 2 for line in cell.split("\n")[1:])
