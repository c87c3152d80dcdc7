"""Puts readings on the input topic."""

from collections.abc import Iterable
from typing import Self

from aiokafka import TopicPartition

from vitalmend.agent.kafka.outbox import Outbox, home_partition
from vitalmend.agent.kafka.producer import Producer
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.topics import ensure_topics
from vitalmend.stream.inputs.payloads.plain import encoded
from vitalmend.stream.readings import Fault, Reading

# A record with this header is an order about the subject in its key, and holds no reading.
CONTROL_HEADER = "vitalmend-control"
FORGET = (CONTROL_HEADER, b"forget")


class ReadingSender:
    """An async context manager. A long outage raises `BrokerError`, and it can be used again."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._topic = settings.topic("readings")
        self._producer = Producer(settings)

    async def __aenter__(self) -> Self:
        self.partitions = (await ensure_topics(self._settings, ["readings"]))["readings"]
        await self._producer.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._producer.__aexit__()

    async def send(self, readings: Iterable[Reading | Fault]) -> dict[TopicPartition, int]:
        """Returns once acknowledged, with the offset after each partition's last reading."""
        return await self.send_packed(self.pack(readings))

    def pack(self, readings: Iterable[Reading | Fault]) -> Outbox:
        outbox = Outbox()
        outbox.add_messages(self._topic, self.partitions, readings, encoded)
        return outbox

    async def send_packed(self, outbox: Outbox) -> dict[TopicPartition, int]:
        return await self._producer.send(outbox)

    async def forget(self, subject: str) -> dict[TopicPartition, int]:
        """Ask the subject's worker to drop it, after the readings that were sent before."""
        partition = home_partition(subject, self.partitions)
        async with self._producer.client() as client:
            receipt = await client.send_and_wait(
                self._topic, b"", subject.encode(), partition, headers=[FORGET]
            )
        return {receipt.topic_partition: receipt.offset + 1}
