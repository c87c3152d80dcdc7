"""Puts readings on the input topic."""

from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import Self

from aiokafka import TopicPartition

from vitalmend.agent.kafka.clients import broker_errors, open_producer
from vitalmend.agent.kafka.outbox import Outbox, home_partition
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.topics import ensure_topics
from vitalmend.stream.readings import Reading

# A record with this header is an order about the subject in its key, and holds no reading.
CONTROL_HEADER = "vitalmend-control"
FORGET = (CONTROL_HEADER, b"forget")


class ReadingSender:
    """An async context manager. Raises `BrokerError` at the start, and waits out a later outage."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._topic = settings.topic("readings")

    async def __aenter__(self) -> Self:
        self.partitions = (await ensure_topics(self._settings, ["readings"]))["readings"]
        async with AsyncExitStack() as stack:
            stack.enter_context(broker_errors(self._settings))
            self._producer = await stack.enter_async_context(open_producer(self._settings))
            self._open = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._open.aclose()

    async def send(self, readings: Iterable[Reading]) -> dict[TopicPartition, int]:
        """Returns once acknowledged, with the offset after each partition's last reading."""
        return await self.send_packed(self.pack(readings))

    def pack(self, readings: Iterable[Reading]) -> Outbox:
        outbox = Outbox()
        outbox.add_messages(self._topic, self.partitions, readings)
        return outbox

    async def send_packed(self, outbox: Outbox) -> dict[TopicPartition, int]:
        with broker_errors(self._settings):
            return await outbox.send(self._producer)

    async def forget(self, subject: str) -> dict[TopicPartition, int]:
        """Ask the subject's worker to drop it, after the readings that were sent before."""
        partition = home_partition(subject, self.partitions)
        with broker_errors(self._settings):
            receipt = await self._producer.send_and_wait(
                self._topic, b"", subject.encode(), partition, headers=[FORGET]
            )
        return {receipt.topic_partition: receipt.offset + 1}
