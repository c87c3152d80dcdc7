"""Puts the feeds' input on the readings topic, and keeps their positions while the broker has it.

A broker that comes back empty, or a topic that was made again, voids every position, and the
feeds then send their history again.
"""

import asyncio
import logging
import time
import zlib
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from aiokafka import ConsumerRecord, TopicPartition

from vitalmend.agent.feeds.sink import Payload, Position
from vitalmend.agent.feeds.state_file import (
    STATE_FORMAT,
    Feed,
    SavedFeed,
    State,
    Witness,
    load_state,
    save_state,
)
from vitalmend.agent.kafka.clients import BrokerError, SetupError, broker_errors, open_consumer
from vitalmend.agent.kafka.outbox import Outbox, Record, home_partition
from vitalmend.agent.kafka.sender import ReadingSender
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.topics import ensure_topics, existing_topics

log = logging.getLogger(__name__)

CHECK_HOLDS_S = 2.0  # feeds that poll together share one look at the broker
SAVE_AFTER_S = 1.0  # and one write of the file, which may safely lag behind the broker
CHECK_TIMEOUT_S = 20


class KafkaSink:
    def __init__(
        self, settings: KafkaSettings, sender: ReadingSender, state: State, path: Path | None
    ) -> None:
        self._settings, self._sender, self._path = settings, sender, path
        self._topic = settings.topic("readings")
        self._witness = state.witness
        self._positions = {
            (saved.feed, saved.subject): {key: row.encode() for key, row in saved.rows.items()}
            for saved in state.feeds
            if saved.rows
        }
        self._checked_s = self._unsure_until_s = -CHECK_HOLDS_S
        self._checking = asyncio.Lock()
        self._saving: asyncio.TimerHandle | None = None

    async def position(self, feed: str, subject: str) -> dict[str, bytes]:
        async with self._checking:
            if time.monotonic() - self._checked_s >= CHECK_HOLDS_S:
                await self._check()
        return dict(self._positions.get((feed, subject), {}))

    async def send(self, payloads: Sequence[Payload], position: Position | None = None) -> None:
        records = defaultdict[TopicPartition, list[Record]](list)
        for value, key in payloads:
            records[self._place((key or b"").decode())].append((key, value))
        outbox = Outbox()
        for place, its_records in records.items():
            outbox.add(place, its_records)
        ends = await self._sender.send_packed(outbox)
        if position is None or not (ends or self._witness):
            return
        async with self._checking:
            # The broker may have been replaced since the feed asked for its position.
            if (is_there := await self._check()) is False:
                return
            rows = self._positions.get((position.feed, position.subject), {}) | dict(position.rows)
            self._positions[position.feed, position.subject] = {k: v for k, v in rows.items() if v}
            if is_there and ends:
                place, end = ends.popitem()
                self._witness = Witness(place.partition, end - 1, _checksum(*records[place][-1]))
            self._save_soon()

    def flush(self) -> None:
        if self._saving is None or self._path is None:
            return
        self._saving.cancel()
        self._saving = None
        feeds = [
            SavedFeed(feed, subject, {key: row.decode() for key, row in rows.items()})
            for (feed, subject), rows in self._positions.items()
        ]
        save_state(State(STATE_FORMAT, self._topic, self._witness, feeds), self._path)

    def _save_soon(self) -> None:
        if self._path and self._saving is None:
            self._saving = asyncio.get_running_loop().call_later(SAVE_AFTER_S, self._try_to_flush)

    def _try_to_flush(self) -> None:
        try:
            self.flush()
        except OSError as error:  # it costs a repeat after a restart, and no reading
            log.error("cannot write the state file", extra={"cause": error.strerror})

    def _place(self, subject: str) -> TopicPartition:
        return TopicPartition(self._topic, home_partition(subject, self._sender.partitions))

    async def _check(self) -> bool | None:
        """Drops the positions if the broker has lost what was sent. None if it cannot tell."""
        if not self._positions:
            return True
        if (began_s := time.monotonic()) < self._unsure_until_s:
            return None
        try:
            async with asyncio.timeout(CHECK_TIMEOUT_S):
                is_there = await self._find_witness()
        except (BrokerError, TimeoutError):
            # New readings must not wait for this check. The witness stays, to be looked for later.
            if self._witness:
                self._unsure_until_s = 2 * time.monotonic() - began_s  # for as long as it took
                return None
            is_there = False
        if not is_there:
            log.warning("the broker no longer has what this feed sent: sending the history again")
            self._positions, self._witness = {}, None
            self._save_soon()
        self._checked_s = time.monotonic()
        return is_there

    async def _find_witness(self) -> bool:
        try:
            counts = await existing_topics(self._settings, ["readings"])
        except SetupError:  # a send could make the broker create it, with the wrong settings
            counts = await ensure_topics(self._settings, ["readings"])
        self._sender.partitions, witness = counts["readings"], self._witness
        if witness and witness.partition >= counts["readings"]:
            return False
        # A file of the first format names no record, so any of its subject's will do.
        _, subject = next(iter(self._positions))
        place = TopicPartition(self._topic, witness.partition) if witness else self._place(subject)
        try:
            async with aclosing(self._records(place, witness.offset if witness else 0)) as records:
                async for record in records:
                    if witness:
                        return witness == _witness_of(record)
                    if record.key == subject.encode():
                        self._witness = _witness_of(record)
                        self._save_soon()
                        return True
        except SetupError:  # with no right to read, it is enough that the offset is there
            return True
        return False

    async def _records(
        self, place: TopicPartition, start: int
    ) -> AsyncGenerator[ConsumerRecord, None]:
        """From `start`, or from the oldest if that is later, to the present end."""
        with broker_errors(self._settings):
            async with open_consumer(self._settings, isolation_level="read_uncommitted") as reader:
                reader.assign([place])
                first = (await reader.beginning_offsets([place]))[place]
                end = (await reader.end_offsets([place]))[place]
                reader.seek(place, max(first, start))
                while await reader.position(place) < end:
                    for record in (await reader.getmany(timeout_ms=1000)).get(place, ()):
                        yield record


@asynccontextmanager
async def open_kafka_sink(
    settings: KafkaSettings, state_file: Path | None = None, feeds: Collection[Feed] = ()
) -> AsyncIterator[KafkaSink]:
    state = load_state(state_file, settings.topic("readings"), feeds)
    async with ReadingSender(settings) as sender:
        sink = KafkaSink(settings, sender, state, state_file)
        try:
            yield sink
        finally:
            sink.flush()


def _witness_of(record: ConsumerRecord) -> Witness:
    return Witness(record.partition, record.offset, _checksum(record.key, record.value))


def _checksum(key: bytes | None, value: bytes | None) -> int:
    return zlib.crc32((key or b"") + (value or b""))
