"""Who comes first in the ward. It reads the engine, so it runs on its thread."""

from collections.abc import Iterable
from typing import NamedTuple

from vitalmend.stream.clinical.rules import Rule
from vitalmend.stream.live import published
from vitalmend.stream.live.state import Stream
from vitalmend.stream.messages import Alert, Severity

SEVERITIES: tuple[Severity, ...] = ("urgent", "warning", "info")
# A subject's rank is the first of these that applies. What happens now comes before the day's sums.
(
    _URGENT_LOW,
    _URGENT,
    _WARNING_LOW,
    _WARNING,
    _LOW_READING,
    _INFO,
    _HIGH_READING,
    _WARNING_TARGET,
    _INFO_TARGET,
    _CALM,
    _PAUSED,
    _DISCHARGED,
) = range(12)
_OF_LOW = {"urgent": _URGENT_LOW, "warning": _WARNING_LOW, "info": _INFO}
_OF_OTHER = {"urgent": _URGENT, "warning": _WARNING, "info": _INFO}
_OF_TARGET = {"urgent": _URGENT, "warning": _WARNING_TARGET, "info": _INFO_TARGET}


class Standing(NamedTuple):
    rank: int  # the lowest comes first
    depth: float = 0.0  # within a rank, the deepest comes first


def standing(alerts_by_stream: Iterable[tuple[Stream, list[published.Brief]]]) -> Standing:
    """That of the subject's worst stream, and how far its newest reading is out of range."""
    places = []
    for stream, alerts in alerts_by_stream:
        rank, depth = _by_reading(stream)
        for alert in alerts:
            rank = min(rank, _rank_of(alert))
        places.append((rank, -depth))
    rank, height = min(places)
    return Standing(rank, -height)


def rule_of(stream: Stream, alert: Alert) -> Rule | None:
    """None unless the alert is an episode."""
    return next((rule for rule in stream.policy.rules.rules if rule.kind == alert.kind), None)


def _rank_of(alert: published.Brief) -> int:
    if alert.kind == "burden":
        return _OF_TARGET[alert.severity]
    return (_OF_LOW if alert.low else _OF_OTHER)[alert.severity]


def _by_reading(stream: Stream) -> tuple[int, float]:
    """The depth is a share of the threshold, so that signals can be compared."""
    if stream.policy.status != "active":
        return _PAUSED if stream.policy.status == "paused" else _DISCHARGED, 0.0
    rules, level = stream.policy.rules, published.latest_level(stream)
    if level is not None and level < rules.calm_from:
        return _LOW_READING, round(1 - level / rules.calm_from, 4)
    if level is not None and level > rules.calm_to:
        return _HIGH_READING, round(1 - rules.calm_to / level, 4)
    return _CALM, 0.0
