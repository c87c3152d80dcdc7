"""What a user can say about a file that the file itself leaves open."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal
from zoneinfo import ZoneInfo

from vitalmend.stream.signals import SIGNALS

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]

ROLES = (
    "subject",
    "time",
    "date",
    "signal",
    "value",
    "unit",
    "source",
    "corrects",
    "arrived",
    *SIGNALS,
)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    zone: ZoneInfo | None = None
    unit: str | None = None  # of glucose
    subject: str | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # a plain table's headers, by role
