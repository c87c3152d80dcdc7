"""The weekly review of live streams. It reads the engine, so it runs on its thread."""

import time
from collections.abc import Container, Mapping
from typing import NamedTuple

from vitalmend.agent.web.describe import summary_of
from vitalmend.agent.web.questions import ReasonToCall, Review
from vitalmend.agent.web.ranking import Standing
from vitalmend.models.durations import HOUR_MS
from vitalmend.stream.clinical.burden import coverage
from vitalmend.stream.clinical.intervals import period_interval
from vitalmend.stream.clinical.review import WEEK_MS, Reason, Week, review, sentence, urgency
from vitalmend.stream.clinical.rules import Rules
from vitalmend.stream.live import published
from vitalmend.stream.live.state import Stream
from vitalmend.stream.signals import GLUCOSE, MG_DL, MMOL_L
from vitalmend.stream.time import milliseconds

_REVIEWING_S = 1.0  # in one pass, well within the patience of the page and of other workers
_KEPT_MS = HOUR_MS
_OF_LOWS = ("below_54", "level_2_low", "below_range")
_SHOWN = ("in_range", "below_range", "below_54")


class Reviewed(NamedTuple):
    week: Week
    reasons: list[Reason]
    rules: Rules
    revision: int
    made_at: int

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


class Reviewer:
    """One pass over the ward. A review reads seven days, so they are `kept` between passes."""

    def __init__(self, kept: dict[str, Reviewed], now: int) -> None:
        self.waiting = 0  # subjects left for a later pass, so that this one answers soon
        self._kept, self._now, self._spent_s = kept, now, 0.0

    def review(self, own: Mapping[str, Stream]) -> Reviewed | None:
        """None for a subject that waits, is not active, or has no glucose."""
        stream = own.get(GLUCOSE.name)
        if stream is None or stream.policy.status != "active":
            return None
        rules, kept = stream.policy.rules, self._kept.get(stream.subject)
        if kept and (self._now - kept.made_at >= _KEPT_MS or kept.rules is not rules):
            kept = None
        if self._spent_s <= _REVIEWING_S and (kept is None or kept.revision != stream.revision):
            started = time.perf_counter()
            week = _week(stream, self._now)
            kept = Reviewed(week, review(week, rules), rules, stream.revision, self._now)
            self._kept[stream.subject] = kept
            self._spent_s += time.perf_counter() - started
        self.waiting += kept is None
        return kept

    def forget_all_but(self, subjects: Container[str]) -> None:
        for subject in [subject for subject in self._kept if subject not in subjects]:
            del self._kept[subject]


def _week(stream: Stream, now: int) -> Week:
    # Coverage is of all seven days, as a history that begins late may follow days of silence.
    end = max(now, stream.newest)
    start = end - WEEK_MS
    columns = stream.history.columns(start + 1)
    if not len(columns.times):
        return Week({}, 0.0)
    summary = summary_of(stream, columns)
    lows = sum(
        alert.kind == "hypo_l2" and (alert.end is None or milliseconds(alert.end) > start)
        for alert in published.episodes(stream)
    )
    metrics = {metric: summary.measured[metric] for metric in _SHOWN}
    interval = period_interval(columns, start, end, stream.policy.rules)
    return Week(metrics, coverage(summary.measured_minutes, WEEK_MS), lows, interval)
