"""The order in which messages, state and offsets are written, and who may write them."""

import logging
import time
from dataclasses import dataclass

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import CommitFailedError

from vitalmend.agent.worker.pipeline import Step
from vitalmend.agent.worker.stats import Stats

log = logging.getLogger(__name__)

_COMMIT_EVERY_S = 0.2
_WARN_EVERY_S = 600


class RebalancedError(Exception):
    """The group has moved on, so this worker may no longer own its partitions."""


@dataclass
class Owned:
    position: int  # all input before this offset is published and stored
    state_end: int  # where the state log ends, unless another worker has written to it


class Ledger:
    def __init__(
        self, topic: str, producer: AIOKafkaProducer, consumer: AIOKafkaConsumer, stats: Stats
    ) -> None:
        self.owned: dict[int, Owned] = {}
        self._topic = topic
        self._producer = producer
        self._consumer = consumer
        self._stats = stats
        self._committed: dict[TopicPartition, int] = {}
        self._next_commit = self._next_warning = 0.0

    async def adopt(self, restored: dict[int, Owned], steps: list[Step]) -> None:
        """Start to write under new claims, once a commit shows that any later owner's is later."""
        try:
            self.owned |= restored
            await self.commit()
        except RebalancedError:
            self.owned = {p: owned for p, owned in self.owned.items() if p not in restored}
            raise
        for step in steps:
            await self.store_then_publish(step)

    async def publish_then_store(self, step: Step) -> None:
        """For what input caused. After a crash in between, the input is read again."""
        await self.publish(step)
        await self.store(step)

    async def store_then_publish(self, step: Step) -> None:
        """For what timers and settings caused. After a crash in between, a restore repeats it."""
        await self.store(step)
        if step.messages:
            try:
                # Any later owner now finds this state, and so will end what we start.
                await self.commit()
            except RebalancedError:
                self.owned.clear()  # even we must restore, or the messages are never sent
                raise
            await self.publish(step)

    async def publish(self, step: Step) -> None:
        await step.messages.send(self._producer)
        stats = self._stats
        stats.readings += step.readings
        stats.forwarded += step.forwarded
        stats.published.update(step.published)
        stats.rejections.update(step.rejections)
        if step.forwarded and time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _WARN_EVERY_S
            log.warning(
                "readings are being forwarded to their subject's partition: key them by subject, "
                "and give librdkafka producers partitioner=murmur2_random",
                extra={"forwarded": stats.forwarded},
            )

    async def store(self, step: Step) -> None:
        await step.state.send(self._producer)
        for place, (records, size) in step.state.sizes().items():
            self.owned[place.partition].state_end += records
            self._stats.state_bytes += size

    async def commit(self) -> None:
        """The broker takes it only from the group's current generation, so it proves ownership."""
        offsets = self._positions()
        try:
            await self._consumer.commit(offsets)
        except CommitFailedError as error:
            raise RebalancedError from error
        self._committed, self._next_commit = offsets, time.monotonic() + _COMMIT_EVERY_S

    async def commit_if_due(self) -> None:
        if time.monotonic() >= self._next_commit and self._positions() != self._committed:
            await self.commit()

    def _positions(self) -> dict[TopicPartition, int]:
        return {
            TopicPartition(self._topic, partition): owned.position
            for partition, owned in self.owned.items()
        }
