"""Delivers what one recipient is owed, one message at a time, and tries again until it works."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from vitalmend.agent.notify.channel import Channel
from vitalmend.agent.notify.dispatcher import Dispatcher, Key
from vitalmend.agent.notify.event import Event, Reason
from vitalmend.agent.notify.recipients import Recipient
from vitalmend.agent.notify.wording import Message

log = logging.getLogger(__name__)

FIRST_RETRY_S, LONGEST_RETRY_S = 1.0, 60.0


@dataclass
class Failure:
    since_ms: int
    problem: str = ""
    attempts: int = 0
    rank: int = 0  # of the message that failed; a worse one does not wait
    retry_at_s: float = 0.0  # on the monotonic clock


class Courier:
    def __init__(
        self,
        recipient: Recipient,
        dispatcher: Dispatcher,
        clock_ms: Callable[[], int],
        write: Callable[[Event, Reason, Recipient], Message],
        on_delivery: Callable[[], None],
    ) -> None:
        self.recipient = recipient
        self.channel = Channel(recipient)
        self.failures: dict[Key, Failure] = {}  # each has its own wait, so none blocks the rest
        self.delivered_ms: int | None = None
        self._dispatcher, self._clock_ms = dispatcher, clock_ms
        self._write, self._on_delivery = write, on_delivery
        self._has_news = False
        self._woken = asyncio.Event()

    def wake(self, *, has_news: bool) -> None:
        self._has_news |= has_news
        self._woken.set()

    async def run(self) -> None:
        while True:
            await self._woken.wait()
            self._woken.clear()
            self._has_news = False
            for event in self._due():
                await self._deliver(event)
                if self._has_news:  # it may be more urgent than the rest of this round
                    break

    def _due(self) -> list[Event]:
        """Open events first, the most severe of them first, and then those tried least."""
        now_ms, now_s = self._clock_ms(), time.monotonic()
        owed = {
            k: e for k, e in self._dispatcher.active.items() if e.owed_to(self.recipient, now_ms)
        }
        self.failures = {key: failure for key, failure in self.failures.items() if key in owed}
        untried = Failure(now_ms)
        order = [
            (event.over_ms is not None, -event.rank, failure.attempts, event.reminders, key)
            for key, event in owed.items()
            if (failure := self.failures.get(key, untried)).retry_at_s <= now_s
            or failure.rank < event.rank
        ]
        return [owed[place[-1]] for place in sorted(order)]

    async def _deliver(self, event: Event) -> None:
        key = event.subject, event.key
        reason = event.owed_to(self.recipient, self._clock_ms())
        if reason is None or self._dispatcher.active.get(key) is not event:
            return
        told = event.as_told()
        problem = await self.channel.send(self._write(event, reason, self.recipient))
        fields = {"url": self.recipient.number, "reason": reason}
        if problem is None:
            log.info("sent a notification", extra=fields)
            self.delivered_ms = self._clock_ms()
            self._dispatcher.delivered(event, self.recipient, told)
            if self.failures.pop(key, None):
                for other in self.failures.values():  # the service is back
                    other.retry_at_s = 0
            self._on_delivery()
            return
        failure = self.failures.setdefault(key, Failure(self._clock_ms()))
        wait_s = min(FIRST_RETRY_S * 2 ** min(failure.attempts, 20), LONGEST_RETRY_S)
        failure.problem, failure.retry_at_s = problem, time.monotonic() + wait_s
        failure.attempts, failure.rank = failure.attempts + 1, told.rank
        log.warning(
            "a notification failed", extra=fields | {"problem": problem, "retry_in_s": wait_s}
        )
