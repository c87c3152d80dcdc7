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
from aiokafka.errors import OffsetOutOfRangeError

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
READ_TIMEOUT_S = 30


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
        self._checked_s = -CHECK_HOLDS_S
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
            if not await self._check():
                return
            rows = self._positions.get((position.feed, position.subject), {}) | dict(position.rows)
            self._positions[position.feed, position.subject] = {k: v for k, v in rows.items() if v}
            for place, end in ends.items():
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

    async def _check(self) -> bool:
        """Drops the positions unless the broker still has what was sent."""
        is_there = not self._positions or await self._find_witness()
        if not is_there:
            log.warning("the broker no longer has what this feed sent: sending the history again")
            self._positions, self._witness = {}, None
            self._save_soon()
        self._checked_s = time.monotonic()
        return is_there

    async def _find_witness(self) -> bool:
        try:
            partitions = (await existing_topics(self._settings, ["readings"]))["readings"]
        except SetupError:  # a send could make the broker create it, with the wrong settings
            partitions = (await ensure_topics(self._settings, ["readings"]))["readings"]
        self._sender.partitions = partitions
        if witness := self._witness:
            if witness.partition >= partitions:
                return False
            place = TopicPartition(self._topic, witness.partition)
            async with aclosing(self._records(place, witness.offset)) as records:
                record = await anext(records, None)
            return record is not None and witness == _witness_of(record)
        # A file of the first format names no record, so any of its subject's will do.
        _, subject = next(iter(self._positions))
        async with aclosing(self._records(self._place(subject), None)) as records:
            async for record in records:
                if record.key == subject.encode():
                    self._witness = _witness_of(record)
                    self._save_soon()
                    return True
        return False

    async def _records(
        self, place: TopicPartition, start: int | None
    ) -> AsyncGenerator[ConsumerRecord, None]:
        """From `start`, or from the oldest, to the present end."""
        with broker_errors(self._settings):
            async with open_consumer(self._settings, isolation_level="read_uncommitted") as reader:
                reader.assign([place])
                first = (await reader.beginning_offsets([place]))[place]
                end = (await reader.end_offsets([place]))[place]
                reader.seek(place, max(first, start or 0))
                while (before := await reader.position(place)) < end:
                    try:
                        fetched = await reader.getmany(timeout_ms=READ_TIMEOUT_S * 1000)
                    except OffsetOutOfRangeError:
                        return
                    if await reader.position(place) == before:
                        raise BrokerError(f"Kafka at {self._settings.broker} does not answer")
                    for record in fetched.get(place, ()):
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
