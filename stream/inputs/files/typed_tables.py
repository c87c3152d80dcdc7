"""Tables whose columns have types: Parquet files, and a caller's frames."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from vitalmend.stream.inputs.files.headers import Head, Header, header_of
from vitalmend.stream.inputs.files.source import Content, Source
from vitalmend.stream.inputs.files.tables import Candidate, read_table

_ROWS_PER_SLICE = 125_000


def read_frame(table: pl.DataFrame, source: Source) -> Content:
    headers = _headers(table.columns)
    return _read(Candidate(Head(headers), lambda _: _cells(table, headers)), source)


def read_parquet(data: bytes, source: Source) -> Content:
    with _as_damage(source):
        scan = pl.scan_parquet(data)
        headers, height = _headers(scan.collect_schema().names()), scan.select(pl.len()).collect()

    def cells(start: int = 0, length: int | None = None) -> pl.DataFrame:
        with _as_damage(source):
            return _cells(scan.slice(start, length).collect(), headers, start)

    def slices(_: Source) -> Iterator[pl.DataFrame]:
        return (cells(start, _ROWS_PER_SLICE) for start in starts)

    starts = range(0, height.item(), _ROWS_PER_SLICE)
    return _read(
        Candidate(Head(headers), lambda _: cells(), slices if len(starts) > 3 else None), source
    )


def _read(candidate: Candidate, source: Source) -> Content:
    try:
        return read_table([candidate], source)
    except pl.exceptions.PolarsError as error:
        raise source.error("a column's type is not text, a number or a time") from error


def _headers(names: list[str]) -> list[Header]:
    return [header_of(str(index), name) for index, name in enumerate(names)]


def _cells(table: pl.DataFrame, headers: list[Header], rows_before: int = 0) -> pl.DataFrame:
    cells = table.select(pl.nth(index).alias(h.column) for index, h in enumerate(headers))
    return cells.with_row_index("row", rows_before + 1)


@contextmanager
def _as_damage(source: Source) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise source.error("the Parquet file is damaged or cut short") from error
