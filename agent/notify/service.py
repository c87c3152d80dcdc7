"""Notifications as a host runs them. `serve` keeps their state in its store, `notify` on Kafka.

The host calls `observe` with each batch's alerts, commits what `take_changes` gives together with
the batch, and then calls `settled`. Every call is made on the event loop's thread.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import count

import msgspec

from vitalmend.agent.host import clock
from vitalmend.agent.notify.courier import Courier
from vitalmend.agent.notify.dispatcher import OWN_TROUBLE, Dispatcher, Key, Rows
from vitalmend.agent.notify.event import Event, Reason, has_passed
from vitalmend.agent.notify.heartbeat import beat
from vitalmend.agent.notify.recipients import NOTIFY_VARIABLE, Recipient
from vitalmend.agent.notify.settings import NotifySettings
from vitalmend.agent.notify.wording import AGENT_FAULT, Message, message_about, trial_message
from vitalmend.models.durations import HOUR_MS
from vitalmend.stream.messages import SCHEMA_VERSION, Alert, Severity
from vitalmend.stream.time import moment

log = logging.getLogger(__name__)

BUSY_TICK_S, IDLE_TICK_S = 0.5, 60.0
PRUNE_EVERY_MS = HOUR_MS
UNREACHABLE_AFTER_MS = 5 * 60_000  # the heartbeat stops once a message has failed for this long


class Notifications:
    def __init__(
        self,
        settings: NotifySettings,
        saved: Mapping[Key, bytes],
        request_commit: Callable[[], None],
        clock_ms: Callable[[], int] = clock.clock_ms,
    ) -> None:
        self.settings = settings
        self.page_url: str | None = None  # where the host listens; the setting overrides it
        self.clock_ms = clock_ms
        recipients = settings.recipients()
        self.dispatcher = Dispatcher(recipients, settings.remind_minutes * 60_000, saved)
        if not recipients:  # nothing is followed, so what is open now would never be seen to end
            for subject, _ in saved:
                self.dispatcher.forget(subject)
        self.couriers = [
            Courier(recipient, self.dispatcher, clock_ms, self._write, request_commit)
            for recipient in recipients
        ]
        self._request_commit = request_commit
        self._uncommitted: set[Key] = set()
        self._alarms: dict[Key, Alert] = {}
        self._alarm_revisions = count()
        self._has_news = False
        self._held_until_s = 0.0
        self._woken = asyncio.Event()

    @property
    def failing(self) -> int:
        """The number of messages that are being retried."""
        return sum(len(courier.failures) for courier in self.couriers)

    def observe(self, alerts: Iterable[Alert]) -> None:
        if self.couriers:
            self._has_news |= self.dispatcher.observe(alerts, self.clock_ms())

    def take_changes(self) -> Rows:
        rows = self.dispatcher.take_changes()
        self._uncommitted.update(rows)
        return rows

    def settled(self, saved: bool) -> None:
        """Messages go out even if nothing could be saved: a full disk must not silence a low."""
        if not saved:
            self.dispatcher.changed |= self._uncommitted
        self._uncommitted = set()
        if self._has_news:
            self._woken.set()

    def hold(self, seconds: float) -> None:
        """Start no message for a moment, since alerts that are still to be read may change it."""
        self._held_until_s = max(self._held_until_s, time.monotonic() + seconds)
        self._woken.set()

    def forget(self, subject: str) -> None:
        self.dispatcher.forget(subject)

    def alarm(
        self, name: str, text: str | None, subject: str = "", severity: Severity = "urgent"
    ) -> None:
        """Raise the agent's own trouble, or with no text end it. Repeats change nothing."""
        key, now = (subject, name), moment(self.clock_ms())
        known = self._alarms.pop(key, None)
        if text is not None:
            self._alarms[key] = alert = known or Alert(
                schema_version=SCHEMA_VERSION,
                id=OWN_TROUBLE + name,
                subject=subject,
                signal="",
                kind=AGENT_FAULT,
                severity=severity,
                state="started",
                start=now,
                utc_offset_minutes=0,
                unit="",
                as_of=now,
                live=True,
                revision=0,
                detail=text,
            )
        elif known:
            alert = msgspec.structs.replace(known, state="ended", end=now, live=False, detail=None)
        else:
            return
        if alert is not known:
            alert.revision = next(self._alarm_revisions)
            self.observe([alert])
            self._woken.set()

    def acknowledge(self, key: Key) -> None:
        self.dispatcher.acknowledge(key)
        self._request_commit()

    def snooze(self, key: Key, minutes: float) -> None:
        self.dispatcher.snooze(key, self.clock_ms() + round(minutes * 60_000))
        self._request_commit()

    async def send_test(self) -> list[tuple[Recipient, str | None]]:
        """Each recipient, with what went wrong or None."""
        message = trial_message(self.settings.page_url or self.page_url)
        problems = await asyncio.gather(*(one.channel.send(message) for one in self.couriers))
        return [(one.recipient, p) for one, p in zip(self.couriers, problems, strict=True)]

    async def run(self, is_healthy: Callable[[], bool]) -> None:
        """Send, retry, remind and beat until cancelled."""
        if not self.couriers:
            log.warning("alerts reach nobody: set %s", NOTIFY_VARIABLE)
        async with asyncio.TaskGroup() as tasks:
            for courier in self.couriers:
                tasks.create_task(courier.run())
            if url := self.settings.heartbeat_url:
                every_s = self.settings.heartbeat_s
                tasks.create_task(
                    beat(url.get_secret_value(), every_s, lambda: is_healthy() and self._can_page())
                )
            await self._keep_time()

    async def _keep_time(self) -> None:
        pruned_ms = 0
        while True:
            self._woken.clear()
            now_ms, unsaved = self.clock_ms(), len(self.dispatcher.changed)
            self.dispatcher.tick(now_ms)
            if has_passed(PRUNE_EVERY_MS, pruned_ms, now_ms):
                self.dispatcher.prune(now_ms)
                pruned_ms = now_ms
            if len(self.dispatcher.changed) > unsaved:
                self._request_commit()
            if time.monotonic() >= self._held_until_s:
                for courier in self.couriers:
                    courier.wake(has_news=self._has_news)
                self._has_news = False
            with suppress(TimeoutError):
                async with asyncio.timeout(BUSY_TICK_S if self.dispatcher.active else IDLE_TICK_S):
                    await self._woken.wait()

    def _can_page(self) -> bool:
        oldest_ms = self.clock_ms() - UNREACHABLE_AFTER_MS
        failures = (failure for one in self.couriers for failure in one.failures.values())
        return all(failure.since_ms > oldest_ms for failure in failures)

    def _write(self, event: Event, reason: Reason, recipient: Recipient) -> Message:
        page_url = self.settings.page_url or self.page_url
        others = self.dispatcher.open_beside(event)
        return message_about(event, reason, self.clock_ms(), recipient.unit, page_url, others)
