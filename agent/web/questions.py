"""What the page asks, and what a worker answers from its own partitions.

Times are UTC milliseconds, and levels are in each signal's default unit.
"""

from typing import Annotated, Literal

import msgspec

from vitalmend.stream.clinical.rules import Target
from vitalmend.stream.messages import EndReason, Metrics, Severity
from vitalmend.stream.readings import MAX_SUBJECT_LENGTH, Subject

ROWS_PER_PAGE = 50

Text = Annotated[str, msgspec.Meta(max_length=MAX_SUBJECT_LENGTH)]
Zone = Literal["low", "high", "in_range"]


class WardQuestion(msgspec.Struct, frozen=True, tag="ward", forbid_unknown_fields=True):
    """The page of subjects that follows (`after_rank`, `after`), worst first."""

    search: Text = ""
    after_rank: int = -1
    after: Text = ""


class SubjectQuestion(msgspec.Struct, frozen=True, tag="subject", forbid_unknown_fields=True):
    subject: Subject
    version: Text = ""  # of the view that the asker already has


class DriftQuestion(msgspec.Struct, frozen=True, tag="embedding", forbid_unknown_fields=True):
    subject: Subject


Question = WardQuestion | SubjectQuestion | DriftQuestion


class OpenAlert(msgspec.Struct, omit_defaults=True):
    kind: str
    severity: Severity
    start: int
    probability: float | None = None  # where the episode rests on fills
    metric: str | None = None
    detail: str | None = None


class Points(msgspec.Struct):
    """`kinds` are those of `stream.signals`. `lower` and `upper` have an entry per filled point."""

    start: int
    steps_s: list[int]  # from each point's predecessor
    levels: list[float]
    kinds: list[int]
    lower: list[float]
    upper: list[float]


class Latest(msgspec.Struct):
    time: int
    level: float
    kind: int
    zone: Zone
    trend: int | None  # -2 to 2, from measured points
    current_until: int


class Day(msgspec.Struct):
    """The 24 hours up to the newest reading."""

    coverage: float
    filled: float  # a share of the day, like `coverage`
    sufficient: bool
    measured: Metrics
    with_fills: Metrics


class Episode(msgspec.Struct):
    kind: str
    severity: Severity
    low: bool
    nested: bool  # its kind lies within another
    start: int
    end: int | None
    end_reason: EndReason | None
    extreme: float
    measured_minutes: float
    filled_minutes: float
    probability: float


class StreamView(msgspec.Struct, omit_defaults=True):
    signal: str
    unit: str
    utc_offset_minutes: int
    lows: list[float]  # the thresholds, from the range outwards
    highs: list[float]
    alerts: list[OpenAlert]
    latest: Latest | None  # None while nothing usable has come
    day: Day | None
    points: Points | None
    targets: tuple[Target, ...] = ()
    episodes: list[Episode] = []


class SubjectView(msgspec.Struct):
    subject: str
    status: str
    rank: int
    version: str
    streams: list[StreamView] | None  # None if the asker has this version


class WardView(msgspec.Struct):
    subjects: int = 0
    by_severity: dict[str, int] = {}  # subjects, by their worst open alert
    matching: int = 0
    following: int = 0  # of those that match, from this page on
    rows: list[SubjectView] = []


class Drift(msgspec.Struct):
    """Embeddings of single days, beside that of the whole history."""

    model: str
    dimensions: int
    days: int
    times: list[int]  # at which each day ends
    distances: list[float]  # cosine, from the whole history's
    places: list[list[float]]  # on their two main axes, with the whole history's at the origin


class Answer(msgspec.Struct, omit_defaults=True):
    partitions: list[int]  # those that it speaks for
    ward: WardView | None = None
    subject: SubjectView | None = None
    drift: Drift | None = None
