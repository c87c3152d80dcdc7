"""The engine's defaults and a subject's own settings, merged for one signal."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.clinical.rules import Rules, rules_for
from vitalmend.stream.config import EngineConfig
from vitalmend.stream.signals import Signal
from vitalmend.stream.subjects import SubjectSettings, zone_named


@dataclass(frozen=True, slots=True)
class Policy:
    signal: Signal
    rules: Rules
    zone: ZoneInfo | None
    delay_ms: int
    no_data_ms: int | None
    status: str

    def on_time_ms(self, cadence: int) -> int:
        """How old a reading may be on arrival before its feed counts as late."""
        return fresh_ms(cadence) + self.delay_ms

    def silence_ms(self, cadence: int) -> int:
        """How long a punctual stream may be silent before `no_data`."""
        return self.no_data_ms or fresh_ms(cadence)

    @property
    def expects_data(self) -> bool:
        return self.status == "active" and not (self.signal.spot or self.signal.context_only)


def fresh_ms(cadence: int) -> int:
    """For how long a reading is fresh: 8, 20 and 50 minutes at cadences of 1, 5 and 15."""
    return (3 * cadence + 5) * MINUTE_MS


def policy_for(signal: Signal, config: EngineConfig, own: SubjectSettings | None) -> Policy:
    own = own or SubjectSettings()
    return Policy(
        signal,
        rules_for(
            signal.name, own.profile or config.profile, {**config.thresholds, **own.thresholds}
        ),
        config.zone if own.tz is None else zone_named(own.tz),
        config.delay_ms if own.delay_s is None else round(own.delay_s * 1000),
        config.no_data_ms,
        own.status,
    )
