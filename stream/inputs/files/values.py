"""A table's column of values: numbers in any spelling, and Low and High in many languages."""

import re
import unicodedata

import polars as pl

from vitalmend.stream.inputs.files.headers import squeezed
from vitalmend.stream.inputs.files.options import DecimalMark
from vitalmend.stream.inputs.files.source import Source
from vitalmend.stream.inputs.payloads.entries import glucose_unit_in
from vitalmend.stream.signals import unit_spelled

_LOW = (
    "low lo niedrig tief bajo baja bas basse faible basso bassa baixo baixa laag lag lagt lav lavt "
    "matala niski nizka nizky alacsony dusuk низкии низкая 低 低值 낮음"
)
_HIGH = (
    "high hi hoch alto alta haut haute eleve elevee hoog hog hogt høy høyt høj højt korkea wysoki "
    "vysoka vysoky magas yuksek высокии высокая 高 高值 높음"
)
BOUND_WORDS = {
    squeezed(word): side
    for side, words in (("low", _LOW), ("high", _HIGH))
    for word in words.split()
}
_ABSENT = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-", "--", "---", "."}
_VALUE = re.compile(
    r"(?P<side>[<>≤≥]?)=?\s*"
    r"(?P<number>[+-]?(?:\d[\d ]*)?[.,]?\d[\d.,]*(?:e[+-]?\d+)?)\s*(?P<unit>\D*)"
)
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_ANSWER = pl.Schema(
    {
        "cell": pl.String,
        "spelled": pl.Float64,
        "bound": pl.String,
        "cell_unit": pl.String,
        "unreadable": pl.Boolean,
    }
)
_NO_TEXT = pl.lit(None, pl.String)
_Answer = tuple[float | None, str | None, str | None, bool]


def with_values(
    frame: pl.DataFrame,
    column: str,
    source: Source,
    *,
    may_be_absent: bool = False,
    has_thousands: bool = False,
) -> pl.DataFrame:
    """Add `value`, `bound` and `cell_unit`, and drop the rows that have no value or bound.

    A row stays without either if it has a `fault`, or if it `withdraws` a reading.

    Only `activity` runs into thousands, so in any other column a comma is a decimal mark.
    """
    cells, value, mark = frame[column], pl.col("value"), source.options.decimal
    is_text = not cells.dtype.is_numeric()
    if is_text:
        cells = cells.cast(pl.String)
    elif cells.dtype == pl.Float32:
        cells = _widened(cells)
    frame = frame.with_columns(
        value=cells.cast(pl.Float64, strict=False), cell=cells if is_text else _NO_TEXT
    )
    if has_thousands and mark is None:
        mark = _decimal_mark(frame, source)
    is_odd = value.is_null()
    if has_thousands and mark == "comma":
        is_odd |= pl.col("cell").str.contains(r"\.\d{3}$")
    frame = frame.with_columns(cell=pl.when(is_odd).then("cell"))
    frame = _with_spelled(frame, mark, source)
    frame = frame.with_columns(value.fill_nan(None))
    is_empty = value.is_null() & pl.col("bound").is_null()
    if "fault" in frame.columns:
        is_empty &= pl.col("fault").is_null()
    if "withdraws" in frame.columns:
        is_empty &= ~pl.col("withdraws").fill_null(False)
    if may_be_absent:
        return frame.remove(is_empty)
    return source.reject(frame, is_empty, "no_value", "the row has no value")


def _with_spelled(frame: pl.DataFrame, mark: DecimalMark | None, source: Source) -> pl.DataFrame:
    """Read each distinct `cell`: the text that is not a plain number."""
    if not frame["cell"].count():
        return frame.with_columns(bound=_NO_TEXT, cell_unit=_NO_TEXT)
    answers = [(cell, *_read(cell, mark)) for cell in frame["cell"].drop_nulls().unique()]
    known = pl.DataFrame(answers, _ANSWER, orient="row")
    frame = frame.join(known, "cell", "left", maintain_order="left").with_columns(
        value=pl.when(pl.col("cell").is_null()).then("value").otherwise("spelled")
    )
    detail = "the value is not a number, Low or High"
    return source.fault(frame, pl.col("unreadable"), "invalid_value", detail)


def is_absent(text: pl.Expr) -> pl.Expr:
    return text.str.to_lowercase().is_in([*_ABSENT, ""]).fill_null(True)


def unit_in(text: str) -> str | None:
    """The unit that a cell spells out, if it is one of ours."""
    spelling = text.strip(" ()[]").lower()
    if re.fullmatch(r"mg[\W_]*dl|mmol([\W_]*l)?", spelling):
        return glucose_unit_in(spelling)
    return None if spelling.isdigit() else unit_spelled(spelling)


def _widened(singles: pl.Series) -> pl.Series:
    """So that a 32-bit 3.9 does not become 3.9000000954. Text does it too, but slowly."""
    doubles = singles.cast(pl.Float64).round(3)
    return doubles if (doubles.cast(pl.Float32) == singles).all() else singles.cast(pl.String)


def _read(cell: str, mark: DecimalMark | None) -> _Answer:
    text = unicodedata.normalize("NFKC", cell).strip().casefold().replace("−", "-")
    if not text or text in _ABSENT:
        return None, None, None, False
    if bound := BOUND_WORDS.get(squeezed(text)):
        return None, bound, None, False
    parts = _VALUE.fullmatch(text) if len(text) <= 64 else None
    if parts is None or (parts["unit"] and not unit_in(parts["unit"])):
        return None, None, None, True
    number = _number(parts["number"], mark)
    side = parts["side"] and ("low" if parts["side"] in "<≤" else "high")
    return number, side or None, unit_in(parts["unit"]), number is None


def _number(text: str, mark: DecimalMark | None) -> float | None:
    if mark is None:
        mark = "comma" if text.rfind(",") > text.rfind(".") else "point"
    decimal, thousands = ",." if mark == "comma" else ".,"
    whole, point, fraction = text.replace(" ", thousands).partition(decimal)
    if thousands in whole and not _GROUPED[thousands].fullmatch(whole):
        return None
    try:
        return float(whole.replace(thousands, "") + (point and ".") + fraction)
    except ValueError:
        return None


def _decimal_mark(frame: pl.DataFrame, source: Source) -> DecimalMark | None:
    cells = frame["cell"]
    with_comma = frame.filter(cells.str.contains(r"\d,\d"))
    if with_comma.is_empty():
        return None
    if cells.str.contains(r",(\d{1,2}|\d{4,})$|^0,|\d{4},|\.\d{3},").any():
        return "comma"
    if cells.str.contains(r"\.(\d{1,2}|\d{4,})$|^0\.|,\d{3}[.,]").any():
        return "point"
    raise source.error(
        f"the comma in {with_comma['cell'][0][:20]} (row {with_comma['row'][0]}) may mark decimals "
        "or thousands: give --decimal comma or --decimal point"
    )
