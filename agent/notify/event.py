"""One event, which is the alerts of one cause, and what each recipient is still owed about it.

Messages are not queued. What is owed follows from the event and from what was delivered, so a
message that is retried gives the present value, and reminders never pile up during an outage.
"""

from typing import Literal

import msgspec

from vitalmend.agent.notify.recipients import RANKS, Recipient
from vitalmend.stream.messages import Alert

STATE_FORMAT = 1
URGENT = RANKS["urgent"]
# The alert that ends and the one that takes over from it may come in two batches.
ALL_CLEAR_DELAY_MS = 2000
# The engine reopens an ICU episode that relapses this soon, and it must not page twice.
RELAPSE_MS = 15 * 60_000

Reason = Literal["first", "again", "worse", "reminder", "all_clear", "missed"]


def rank_of(alert: Alert) -> int:
    """A foreseen low that begins has got worse, though both are warnings."""
    return RANKS[alert.severity] + (alert.severity == "warning" and alert.kind != "low_soon")


def is_open(alert: Alert) -> bool:
    return alert.state not in ("ended", "retracted")


def has_passed(span_ms: float, since_ms: int, now_ms: int) -> bool:
    """Also true when the clock has been set back, so that nothing waits for it to catch up."""
    return not 0 <= now_ms - since_ms < span_ms


class Told(msgspec.Struct, frozen=True, array_like=True):
    """What a recipient has been told."""

    rank: int = 0
    reminders: int = 0
    is_over: bool = False


class Event(msgspec.Struct, omit_defaults=True):
    format: int
    subject: str
    key: str
    heard_ms: int  # when its last alert came
    alerts: dict[str, Alert] = {}  # the open ones, and the first, worst and last that have ended
    revisions: dict[str, int] = {}
    rank: int = 0  # the highest severity at which it has been live
    told: dict[str, Told] = {}  # by recipient
    reminders: int = 0
    reminded_ms: int = 0
    acknowledged: bool = False
    snoozed_until_ms: int | None = None
    held: bool = False  # it began during a snooze, so its first message waits for the end
    is_relapse: bool = False  # it had been closed
    over_ms: int | None = None
    finished: bool = False  # over, and nothing more will be sent

    @property
    def headline(self) -> Alert:
        """The alert that a message is about: the worst open one, or else the worst there was."""
        return max(
            self.alerts.values(), key=lambda alert: (is_open(alert), rank_of(alert), alert.start)
        )

    @property
    def latest(self) -> Alert:
        """The alert that knows the newest reading of the headline's sensor."""
        sensor = self.headline.signal, self.headline.source
        alike = (alert for alert in self.alerts.values() if (alert.signal, alert.source) == sensor)
        return max(alike, key=lambda alert: alert.revision)

    @property
    def is_urgent(self) -> bool:
        return self.rank == URGENT and any(
            is_open(alert) and rank_of(alert) == URGENT for alert in self.alerts.values()
        )

    @property
    def _all_clear_delay_ms(self) -> int:
        last = self.latest
        is_episode = last.threshold is not None or last.kind == "signal_suspect"
        may_reopen = is_episode and last.signal != "glucose" and last.end_reason == "recovered"
        return RELAPSE_MS if may_reopen else ALL_CLEAR_DELAY_MS

    def take(self, alert: Alert, now_ms: int) -> None:
        self.alerts[alert.id], self.revisions[alert.id] = alert, alert.revision
        self.heard_ms = now_ms
        if is_open(alert) and alert.live and rank_of(alert) > self.rank:
            self.rank, self.reminded_ms = rank_of(alert), now_ms
            self.acknowledged, self.snoozed_until_ms, self.held = False, None, False
        if self.rank == URGENT and not self.is_urgent:
            self.acknowledged = False  # so that a relapse brings reminders again
        self.over_ms = None if any(map(is_open, self.alerts.values())) else self.over_ms or now_ms
        self._drop_ended(keep=alert)

    def _drop_ended(self, keep: Alert) -> None:
        ended = [alert for alert in self.alerts.values() if not is_open(alert)]
        worst = max(ended, key=lambda alert: (rank_of(alert), alert.start), default=None)
        measured = (alert for alert in ended if alert.kind != "low_soon")
        first = min(measured, key=lambda alert: alert.start, default=None)
        for alert in ended:
            if alert not in (worst, first, keep):
                del self.alerts[alert.id]

    def is_closed(self, now_ms: int) -> bool:
        """Whether people may have been told that it is over, so that a relapse starts afresh."""
        return self.over_ms is not None and (
            self.finished
            or has_passed(self._all_clear_delay_ms, self.over_ms, now_ms)
            or any(told.is_over for told in self.told.values())
        )

    def remind_if_due(self, now_ms: int, every_ms: float) -> bool:
        if self.over_ms is not None:
            return False
        if self.snoozed_until_ms is not None:
            is_due = now_ms >= self.snoozed_until_ms
        else:
            is_unanswered = self.is_urgent and not self.acknowledged
            is_due = is_unanswered and has_passed(every_ms, self.reminded_ms, now_ms)
        if is_due:
            self.reminders += 1
            self.reminded_ms, self.snoozed_until_ms, self.held = now_ms, None, False
        return is_due

    def owed_to(self, recipient: Recipient, now_ms: int) -> Reason | None:
        if self.finished or self.held or not recipient.takes(self.subject, self.rank):
            return None
        told = self.told.get(recipient.id, Told())
        if self.over_ms is None:
            if told.rank < self.rank:
                return "worse" if told.rank else "again" if self.is_relapse else "first"
            is_answered = self.acknowledged or self.snoozed_until_ms is not None
            return "reminder" if told.reminders < self.reminders and not is_answered else None
        if told.is_over:
            return None
        if told.rank < self.rank:
            return "missed"
        return "all_clear" if has_passed(self._all_clear_delay_ms, self.over_ms, now_ms) else None

    def as_told(self) -> Told:
        """What a message that is written now tells."""
        return Told(self.rank, self.reminders, self.over_ms is not None)
