"""The weekly review of live streams. It reads the engine, so it runs on its thread."""

from collections.abc import Container, Mapping
from typing import NamedTuple

from vitalmend.agent.web.describe import summary_of
from vitalmend.agent.web.questions import ReasonToCall, Review
from vitalmend.agent.web.ranking import Standing
from vitalmend.models.queries import HOUR_MS
from vitalmend.stream.clinical.burden import coverage
from vitalmend.stream.clinical.review import WEEK_MS, Reason, Week, review, sentence, urgency
from vitalmend.stream.clinical.rules import Rules
from vitalmend.stream.live import published
from vitalmend.stream.live.state import Stream
from vitalmend.stream.signals import GLUCOSE, MG_DL, MMOL_L
from vitalmend.stream.time import milliseconds

_OF_LOWS = ("below_54", "level_2_low", "below_range")
_SHOWN = ("in_range", "below_range", "below_54")


class Reviewed(NamedTuple):
    week: Week
    reasons: list[Reason]
    rules: Rules

    @property
    def standing(self) -> Standing:
        rank, height = urgency(self.reasons)
        return Standing(rank, -height)

    def described(self) -> Review:
        reasons = [
            ReasonToCall(
                {unit: sentence(reason, self.rules, unit) for unit in (MG_DL, MMOL_L)},
                reason.code in _OF_LOWS,
                reason.missed,
            )
            for reason in self.reasons
        ]
        return Review(reasons, round(self.week.coverage, 3), self.week.metrics)


class Reviews:
    """Each takes a pass over seven days, so it is kept until its stream or the hour changes."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[object, Reviewed]] = {}

    def of(self, own: Mapping[str, Stream], now: int) -> Reviewed | None:
        """None unless the subject is active and has a glucose stream."""
        stream = own.get(GLUCOSE.name)
        if stream is None or stream.policy.status != "active":
            return None
        rules = stream.policy.rules
        mark = (stream.revision, stream.newest, rules, now // HOUR_MS)
        kept = self._kept.get(stream.subject)
        if kept is None or kept[0] != mark:
            week = _week(stream, now)
            kept = self._kept[stream.subject] = mark, Reviewed(week, review(week, rules), rules)
        return kept[1]

    def keep_only(self, subjects: Container[str]) -> None:
        self._kept = {subject: kept for subject, kept in self._kept.items() if subject in subjects}


def _week(stream: Stream, now: int) -> Week:
    # Coverage is of all seven days, as a history that begins late may follow days of silence.
    start = max(now, stream.newest) - WEEK_MS + 1
    columns = stream.history.columns(start)
    if not len(columns.times):
        return Week({}, 0.0)
    summary = summary_of(stream, columns)
    lows = sum(
        alert.kind == "hypo_l2" and (alert.end is None or milliseconds(alert.end) > start)
        for alert in published.episodes(stream)
    )
    metrics = {metric: summary.measured[metric] for metric in _SHOWN}
    return Week(metrics, coverage(summary.measured_minutes, WEEK_MS), lows)
