"""Column names, however they are spelt."""

import re
import unicodedata
from dataclasses import dataclass

from vitalmend.stream.inputs.payloads.entries import glucose_unit_in

_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]\s*$")
_BARE_UNIT = re.compile(
    r"(mg[\W_]*d[\W_]*l|mmol([\W_]*l)?|мг/дл|ммоль/л|mm[\W_]*hg|(?<=[\W_])(bpm|kpa|utc)|°\s*[cf]|%)\s*$"
)


@dataclass(frozen=True)
class Header:
    column: str  # what the frame calls it
    text: str  # as written
    name: str  # letters and digits alone, in lower case and without the unit
    unit: str | None  # whatever stands in a unit's place

    @property
    def glucose_unit(self) -> str | None:
        unit = self.unit or ""
        return None if unit.count("/") > 1 else glucose_unit_in(unit)  # mg/dL/min is a rate


@dataclass(frozen=True)
class Head:
    """A row that may be a table's header."""

    headers: list[Header]
    above: str = ""  # the lines before it
    below: str = ""  # the line after it

    @property
    def filled(self) -> list[Header]:
        return [header for header in self.headers if header.text]


def header_of(column: str, text: str) -> Header:
    plain = unicodedata.normalize("NFKC", text).casefold().strip()
    unit = _BRACKETS.search(plain) or _BARE_UNIT.search(plain)
    if unit is None or not unit.start():
        return Header(column, text.strip(), squeezed(plain), None)
    return Header(column, text.strip(), squeezed(plain[: unit.start()]), unit[1].strip())


def squeezed(text: str) -> str:
    """Letters and digits alone, in lower case, with no accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def first_named(headers: list[Header], *names: str) -> Header | None:
    return next((header for name in names for header in headers if header.name == name), None)
