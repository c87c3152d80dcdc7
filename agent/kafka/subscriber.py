"""Reads whole topics with no consumer group, so that each reader sees every record."""

import logging
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from vitalmend.agent.kafka.clients import broker_errors, open_consumer
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.topics import existing_topics

log = logging.getLogger(__name__)


class Subscriber:
    def __init__(self, consumer: AIOKafkaConsumer, positions: dict[TopicPartition, int]) -> None:
        self._consumer = consumer
        self.positions = positions  # the next offset of each partition
        self.missed = 0  # records that the broker dropped before they were read

    async def poll(self, timeout_ms: int = 1000) -> list[ConsumerRecord]:
        """The next records, in order within each partition. An outage gives none."""
        try:
            fetched = await self._consumer.getmany(timeout_ms=timeout_ms, max_records=5000)
        except OffsetOutOfRangeError as error:
            await self._skip_dropped(error.args[0])
            return []
        for place in self.positions:
            self.positions[place] = await self._consumer.position(place)
        return [record for records in fetched.values() for record in records]

    async def backlog(self) -> AsyncIterator[list[ConsumerRecord]]:
        """The records from here to where the topics end now, and perhaps a few more."""
        ends = await self.ends()
        while not self.reached(ends):
            yield await self.poll()

    async def ends(self) -> dict[TopicPartition, int]:
        return dict(await self._consumer.end_offsets(list(self.positions)))

    def reached(self, ends: dict[TopicPartition, int]) -> bool:
        return all(self.positions[place] >= end for place, end in ends.items())

    async def _skip_dropped(self, wanted: dict[TopicPartition, int]) -> None:
        for place, first in (await self._consumer.beginning_offsets(list(wanted))).items():
            missed = max(0, first - wanted[place])
            self.missed += missed
            log.warning(
                "the broker no longer has the next record: going on from its oldest",
                extra={"topic": place.topic, "partition": place.partition, "missed": missed},
            )
            self._consumer.seek(place, first)
            self.positions[place] = first


@asynccontextmanager
async def subscribe(
    settings: KafkaSettings,
    names: Collection[str],
    *,
    from_start: bool = True,
    partitions: Collection[int] | None = None,
) -> AsyncIterator[Subscriber]:
    """Follow the topics `names` ("traces", "alerts" ...), from their start or from their end."""
    counts = await existing_topics(settings, names)
    places = [
        TopicPartition(settings.topic(name), partition)
        for name in names
        for partition in partitions or range(counts[name])
    ]
    with broker_errors(settings):
        async with open_consumer(settings) as consumer:
            consumer.assign(places)
            find = consumer.beginning_offsets if from_start else consumer.end_offsets
            positions = await find(places)
            for place, offset in positions.items():
                consumer.seek(place, offset)
            yield Subscriber(consumer, positions)
