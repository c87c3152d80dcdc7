"""The host's sink on SQLite: a step's state, messages and notifications are one transaction.

When a commit fails, its content stays in memory and goes with the next. The senders are refused,
so they keep their readings, but the engine has seen them and its alarms still reach people.
"""

import logging
import time
from collections.abc import Callable

import msgspec

from vitalmend.agent.host.clock import clock_ms
from vitalmend.agent.host.host import Host
from vitalmend.agent.host.steps import Step
from vitalmend.agent.notify.service import Notifications
from vitalmend.agent.serve.inbox import Inbox
from vitalmend.agent.store.writer import Draft, Writer

log = logging.getLogger(__name__)

# The owners of the store's rows of state. A feed's name follows FEED.
ENGINE, SETTINGS, NOTIFY, FEED = "engine", "settings", "notify", "feed "
MOST_UNSAVED_BYTES = 32 << 20
_ALARM = "vitalmend cannot write to its disk, which may be full. It refuses readings until it can."
_IDLE_PER_TRY = 10  # a large commit that keeps failing may take a tenth of the time


class StoreSink:
    def __init__(
        self, host: Host, writer: Writer, inbox: Inbox, notifications: Notifications
    ) -> None:
        self.failure: OSError | None = None  # of the last commit
        self.listeners: set[Callable[[Step], None]] = set()  # called after each `write`
        self._writer, self._inbox, self._notifications = writer, inbox, notifications
        self._host = host
        self._draft = Draft()
        self._next_try = 0.0

    @property
    def overflowing(self) -> bool:
        return self._draft.size >= MOST_UNSAVED_BYTES

    async def write(self, step: Step) -> None:
        draft, finished = self._draft, self._inbox.finish(step)
        if step.forgotten is None:
            self._notifications.observe(step.output.alerts)
        else:
            self._notifications.forget(step.forgotten)
        for (subject, key), value in self._notifications.take_changes().items():
            draft.save(NOTIFY, subject, {key: value})
        for position in filter(None, (delivery.position for delivery in finished)):
            draft.save(FEED + position.feed, position.subject, position.rows)
        if step or draft or self.failure:
            await self._host.on_thread(self._commit, step)
        self._host.stats.state_bytes += sum(
            len(name) + len(part or b"")
            for parts in step.changes.values()
            for name, part in parts.items()
        )
        self._notifications.settled(saved=self.failure is None)
        self._notifications.alarm("disk", _ALARM if self.failure else None)
        for delivery in finished:
            delivery.outcome.set_result(self.failure)
        for listener in self.listeners:
            listener(step)

    def _commit(self, step: Step) -> None:
        self._add(step)
        started = time.monotonic()
        if started < self._next_try:
            return
        try:
            self._writer.commit(self._draft, clock_ms(), *self._inbox.progress)
        except OSError as error:
            if self.failure is None:
                log.error("%s; input is refused until it can be written", error)
            self.failure = error
            self._next_try = started + min(_IDLE_PER_TRY * (time.monotonic() - started), 30)
        else:
            if self.failure is not None:
                log.info("the store can be written again")
            self.failure, self._draft = None, Draft()

    def _add(self, step: Step) -> None:
        draft = self._draft
        draft.publish(step.messages)
        for subject, parts in step.changes.items():
            draft.save(ENGINE, subject, parts)
        for subject, settings in step.settings.items():
            draft.save(SETTINGS, subject, {"": msgspec.json.encode(settings) if settings else None})
        if step.forgotten is not None:
            draft.drop(step.forgotten)
