"""Packs records into Kafka's record batches, and sends them with one await per batch."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import pairwise, zip_longest
from typing import Any

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaTimeoutError
from aiokafka.partitioner import murmur2
from aiokafka.producer.message_accumulator import BatchBuilder

from vitalmend.agent.host.clock import clock_ms
from vitalmend.agent.kafka.tuning import REQUEST_BYTES
from vitalmend.stream.messages import Message
from vitalmend.stream.readings import Fault, Reading
from vitalmend.stream.subjects import SubjectSettings

Record = tuple[bytes | None, bytes | None]  # key and value
Keyed = Message | Reading | Fault | SubjectSettings

BATCH_BYTES = 256 * 1024  # a batch closes at this size, well inside a broker's default of 1 MiB
_MOST_HASHES = 1 << 19
_NO_LIMIT = 2**31 - 1
_PLAIN, _GZIP = 0, 1
_RECORD_OVERHEAD = 20

_encode = msgspec.json.Encoder().encode


class _Hashes(dict[str, int]):
    """Several look-ups per reading make this worth having over `lru_cache`, which is slower."""

    def __missing__(self, subject: str) -> int:
        if len(self) >= _MOST_HASHES:
            self.clear()
        hashed: int = murmur2(subject.encode()) & 0x7FFFFFFF
        self[subject] = hashed
        return hashed


KEY_HASHES = _Hashes()


def home_partition(subject: str, partitions: int) -> int:
    """Where Kafka's Java producer puts a record with this subject as its key."""
    return KEY_HASHES[subject] % partitions


class Outbox:
    """Records waiting to be sent. It may be filled on any thread."""

    def __init__(self) -> None:
        self._batches: dict[TopicPartition, list[BatchBuilder]] = {}
        self.oversized = False  # a batch may be too large for a request, even compressed

    def __bool__(self) -> bool:
        return bool(self._batches)

    def add_messages(
        self,
        topic: str,
        partitions: int,
        messages: Iterable[Keyed],
        encode: Callable[[Any], bytes] = _encode,
    ) -> None:
        """Add messages as JSON, each keyed by its subject and on that subject's partition."""
        records: dict[int, list[Record]] = defaultdict(list)
        for message in messages:
            subject = message.subject or ""
            record = subject.encode() or None, encode(message)
            records[KEY_HASHES[subject] % partitions].append(record)
        for partition, its_records in records.items():
            self.add(TopicPartition(topic, partition), its_records)

    def add(self, place: TopicPartition, records: Sequence[Record]) -> None:
        """Add records in order."""
        now, size = clock_ms(), BATCH_BYTES
        for key, value in records:
            if size >= BATCH_BYTES:
                append, size = self._open_batch(place, _PLAIN).append, 0
            size += append(timestamp=now, key=key, value=value).size

    def add_groups(
        self, place: TopicPartition, records: Sequence[Record], starts: Sequence[int]
    ) -> None:
        """Add records in order. Each of `starts` begins a group, which one batch holds whole."""
        now, room = clock_ms(), -1
        for start, stop in pairwise([*starts, len(records)]):
            group, size = records[start:stop], 0
            for key, value in group:
                size += len(key or b"") + len(value or b"") + _RECORD_OVERHEAD
            if size > room and group:
                append = self._open_batch(place, _GZIP if size > REQUEST_BYTES else _PLAIN).append
                room = BATCH_BYTES
                self.oversized |= size > REQUEST_BYTES
            room -= size
            for key, value in group:
                append(timestamp=now, key=key, value=value)

    def _open_batch(self, place: TopicPartition, codec: int) -> BatchBuilder:
        batch = BatchBuilder(_NO_LIMIT, codec)
        self._batches.setdefault(place, []).append(batch)
        return batch

    def sizes(self) -> dict[TopicPartition, tuple[int, int]]:
        """The records and the bytes that wait for each partition."""
        return {
            place: (sum(b.record_count() for b in batches), sum(b.size() for b in batches))
            for place, batches in self._batches.items()
        }

    async def send(self, producer: AIOKafkaProducer) -> dict[TopicPartition, int]:
        """Returns, once all is acknowledged, the offset after each partition's last record."""
        ends = {}
        # In rounds, so that no batch follows one that Kafka has refused.
        for batches in zip_longest(*self._batches.values()):
            sending = [pair for pair in zip(self._batches, batches, strict=True) if pair[1]]
            receipts = [await _enqueue(producer, place, batch) for place, batch in sending]
            for (place, batch), receipt in zip(
                sending, await asyncio.gather(*receipts), strict=True
            ):
                ends[place] = receipt.offset + batch.record_count()
        return ends


async def _enqueue(producer: AIOKafkaProducer, place: TopicPartition, batch: BatchBuilder) -> Any:
    while True:
        with suppress(KafkaTimeoutError):  # behind another sender's batch, which waits for a leader
            return await producer.send_batch(batch, place.topic, partition=place.partition)
