"""How far the workers' consumer group has got through the readings."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, TopicPartition

from vitalmend.agent.kafka.clients import broker_errors, open_consumer
from vitalmend.agent.kafka.settings import KafkaSettings

POLL_S = 0.05


class Progress:
    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer

    async def committed(self, place: TopicPartition) -> int:
        """The offset before which all is published and stored."""
        return await self._consumer.committed(place) or 0

    async def unread(self, place: TopicPartition) -> int:
        first = (await self._consumer.beginning_offsets([place]))[place]
        end: int = (await self._consumer.end_offsets([place]))[place]
        return end - max(int(first), await self.committed(place))

    async def ends(self, topic: str, partitions: int) -> dict[TopicPartition, int]:
        places = [TopicPartition(topic, partition) for partition in range(partitions)]
        return dict(await self._consumer.end_offsets(places))

    async def reach(self, offsets: Mapping[TopicPartition, int]) -> None:
        for place, offset in offsets.items():
            while await self.committed(place) < offset:  # noqa: ASYNC110 (Kafka has no such event)
                await asyncio.sleep(POLL_S)


@asynccontextmanager
async def watch_progress(settings: KafkaSettings) -> AsyncIterator[Progress]:
    with broker_errors(settings):
        # It subscribes to nothing, so it never joins the group.
        async with open_consumer(settings, group_id=settings.group) as consumer:
            yield Progress(consumer)
