"""What an engine is told once, and what it counts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from vitalmend.stream.clinical.low_soon import DEFAULT_CHANCE
from vitalmend.stream.clinical.rules import Profile, check_thresholds
from vitalmend.stream.readings import UnusableError
from vitalmend.stream.subjects import SubjectSettings


@dataclass(frozen=True, slots=True)
class EngineConfig:
    max_gap_minutes: float = 60
    unit: str | None = None  # of glucose readings that state none
    zone: ZoneInfo | None = None
    profile: Profile = "default"
    thresholds: Mapping[str, float] = field(default_factory=dict)
    low_soon_chance: float = DEFAULT_CHANCE
    delay_ms: int = 0  # the feed may run this far behind, whatever is learnt of it
    no_data_ms: int | None = None  # else it follows the cadence
    max_skew_ms: int = 5 * 60_000
    max_streams: int = 250_000

    def check(self, own: SubjectSettings | None) -> None:
        """Raises `UnusableError` if a subject's thresholds do not go with the agent's."""
        if own is not None and (own.thresholds or own.profile):
            try:
                check_thresholds({**self.thresholds, **own.thresholds}, own.profile or self.profile)
            except ValueError as error:
                raise UnusableError("invalid_settings", str(error)) from None


@dataclass(slots=True)
class Counters:
    fills: int = 0
    duplicates: int = 0
    model_failures: int = 0
    inference_calls: int = 0
    inference_seconds: float = 0.0
