"""Nightscout's entries as a table: its own `entries.csv`, or its JSON saved with a header."""

import re
from collections.abc import Callable

import polars as pl

from vitalmend.stream.inputs.files.documents import read_items
from vitalmend.stream.inputs.files.headers import Head, first_named
from vitalmend.stream.inputs.files.source import Source

_FIELDS = ("dateString", "date", "sgv", "direction", "device")  # of entries.csv, in its order
_OTHER_FIELDS = ("type", "utcOffset", "isValid")
_ZONED = r"^\d{4}-.*(Z|[+-]\d\d:?\d\d)$"
_MILLISECONDS = re.compile(r"\b1(\D?\d{3}){4}\b|\b1[.,]\d+E\+12", re.IGNORECASE)
_DATED = re.compile(r"\d.*\d:\d\d")


def recognises(head: Head) -> bool:
    has_own_names = all(first_named(head.headers, name) for name in ("sgv", "datestring"))
    is_one_persons = not first_named(head.headers, "subject", "subjectid", "patientid")
    return _is_an_entry(head) or (has_own_names and is_one_persons)


def _is_an_entry(head: Head) -> bool:
    texts = [header.text for header in head.headers]
    if not 3 <= len(texts) <= 6 or not _DATED.search(texts[0]):
        return False
    # The first entry's own number may be spoilt.
    is_next = texts[2].isdigit() and _MILLISECONDS.search(head.below)
    return bool(_MILLISECONDS.match(texts[1]) or is_next)


def read(head: Head, cells: Callable[[bool], pl.DataFrame], source: Source) -> pl.DataFrame:
    if _is_an_entry(head):
        columns = dict(zip(_FIELDS, head.headers, strict=False))
    else:
        found = {name: first_named(head.headers, name.lower()) for name in _FIELDS + _OTHER_FIELDS}
        columns = {name: header for name, header in found.items() if header}
    rows = cells(_is_an_entry(head)).select(
        "row", **{name: pl.col(header.column).cast(pl.String) for name, header in columns.items()}
    )
    rows = source.leave_out(rows, pl.col("sgv").is_null(), "entries other than `sgv`")
    rows = rows.with_columns(sgv=_number("sgv"))
    if "date" in columns:
        # A spreadsheet rounds milliseconds to 1.77348E+12, and then only the text is right.
        digits = pl.col("date").str.replace_all("[., ]", "").str.extract(r"^(\d{13})\d*$")
        rows = rows.with_columns(date=digits.cast(pl.Float64, strict=False))
        may_be_rounded = (pl.col("date") % 10**7 == 0) & pl.col("dateString").str.contains(_ZONED)
        rows = rows.with_columns(pl.when(may_be_rounded).then(None).otherwise("date").alias("date"))
    return read_items(rows["row"].to_list(), list(rows.drop("row").to_dicts()), source)


def _number(column: str) -> pl.Expr:
    return pl.col(column).str.replace(",", ".").cast(pl.Float64, strict=False)
