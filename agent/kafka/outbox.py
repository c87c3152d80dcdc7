"""Packs records into Kafka's record batches, and sends them with one await per batch."""

import asyncio
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from time import time_ns

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.partitioner import murmur2
from aiokafka.producer.message_accumulator import BatchBuilder

from vitalmend.stream.messages import Message
from vitalmend.stream.readings import Reading
from vitalmend.stream.subjects import SubjectSettings

Record = tuple[bytes | None, bytes | None]  # key and value
Keyed = Message | Reading | SubjectSettings

BATCH_BYTES = 256 * 1024  # a batch closes at this size, well inside a broker's default of 1 MiB
_MOST_HASHES = 1 << 19
_NO_LIMIT = 2**31 - 1

_encode = msgspec.json.Encoder().encode


def clock_ms() -> int:
    return time_ns() // 1_000_000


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

    def __bool__(self) -> bool:
        return bool(self._batches)

    def add_messages(self, topic: str, partitions: int, messages: Iterable[Keyed]) -> None:
        """Add messages as JSON, each keyed by its subject and on that subject's partition."""
        records: list[list[Record]] = [[] for _ in range(partitions)]
        for message in messages:
            subject = message.subject or ""
            record = subject.encode() or None, _encode(message)
            records[KEY_HASHES[subject] % partitions].append(record)
        for partition, its_records in enumerate(records):
            self.add(TopicPartition(topic, partition), its_records)

    def add(
        self, place: TopicPartition, records: Sequence[Record], breaks: Iterable[int] | None = None
    ) -> None:
        """Add records in order. With `breaks`, a batch may end only before those indices."""
        if not records:
            return
        allowed = range(len(records)) if breaks is None else frozenset(breaks)
        batches = self._batches.setdefault(place, [])
        now, size = clock_ms(), BATCH_BYTES
        for index, (key, value) in enumerate(records):
            if size >= BATCH_BYTES and (index == 0 or index in allowed):
                batches.append(BatchBuilder(_NO_LIMIT, 0))
                append, size = batches[-1].append, 0
            size += append(timestamp=now, key=key, value=value).size

    def sizes(self) -> dict[TopicPartition, tuple[int, int]]:
        """The records and the bytes that wait for each partition."""
        return {
            place: (sum(b.record_count() for b in batches), sum(b.size() for b in batches))
            for place, batches in self._batches.items()
        }

    async def send(self, producer: AIOKafkaProducer) -> dict[TopicPartition, int]:
        """Returns, once all is acknowledged, the offset after each partition's last record."""
        ends = {}
        # In rounds, so that no batch waits in the producer's queue, where it could time out.
        for batches in zip_longest(*self._batches.values()):
            sending = [pair for pair in zip(self._batches, batches, strict=True) if pair[1]]
            receipts = [
                await producer.send_batch(batch, place.topic, partition=place.partition)
                for place, batch in sending
            ]
            for (place, batch), receipt in zip(
                sending, await asyncio.gather(*receipts), strict=True
            ):
                ends[place] = receipt.offset + batch.record_count()
        return ends
