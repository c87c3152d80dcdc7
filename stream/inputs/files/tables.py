"""Finds a table's header, and hands its cells to the layout that fits."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import polars as pl

from vitalmend.stream.inputs.files import plain_table
from vitalmend.stream.inputs.files.headers import Head
from vitalmend.stream.inputs.files.source import Content, OtherPartError, Source
from vitalmend.stream.inputs.files.vendors import nightscout
from vitalmend.stream.inputs.files.vendors.catalogue import VENDORS, is_other_part_of_export
from vitalmend.stream.inputs.files.vendors.layout import read_export

HEADER_WITHIN_LINES = 100
MAX_COLUMNS = 1000
_MENTIONS_GLUCOSE = re.compile("gl[uyi][ckz]|cgm|sgv|egv")


class Candidate(NamedTuple):
    """A row that may be the header.

    `cells` gives the rows under it, or with True those from it on. Their columns are those of the
    headers, `row`, and perhaps `surplus`, for a cell too many. A large table also has `slices`,
    which gives the rows under the header a part at a time.
    """

    head: Head
    cells: Callable[[bool], pl.DataFrame]
    slices: Callable[[Source], Iterator[pl.DataFrame]] | None = None


def read_table(candidates: Iterable[Candidate], source: Source) -> Content:
    near_miss, of_glucose = None, None
    for head, cells, slices in candidates:
        source.preamble = head.above
        if is_other_part_of_export(head, source):
            raise OtherPartError(f"{source.title}: it holds fingersticks or insulin, not a sensor")
        for vendor in VENDORS:
            if vendor.recognises(head, source):
                return read_export(vendor, head, _as_text(cells(False)), source)
        if nightscout.recognises(head):
            return nightscout.read(head, cells, source)
        if plain_table.recognises(head.headers, source.options):
            trial = source.unrecorded()
            if slices and all(
                plain_table.stands_alone(s, head.headers, trial) for s in slices(trial)
            ):
                return plain_table.read_slices(slices(source), head.headers, source)
            return plain_table.read(cells(False), head.headers, source)
        near_miss = near_miss or plain_table.what_is_lacking(head.headers, source.options)
        if any(h.glucose_unit or _MENTIONS_GLUCOSE.search(h.name) for h in head.headers):
            of_glucose = of_glucose or cells
    source.unread_glucose_rows = _dated_rows(of_glucose(False)) if of_glucose else 0
    raise source.not_a_recording(
        near_miss or "no known header: name the columns as in --columns time=HEADER,glucose=HEADER"
    )


def _dated_rows(cells: pl.DataFrame) -> int:
    if cells.select(pl.selectors.datetime()).width:
        return cells.height
    texts = cells.select(pl.selectors.string())
    has_clock = pl.any_horizontal(pl.all().str.contains(r"\d:\d\d|^1\d{9}"))
    return texts.filter(has_clock).height if texts.width else 0


def tidied(cells: pl.DataFrame) -> pl.DataFrame:
    """The rows of text that hold anything, with each cell trimmed, and null if it is empty."""
    texts = pl.exclude("row")
    cells = cells.with_columns(texts.str.strip_chars(" \t\0\xa0\x1a"))
    cells = cells.with_columns(pl.when(texts != "").then(texts))
    return cells.filter(pl.any_horizontal(texts.is_not_null()))


def _as_text(cells: pl.DataFrame) -> pl.DataFrame:
    numbers = pl.selectors.float().fill_nan(None)
    return cells.with_columns(numbers).with_columns(pl.exclude("row").cast(pl.String))
