"""Hosts the notifications on Kafka, as `serve` does on its store.

An alert is acknowledged to Faust only once what it changed is on the state topic. After a crash
it therefore comes again, and its revision tells whether it is news.
"""

import asyncio
import logging
import time
from collections.abc import Set
from contextlib import suppress

import msgspec
from faust.types import EventT

from vitalmend.agent.host.clock import clock_ms
from vitalmend.agent.kafka.clients import CLOSE_TIMEOUT_S, BrokerError, SetupError
from vitalmend.agent.kafka.outbox import home_partition
from vitalmend.agent.kafka.subscriber import subscribe
from vitalmend.agent.kafka.topics import existing_topics
from vitalmend.agent.notify.dispatcher import KEEP_OVER_MS
from vitalmend.agent.notify.service import Notifications
from vitalmend.agent.notify.settings import KafkaNotifySettings
from vitalmend.agent.notify.state_topic import StateTopic
from vitalmend.stream.messages import Alert

log = logging.getLogger(__name__)

RETRY_S = 2.0
CHECK_EVERY_S, ALARM_AFTER_S = 10.0, 60.0
ROLL_EVERY_S = 3600.0
BACKLOG_PAUSE_S = 0.5  # a backlog has ended when it has been silent this long

Check = tuple[float, dict[int, int]]  # a time, and where each partition ended just after it

_decode = msgspec.json.Decoder(Alert).decode


class KafkaHost:
    """Copies in one group share the alerts' partitions, and each pages for its own."""

    def __init__(self, settings: KafkaNotifySettings, state: StateTopic) -> None:
        self._work = asyncio.Event()
        self.notifications = Notifications(settings, {}, self._work.set)
        self.stalled = asyncio.Event()  # the topic grows, and Faust brings nothing
        self._settings, self._state = settings, state
        self._unsaved: list[EventT[bytes]] = []
        self._saving = asyncio.Lock()
        self._assigned: Set[int] | None = None  # set while its state is still to be loaded
        self._partitions: Set[int] = set()
        self._loaded = asyncio.Event()
        self._loaded_ms = self._first_start_ms = 0
        self._heard_s: dict[int, float] = {}  # by partition
        self._well_s = time.monotonic()

    @property
    def is_ready(self) -> bool:
        return self._loaded.is_set() and not self._is_cut_off

    @property
    def _is_cut_off(self) -> bool:
        return time.monotonic() - self._well_s > ALARM_AFTER_S

    def assign(self, partitions: Set[int]) -> None:
        self._loaded.clear()
        self._assigned = partitions
        self._work.set()

    async def release(self) -> None:
        """Before Faust stops. What cannot be saved now costs a repeated message at worst."""
        self._loaded.clear()
        self.stalled.clear()
        self._assigned = None
        with suppress(BrokerError, TimeoutError):
            await asyncio.wait_for(self._save(), CLOSE_TIMEOUT_S)

    async def take(self, event: EventT[bytes]) -> None:
        await self._loaded.wait()
        message = event.message
        self._heard_s[message.partition] = time.monotonic()
        if message.partition in self._partitions:
            self._observe(message.value, round(1000 * message.timestamp))
            self._unsaved.append(event)
            self._work.set()

    def _observe(self, value: bytes | None, sent_ms: int) -> None:
        try:
            alert = _decode(value or b"")
        except (msgspec.DecodeError, ValueError, RecursionError):
            log.error("passed over a record that is not an alert")
            return
        if sent_ms < self._loaded_ms:
            self.notifications.hold(BACKLOG_PAUSE_S)
        self.notifications.observe([alert])
        if sent_ms < max(self._first_start_ms, clock_ms() - KEEP_OVER_MS):
            self.notifications.dispatcher.pass_over(alert.subject)

    async def keep_state(self) -> None:
        """Saves each change, and loads the state of each new assignment."""
        while True:
            await self._work.wait()
            self._work.clear()
            try:
                await self._save()
                if self._assigned is not None:
                    await self._load(self._assigned)
            except BrokerError as error:
                if isinstance(error, SetupError) and not self._loaded_ms:
                    raise
                log.warning("%s; trying again", error)
                await asyncio.sleep(RETRY_S)
                self._work.set()

    async def _save(self) -> None:
        async with self._saving:
            count, is_saved = len(self._unsaved), False
            try:
                await self._state.save(self.notifications.take_changes())
                is_saved = True
            finally:
                self.notifications.settled(is_saved)
            for event in self._unsaved[:count]:
                event.ack()
            del self._unsaved[:count]

    async def _load(self, assigned: Set[int]) -> None:
        count = (await existing_topics(self._settings, ["alerts"]))["alerts"]
        rows, self._first_start_ms = await self._state.load()
        if self._assigned is not assigned:
            return
        ours = {key: row for key, row in rows.items() if home_partition(key[0], count) in assigned}
        # Messages went on while the topic was read.
        changes = self.notifications.dispatcher.changed & ours.keys()
        newer = {key: self.notifications.dispatcher.row(key) for key in changes}
        self.notifications.dispatcher.restore(
            {key: row for key, row in (ours | newer).items() if row}
        )
        self.notifications.dispatcher.changed |= changes
        self.notifications.hold(2 * BACKLOG_PAUSE_S)
        self._heard_s |= dict.fromkeys(assigned - self._partitions, time.monotonic())
        self._partitions, self._assigned, self._loaded_ms = assigned, None, clock_ms()
        self._loaded.set()
        log.info("following alerts", extra={"partitions": len(assigned)})

    async def watch(self) -> None:
        """Raises the alarm when alerts cannot come, since the silence would pass for calm."""
        checks: list[Check] = []
        rolled_s = time.monotonic()
        while True:
            began_s = time.monotonic()
            try:
                async with subscribe(self._settings, ["alerts"], from_start=False) as topic:
                    ends = {place.partition: end for place, end in topic.positions.items()}
                if began_s - rolled_s > ROLL_EVERY_S:
                    await self._state.roll()
                    rolled_s = began_s
            except BrokerError as error:
                log.warning("%s; trying again", error)
            else:
                checks = [*checks[-3:], (began_s, ends)]
                if self._loaded.is_set() and self._has_missed(checks):
                    log.error("alerts are waiting, and Faust brings none: starting it again")
                    self.stalled.set()
                    checks = []
                elif self._loaded.is_set():
                    self._well_s = time.monotonic()
            text = "Alerts cannot be read from Kafka, so none will be sent."
            is_impaired = self._is_cut_off or self.stalled.is_set()
            self.notifications.alarm("kafka", text if is_impaired else None)
            await asyncio.sleep(CHECK_EVERY_S)

    def _has_missed(self, checks: list[Check]) -> bool:
        """Whether a partition that changed two checks ago has given nothing since."""
        if len(checks) < 4:
            return False
        (since_s, before), (_, after) = checks[:2]
        return any(
            before.get(partition) != after.get(partition)
            and self._heard_s.get(partition, 0) < since_s
            for partition in self._partitions
        )
