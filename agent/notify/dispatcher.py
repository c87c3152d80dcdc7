"""Follows the alerts and decides who is owed a message. It has no clock and does no I/O."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from vitalmend.agent.notify.event import STATE_FORMAT, URGENT, Event, Told, is_open
from vitalmend.agent.notify.recipients import Recipient
from vitalmend.models.durations import DAY_MS
from vitalmend.stream.messages import Alert
from vitalmend.stream.readings import InputError

log = logging.getLogger(__name__)

LONGEST_SNOOZE_MINUTES = 720
KEEP_OVER_MS = DAY_MS  # failed sends are retried, and repeated alerts are recognised, this long
KEEP_SILENT_MS = 7 * DAY_MS  # the engine has dropped a stream by then
OWN_TROUBLE = "agent/"  # starts the key of an event about the agent itself

Key = tuple[str, str]  # the subject and the event
Rows = dict[Key, bytes | None]


class Dispatcher:
    def __init__(
        self, recipients: Sequence[Recipient], remind_ms: float, saved: Mapping[Key, bytes]
    ) -> None:
        self._recipients, self._remind_ms = recipients, remind_ms
        self._least_rank = min((one.least_rank for one in recipients), default=URGENT + 1)
        self._events: dict[str, dict[str, Event]] = {}  # by subject and key
        self.active: dict[Key, Event] = {}  # paged, and not yet finished
        self.changed: set[Key] = set()
        self.restore(saved)

    def restore(self, saved: Mapping[Key, bytes]) -> None:
        """Replaces all that is saved. The agent's own trouble is not, and stays."""
        own = [event for (_, key), event in self.active.items() if key.startswith(OWN_TROUBLE)]
        self._events, self.active, self.changed = {}, {}, set()
        for event in own:
            self._keep(event)
        for row in saved.values():
            self._keep(_decode(row))

    def observe(self, alerts: Iterable[Alert], now_ms: int) -> bool:
        """Returns whether a message may have become due."""
        is_news = False
        for alert in alerts:
            event = self._event_for(alert, now_ms)
            if event is None:
                continue
            before = event.rank, event.over_ms
            is_routine = alert.id in event.alerts and is_open(alert)
            event.take(alert, now_ms)
            if not before[0] and 0 < event.rank < URGENT:
                self._carry_over_snooze(event, now_ms)
            self._keep(event)
            is_paged = event.rank >= self._least_rank
            if is_paged or not is_routine:
                self.changed.add((event.subject, event.key))
            if is_paged:
                is_news |= before != (event.rank, event.over_ms)
            elif event.over_ms is not None:
                self._drop(event)
        return is_news

    def tick(self, now_ms: int) -> None:
        for key, event in list(self.active.items()):
            if event.remind_if_due(now_ms, self._remind_ms):
                self.changed.add(key)
            elif event.is_closed(now_ms) and not self._is_awaited(event):
                self._finish(event)

    def prune(self, now_ms: int) -> None:
        for event in [event for events in self._events.values() for event in events.values()]:
            if now_ms - event.heard_ms > (KEEP_OVER_MS if event.over_ms else KEEP_SILENT_MS):
                if event.over_ms and not event.finished:
                    log.error("gave up on a notification that could not be sent for a day")
                self._drop(event)

    def delivered(self, event: Event, recipient: Recipient, told: Told) -> None:
        if self.active.get((event.subject, event.key)) is not event:
            return
        if told.is_over and event.over_ms is None:  # it came back while the message was under way
            event.told.pop(recipient.id, None)
        else:
            event.told[recipient.id] = told
        self.changed.add((event.subject, event.key))

    def acknowledge(self, key: Key) -> None:
        event = self.active[key]
        event.acknowledged, event.snoozed_until_ms, event.held = True, None, False
        self.changed.add(key)

    def snooze(self, key: Key, until_ms: int) -> None:
        event = self.active[key]
        event.acknowledged, event.snoozed_until_ms = False, until_ms
        self.changed.add(key)

    def pass_over(self, subject: str) -> None:
        """Send nothing of the subject's events that are over and that nobody has heard of."""
        for event in self._events.get(subject, {}).values():
            if event.over_ms is not None and not (event.told or event.finished):
                self._finish(event)

    def _finish(self, event: Event) -> None:
        key = event.subject, event.key
        event.finished = True
        self.active.pop(key, None)
        self.changed.add(key)

    def forget(self, subject: str) -> None:
        for event in list(self._events.get(subject, {}).values()):
            self._drop(event)

    def open_beside(self, event: Event) -> Iterator[Event]:
        """The subject's other events that have been paged and are not over."""
        for other in self._events.get(event.subject, {}).values():
            if other is not event and other.over_ms is None and other.rank >= self._least_rank:
                yield other

    def take_changes(self) -> Rows:
        changed, self.changed = self.changed, set()
        # The agent finds its own trouble again after a restart, if it is still there.
        return {key: self.row(key) for key in changed if not key[1].startswith(OWN_TROUBLE)}

    def row(self, key: Key) -> bytes | None:
        event = self._events.get(key[0], {}).get(key[1])
        return msgspec.json.encode(event) if event else None

    def _event_for(self, alert: Alert, now_ms: int) -> Event | None:
        """None for a repeat of an older message, and for the end of what was never seen open."""
        events = self._events.get(alert.subject, {})
        # An alert stays in the event that first had it, which would otherwise never end.
        holder = next((event for event in events.values() if alert.id in event.revisions), None)
        if holder and alert.revision <= holder.revisions[alert.id]:
            return None
        key = holder.key if holder else alert.event or alert.id
        event = events.get(key)
        if not is_open(alert):
            return event if event and not event.finished else None
        if event and not event.is_closed(now_ms):
            return event
        fresh = Event(STATE_FORMAT, alert.subject, key, now_ms)
        if event:
            if not alert.live:
                return None
            fresh.revisions, fresh.is_relapse = event.revisions, bool(event.told)
        return fresh

    def _carry_over_snooze(self, event: Event, now_ms: int) -> None:
        """A high that dips for a moment and comes back is still the high that was snoozed."""
        cause = event.headline.signal, event.headline.kind
        for other in self._events.get(event.subject, {}).values():
            until_ms = other.snoozed_until_ms or 0
            is_alike = any((alert.signal, alert.kind) == cause for alert in other.alerts.values())
            if is_alike and until_ms > now_ms and other.rank >= event.rank:
                event.snoozed_until_ms, event.held = until_ms, True

    def _is_awaited(self, event: Event) -> bool:
        return not event.held and any(
            one.takes(event.subject, event.rank) and not event.told.get(one.id, Told()).is_over
            for one in self._recipients
        )

    def _keep(self, event: Event) -> None:
        self._events.setdefault(event.subject, {})[event.key] = event
        if event.rank >= self._least_rank and not event.finished:
            self.active[event.subject, event.key] = event
        else:
            self.active.pop((event.subject, event.key), None)

    def _drop(self, event: Event) -> None:
        events = self._events[event.subject]
        del events[event.key]
        if not events:
            del self._events[event.subject]
        self.active.pop((event.subject, event.key), None)
        self.changed.add((event.subject, event.key))


def _decode(row: bytes) -> Event:
    try:
        event = msgspec.json.decode(row, type=Event)
    except msgspec.DecodeError:
        event = None
    if event is None or event.format != STATE_FORMAT:
        raise InputError("the saved notifications were written by a newer version of vitalmend")
    return event
