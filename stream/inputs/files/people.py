"""Whose rows a table's are: its subject column, and signs that it lacks one."""

import re
import unicodedata

import polars as pl

from vitalmend.stream.inputs.files.headers import Header
from vitalmend.stream.inputs.files.source import Source

_NAMES_PEOPLE = re.compile("(?<!val)id$|name|subj|^pa?t|person|particip|stay|case|bed$|room")
_NAMES_THINGS = re.compile("device|sensor|transmitter|event|food|meal|medic|insulin|item|signal")
_DATED = r"^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T]\d\d?:\d\d"


def numbers_records(ids: pl.Series, stamps: pl.Series) -> bool:
    """Whether a column called `id` counts rows or moments, and so does not name people."""
    ids = _as_text(ids)
    count = ids.drop_nulls().n_unique()
    if count <= 1 or _is_given_once(ids):
        return False
    moments = pl.DataFrame({"id": ids, "stamp": stamps}).drop_nulls("id").n_unique()
    return count > min(0.9 * moments, 20 + moments / 4)


def subjects_of(names: pl.Series, is_our_output: bool = False) -> pl.Series:
    """Each row's subject, with one spelling for names that look the same."""
    names = _as_text(names)
    if _is_given_once(names):
        # The R package cgmanalysis puts the sensor's first and last time under the id.
        names = names.set(names.str.contains(_DATED).fill_null(False), None)
        names = names.fill_null(strategy="forward").fill_null(strategy="backward")
    spelled = {}
    for name in names.drop_nulls().unique():
        plain = unicodedata.normalize("NFC", name).replace("\xa0", " ")
        if is_our_output:  # `fill` keeps a spreadsheet from running a subject as a formula
            plain = re.sub(r"^'(?= *[=+@-])", "", plain)
        if plain != name or not plain:
            spelled[name] = plain or None
    return names.replace(spelled) if spelled else names


def name_each_row(names: pl.Series) -> bool:
    """Whether each row's subject can be read without a look at the others."""
    names = (names.fill_nan(None) if names.dtype.is_float() else names).unique().cast(pl.String)
    return not names.has_nulls() and not names.str.contains(r"^\d+\.0$").any()


def _as_text(names: pl.Series) -> pl.Series:
    names = (names.fill_nan(None) if names.dtype.is_float() else names).cast(pl.String)
    # Beside an empty cell, pandas holds and saves 7 as 7.0.
    is_whole = names.unique().str.contains(r"^\d+\.0$").all()
    return names.str.strip_suffix(".0") if is_whole else names


def _is_given_once(names: pl.Series) -> bool:
    """Whether each name stands once, at the top of its rows, as merged cells are saved."""
    if 2 * names.null_count() < len(names):
        return False
    given = names.drop_nulls()
    given = given.filter(~given.str.contains(_DATED))
    return len(given) == 1 or (len(given) > 1 and given.is_unique().all() and names[0] is not None)


def check_no_subject_column(cells: pl.DataFrame, unread: list[Header], source: Source) -> None:
    for header in unread:
        if not _NAMES_PEOPLE.search(header.name) or _NAMES_THINGS.search(header.name):
            continue
        values = cells[header.column].drop_nulls()
        is_counter = values.n_unique() == len(values) and 2 * len(values) > cells.height
        if values.n_unique() > 1 and not is_counter and header.name != "id":
            raise source.error(
                f"the column {header.text!r} may tell several people apart: say so with "
                "--columns subject=HEADER, or give --subject if the rows are one person's"
            )


def check_one_person(draft: pl.DataFrame, by_source: bool, source: Source) -> None:
    """`by_source` says that the table's sources are known to be sensors, and not people."""
    same = ["signal", "local", "utc_offset", *(["source"] if by_source else [])]
    moments = draft.remove(pl.col("corrects")).select(*same, "value").unique()
    clashes = moments.height - moments.drop("value").n_unique()
    if clashes > max(12, moments.height / 5):
        raise source.error(
            "many rows share a time but not a value, as if they were several people's: "
            "name their column with --columns subject=HEADER, or give --subject if it is one person"
        )
