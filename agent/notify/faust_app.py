"""`vitalmend notify`: a Faust agent on the alerts topic, hosting the same logic as `serve`.

An alert is acknowledged to Faust only once what it changed is on the state topic. After a crash
it therefore comes again, and its revision tells whether it is news.
"""

import asyncio
import logging
import time
from collections.abc import Set
from typing import Any

import faust
import msgspec
from faust.types import TP, EventT, StreamT

from vitalmend.agent.kafka.clients import BrokerError, SetupError
from vitalmend.agent.kafka.faust_apps import faust_options
from vitalmend.agent.kafka.outbox import clock_ms, home_partition
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.topics import existing_topics
from vitalmend.agent.notify.pager import KEEP_OVER_MS
from vitalmend.agent.notify.service import Notifications
from vitalmend.agent.notify.settings import NotifySettings
from vitalmend.agent.notify.state_topic import StateTopic
from vitalmend.stream.messages import Alert

log = logging.getLogger(__name__)

RETRY_S = 2.0
CHECK_EVERY_S, ALARM_AFTER_S = 10.0, 60.0
ROLL_EVERY_S = 3600.0
BACKLOG_PAUSE_S = 0.5  # a backlog has ended when it has been silent this long

_decode = msgspec.json.Decoder(Alert).decode


class NotifyApp(faust.App):
    """Copies in one group share the alerts' partitions, and each pages for its own."""

    def __init__(
        self, kafka: KafkaSettings, settings: NotifySettings, group: str, state: StateTopic
    ) -> None:
        super().__init__(
            group,
            **faust_options(kafka),
            web_enabled=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            table_standby_replicas=0,
            stream_wait_empty=False,  # it would wait for ever on a broker that is gone
            broker_session_timeout=kafka.session_timeout_s,
            broker_heartbeat_interval=kafka.session_timeout_s / 5,
        )
        self._work = asyncio.Event()
        self.notifications = Notifications(settings, {}, self._work.set)
        self._kafka, self._state = kafka, state
        self._unsaved: list[EventT] = []
        self._assigned: frozenset[int] | None = None  # set while its state is still to be loaded
        self._partitions: frozenset[int] = frozenset()
        self._loaded = asyncio.Event()
        self._loaded_ms = self._first_start_ms = 0
        self._reached_s = time.monotonic()
        # Bytes, because a decoding error would be thrown into the agent and restart it.
        alerts = self.topic(kafka.topic("alerts"), key_serializer="raw", value_serializer="raw")
        self.agent(alerts, name="notify")(self._follow_alerts)
        self.on_partitions_assigned.connect(self._on_assigned)

    @property
    def is_ready(self) -> bool:
        return self._loaded.is_set() and time.monotonic() - self._reached_s < ALARM_AFTER_S

    async def on_first_start(self) -> None:
        """Faust would make a data folder, and nothing is kept on disk."""

    async def _on_assigned(self, _: object, assigned: Set[TP], **__: Any) -> None:
        self._loaded.clear()
        self._assigned = frozenset(place.partition for place in assigned)
        self._work.set()

    async def _follow_alerts(self, stream: StreamT[bytes]) -> None:
        async for event in stream.noack().events():
            await self._loaded.wait()
            if event.message.partition in self._partitions:
                self._take(event.message.value, round(1000 * event.message.timestamp))
            self._unsaved.append(event)
            self._work.set()

    def _take(self, value: bytes | None, sent_ms: int) -> None:
        try:
            alert = _decode(value or b"")
        except (msgspec.DecodeError, ValueError, RecursionError):
            log.error("passed over a record that is not an alert")
            return
        if sent_ms < self._loaded_ms:
            self.notifications.hold(BACKLOG_PAUSE_S)
        self.notifications.observe([alert])
        if sent_ms < max(self._first_start_ms, clock_ms() - KEEP_OVER_MS):
            self.notifications.pager.pass_over(alert.subject)

    async def keep_state(self) -> None:
        """Saves each change, and loads the state of each new assignment."""
        while True:
            await self._work.wait()
            self._work.clear()
            try:
                await self.save()
                if self._assigned is not None:
                    await self._load(self._assigned)
            except BrokerError as error:
                if isinstance(error, SetupError) and not self._loaded_ms:
                    raise
                log.warning("%s; trying again", error)
                await asyncio.sleep(RETRY_S)
                self._work.set()

    async def save(self) -> None:
        count, is_saved = len(self._unsaved), False
        try:
            await self._state.save(self.notifications.take_changes())
            is_saved = True
        finally:
            self.notifications.settled(is_saved)
        for event in self._unsaved[:count]:
            event.ack()
        del self._unsaved[:count]

    async def _load(self, assigned: frozenset[int]) -> None:
        count = (await existing_topics(self._kafka, ["alerts"]))["alerts"]
        rows, self._first_start_ms = await self._state.load()
        if self._assigned is not assigned or self.notifications.pager.changed:
            self._work.set()  # there is a newer assignment, or more to save first
            return
        ours = {key: row for key, row in rows.items() if home_partition(key[0], count) in assigned}
        self.notifications.pager.restore(ours)
        self.notifications.hold(2 * BACKLOG_PAUSE_S)
        self._partitions, self._assigned, self._loaded_ms = assigned, None, clock_ms()
        self._loaded.set()
        log.info("following alerts", extra={"partitions": len(assigned)})

    async def watch_broker(self) -> None:
        """Without the broker no alert can come, and the silence would pass for calm."""
        joined_s = rolled_s = time.monotonic()
        while True:
            try:
                await existing_topics(self._kafka, ["alerts"])
                self._reached_s = time.monotonic()
                if self._reached_s - rolled_s > ROLL_EVERY_S:
                    await self._state.roll()
                    rolled_s = self._reached_s
            except BrokerError as error:
                log.warning("%s; trying again", error)
            if self._loaded.is_set():
                joined_s = time.monotonic()
            is_cut_off = time.monotonic() - min(self._reached_s, joined_s) > ALARM_AFTER_S
            text = "Alerts cannot be read from Kafka, so none will be sent."
            self.notifications.alarm("kafka", text if is_cut_off else None)
            await asyncio.sleep(CHECK_EVERY_S)
