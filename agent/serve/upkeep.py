"""Erasure and retention, done a little at a time between batches."""

import logging
import time
from collections.abc import Awaitable, Callable

from vitalmend.agent.host.host import Host
from vitalmend.agent.store.writer import Writer
from vitalmend.models.durations import DAY_MS

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 0.9  # so that each tick finds it due
_EXPIRE_EVERY_S = 3600
_RETRY_S = 10


class Upkeep:
    def __init__(
        self,
        host: Host,
        writer: Writer,
        retention_days: float,
        forget: Callable[[str], Awaitable[None]],
    ) -> None:
        """`forget` drops a subject from memory."""
        self.under_way = False
        self._host, self._writer, self._forget = host, writer, forget
        self._retention_ms = round(retention_days * DAY_MS)
        self._next_look = self._next_expiry = 0.0
        self._searched: tuple[str, int] = ("", 0)  # a subject, and how far its messages are gone

    async def go_on(self, now: int) -> None:
        if not self.under_way and time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _LOOK_EVERY_S
        try:
            self.under_way = await self._erase() or await self._expire(now)
        except OSError as error:
            log.error("%s; old and forgotten messages stay for now", error)
            self.under_way, self._next_look = False, time.monotonic() + _RETRY_S

    async def _erase(self) -> bool:
        if (subject := self._writer.next_erasure()) is None:
            return False
        after = self._searched[1] if self._searched[0] == subject else 0
        reached = await self._host.on_thread(self._writer.erase_messages, subject, after)
        if reached is not None:
            self._searched = subject, reached
            return True
        await self._forget(subject)
        await self._host.on_thread(self._writer.erase, subject, after)
        self._searched = ("", 0)
        log.info("forgot a subject")
        return True

    async def _expire(self, now: int) -> bool:
        if time.monotonic() < self._next_expiry:
            return False
        if await self._host.on_thread(self._writer.expire, now - self._retention_ms):
            self._next_expiry = time.monotonic() + _EXPIRE_EVERY_S
            return False
        return True
