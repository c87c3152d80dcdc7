"""What the page asks, and what a worker answers from its own partitions.

Times are UTC milliseconds, and levels are in each signal's default unit.
"""

from typing import Annotated, Literal

import msgspec

from vitalmend.stream.clinical.rules import Target
from vitalmend.stream.messages import EndReason, Horizon, Metrics, Severity
from vitalmend.stream.readings import MAX_SUBJECT_LENGTH, Subject

ROWS_PER_PAGE = 50
URGENT_CASES_NAMED = 3

Text = Annotated[str, msgspec.Meta(max_length=MAX_SUBJECT_LENGTH)]
Zone = Literal["low", "high", "in_range"]


class WardQuestion(msgspec.Struct, frozen=True, tag="ward", forbid_unknown_fields=True):
    """The page of subjects that follows the row named `after`, or else the first page."""

    view: Literal["now", "week"] = "now"  # by what is happening, or by the weekly review
    search: Text = ""
    after: Text = ""
    after_rank: int = 0
    after_depth: float = 0.0


class SubjectQuestion(msgspec.Struct, frozen=True, tag="subject", forbid_unknown_fields=True):
    subject: Subject
    version: Text = ""  # of the view that the asker already has


class DriftQuestion(msgspec.Struct, frozen=True, tag="embedding", forbid_unknown_fields=True):
    subject: Subject


Question = WardQuestion | SubjectQuestion | DriftQuestion


class Scale(msgspec.Struct):
    """A level is shown in `unit` as `level / size + zero`."""

    unit: str
    size: float
    zero: float
    decimals: int


class Look(msgspec.Struct):
    """What the table of signals says of showing one."""

    label: str
    short_label: str
    cgm: bool
    spot: bool
    axis: tuple[int, int]
    spiky: bool
    chart_hours: int
    scales: list[Scale]  # that of the newest reading comes first


class OpenAlert(msgspec.Struct, omit_defaults=True):
    """As it was last published."""

    kind: str
    severity: Severity
    start: int
    low: bool | None = None  # which side of `threshold`, for an episode
    threshold: float | None = None
    extreme: float | None = None
    source: str | None = None
    probability: float | None = None
    expected_at: int | None = None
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
    overdue_at: int  # a reading has been missed by then
    current_until: int


class Cover(msgspec.Struct):
    """Shares of the 24 hours up to now."""

    measured: float
    filled: float


class Day(msgspec.Struct):
    """The 24 hours up to the newest reading."""

    sufficient: bool
    measured: Metrics
    with_fills: Metrics
    interval: dict[str, tuple[float, float]]  # 90%, with all the missing time


class Episode(msgspec.Struct):
    """As it was last published, but for the minutes, which divide its stretch of the trace."""

    id: str
    kind: str
    severity: Severity
    low: bool
    nested: bool  # it lies within another
    start: int
    end: int | None
    end_reason: EndReason | None
    threshold: float | None
    extreme: float | None
    probability: float | None
    source: str | None
    measured_minutes: int
    filled_minutes: int
    missing_minutes: int


class ForecastView(msgspec.Struct):
    """The forecast from the reading at `time`."""

    time: int
    horizons: list[Horizon]


class StreamView(msgspec.Struct, omit_defaults=True):
    signal: str
    look: Look
    offsets: list[tuple[int, int]]  # from each time on, the minutes that the local clock is ahead
    lows: list[float]  # the thresholds, from the range outwards
    highs: list[float]
    alerts: list[OpenAlert]
    latest: Latest | None = None  # None while nothing usable has come
    points: Points | None = None
    cover: Cover | None = None
    # The rest is left out of the ward's rows.
    day: Day | None = None
    targets: tuple[Target, ...] = ()
    episodes: list[Episode] = []
    forecast: ForecastView | None = None


class SubjectView(msgspec.Struct):
    subject: str
    status: str
    version: str
    streams: list[StreamView] | None  # None if the asker has this version


class ReasonToCall(msgspec.Struct):
    words: dict[str, str]  # by the unit of glucose
    low: bool
    certain: bool  # False if only the missing time could make it a reason


class Review(msgspec.Struct):
    """The seven days of glucose up to now."""

    reasons: list[ReasonToCall]  # worst first
    coverage: float
    measured: Metrics


class Row(msgspec.Struct):
    subject: str
    status: str
    rank: int  # the lowest comes first
    depth: float  # within a rank, the deepest comes first
    streams: list[StreamView]
    review: Review | None = None


class UrgentCase(msgspec.Struct):
    subject: str
    kind: str
    since: int


class WardView(msgspec.Struct):
    subjects: int = 0
    by_severity: dict[str, int] = {}  # subjects, by their worst open alert
    urgent: list[UrgentCase] = []  # the newest few, whatever the page or the search
    to_call: int = 0  # in the weekly review
    unreviewed: int = 0  # the subjects that it has yet to reach
    matching: int = 0
    following: int = 0  # of those that match, from this page on
    rows: list[Row] = []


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
