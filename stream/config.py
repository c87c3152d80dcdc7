"""What an engine is told once, and what it counts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from vitalmend.stream.clinical.rules import Profile


@dataclass(frozen=True, slots=True)
class EngineConfig:
    max_gap_minutes: float = 60
    unit: str | None = None  # of glucose readings that state none
    zone: ZoneInfo | None = None
    profile: Profile = "default"
    thresholds: Mapping[str, float] = field(default_factory=dict)
    delay_ms: int = 0  # how far behind the feed normally runs
    no_data_ms: int | None = None  # else it follows the cadence
    max_skew_ms: int = 5 * 60_000
    max_streams: int = 250_000


@dataclass(slots=True)
class Counters:
    fills: int = 0
    duplicates: int = 0
    model_failures: int = 0
    inference_calls: int = 0
    inference_seconds: float = 0.0
