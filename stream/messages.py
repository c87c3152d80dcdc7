"""The messages of the output topics."""

from datetime import datetime
from typing import Literal

import msgspec

SCHEMA_VERSION = 1

Status = Literal["measured", "below_range", "above_range", "filled", "missing", "retracted"]
Severity = Literal["info", "warning", "urgent"]
AlertState = Literal["started", "updated", "ended", "retracted"]
EndReason = Literal["recovered", "signal_lost", "discharged", "paused"]
Metrics = dict[str, float | None]


class TracePoint(msgspec.Struct, gc=False, omit_defaults=True):
    """One point of a trace. Keep the highest `revision` of each (subject, signal, time)."""

    schema_version: int
    subject: str
    signal: str
    time: datetime
    utc_offset_minutes: int
    value: float | None
    unit: str
    status: Status
    revision: int
    lower: float | None = None
    upper: float | None = None
    gap_minutes: float | None = None
    final: bool | None = None
    model: str | None = None
    until: datetime | None = None


class Alert(msgspec.Struct, gc=False, kw_only=True):
    """An episode. Keep the highest `revision` of each `id`."""

    schema_version: int
    id: str
    subject: str
    signal: str
    kind: str
    severity: Severity
    state: AlertState
    start: datetime
    end: datetime | None = None
    end_reason: EndReason | None = None
    utc_offset_minutes: int
    unit: str
    threshold: float | None = None
    extreme: float | None = None
    measured_minutes: float = 0.0
    filled_minutes: float = 0.0
    probability: float | None = None  # of an episode that rests on fills, or of a low to come
    parent_id: str | None = None
    as_of: datetime
    live: bool
    revision: int
    detail: str | None = None  # `data_fault`: what is wrong with the readings
    last_value: float | None = None  # of the newest usable reading
    last_time: datetime | None = None
    last_status: Status | None = None
    trend: float | None = None  # the change per minute over about the last 15 minutes
    metric: str | None = None  # `burden`: the target that is missed, and its two values
    measured: float | None = None
    with_fills: float | None = None
    event: str | None = None  # shared by the alerts of one cause; page once for each severity
    paged_at: datetime | None = None  # the clock's time when this `id` first became `live`
    source: str | None = None  # the sensor that it rests on, where that has a name
    expected_at: datetime | None = None  # `low_soon`: when the low is expected to begin


class Burden(msgspec.Struct, gc=False, kw_only=True):
    """The 24 hours that end at `time`. Keep the highest `revision` of each time."""

    schema_version: int
    subject: str
    signal: str
    time: datetime
    utc_offset_minutes: int
    unit: str
    coverage: float
    sufficient: bool
    measured: Metrics
    with_fills: Metrics
    revision: int
    interval: dict[str, tuple[float, float]] | None = None  # 90%, with all the missing time


class Horizon(msgspec.Struct, gc=False):
    """A forecast value with its 90% interval, and the chance that a low begins by then."""

    horizon_minutes: int
    value: float
    lower: float
    upper: float
    p_low: float


class Forecast(msgspec.Struct, gc=False, kw_only=True):
    """The hour of glucose after the reading at `time`. It is never a measurement."""

    schema_version: int
    subject: str
    time: datetime
    utc_offset_minutes: int
    unit: str
    horizons: list[Horizon]
    model: str
    revision: int


class Embedding(msgspec.Struct, gc=False, kw_only=True):
    """Up to seven days of glucose as a vector. Vectors of different models are not comparable."""

    schema_version: int
    subject: str
    time: datetime
    utc_offset_minutes: int
    days: int
    coverage: float
    vector: list[float]
    model: str
    revision: int


class Rejected(msgspec.Struct, gc=False, kw_only=True):
    """Input that could not be used."""

    schema_version: int = SCHEMA_VERSION
    reason: str  # a short, stable code
    detail: str
    origin: str  # "topic/partition", or a file's name
    offset: int  # the Kafka offset, or the file's row
    subject: str | None = None
    payload: str | None = None  # the input itself, as text


class Output(msgspec.Struct):
    """What one step of the engine publishes. Each field is named after its topic."""

    traces: list[TracePoint] = []
    alerts: list[Alert] = []
    burden: list[Burden] = []
    embeddings: list[Embedding] = []
    forecasts: list[Forecast] = []
    rejected: list[Rejected] = []


Message = TracePoint | Alert | Burden | Embedding | Forecast | Rejected

TOPIC_TYPES: dict[str, type[Message]] = {
    "traces": TracePoint,
    "alerts": Alert,
    "burden": Burden,
    "embeddings": Embedding,
    "forecasts": Forecast,
    "rejected": Rejected,
}
