"""The host's sink: the order in which messages, state and offsets are written."""

import asyncio
import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import CommitFailedError, MessageSizeTooLargeError

from vitalmend.agent.host.host import Host
from vitalmend.agent.host.steps import Step
from vitalmend.agent.kafka.clients import BrokerError
from vitalmend.agent.kafka.outbox import Outbox, Record
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.state_log import Checkpoint
from vitalmend.agent.worker.packing import Packer, Writes
from vitalmend.agent.worker.partition import Partition, RebalancedError

log = logging.getLogger(__name__)

# Kafka compacts only closed segments, and closes one only at a write. So a quiet log needs writes.
KEEP_ROLLING_EVERY_S = 3600.0
_CHECKPOINT_EVERY_S = 60.0
_COMMIT_EVERY_S = 0.2
_WRITE_PATIENCE_S = 1.0
_OVERSIZED_PATIENCE_S = 20.0  # Event Hubs hangs up on such a request, and gives no reason
_WARN_EVERY_S = 600


class Ledger:
    def __init__(
        self,
        host: Host,
        settings: KafkaSettings,
        counts: Mapping[str, int],
        producer: AIOKafkaProducer,
        consumer: AIOKafkaConsumer,
    ) -> None:
        self.owned: dict[int, Partition] = {}
        self.packer = Packer(host.engine, settings, counts, self.owned)
        self._host, self._settings = host, settings
        self._producer, self._consumer = producer, consumer
        self._committing = asyncio.Lock()
        self._last_proof = self._next_warning = 0.0

    async def write(self, step: Step) -> None:
        """A partition whose writes are slow is left to finish them, and its input waits."""
        waited_for = []
        for number, writes in (await self._host.on_thread(self.packer.pack, step)).items():
            partition = self.owned[number]
            if partition.settled:
                waited_for.append(partition)
            self._queue(partition, writes)
        await wait_for_writes(waited_for, _WRITE_PATIENCE_S)
        if step.strays and time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _WARN_EVERY_S
            log.warning(
                "readings are being forwarded to their subject's partition: key them by subject, "
                "and give librdkafka producers partitioner=murmur2_random",
                extra={"forwarded": self._host.stats.forwarded + len(step.strays)},
            )

    def queue_state(self, partition: Partition, records: list[Record]) -> None:
        writes = Writes()
        writes.state.add(TopicPartition(self._settings.topic("state"), partition.number), records)
        self._queue(partition, writes)

    def _queue(self, partition: Partition, writes: Writes) -> None:
        async def write() -> None:
            await self.publish(writes.before)
            await self.store(partition, writes.state)
            if writes.after:
                # Any later owner now finds this state, and so will end what we start.
                await self.commit()
                await self.publish(writes.after)

        partition.queue(write)

    async def publish(self, messages: Outbox) -> None:
        await messages.send(self._producer)

    async def store(self, partition: Partition, state: Outbox) -> None:
        try:
            async with asyncio.timeout(_OVERSIZED_PATIENCE_S if state.oversized else None):
                await state.send(self._producer)
        except (TimeoutError, MessageSizeTooLargeError) as error:
            if not state.oversized:
                raise
            # After a takeover the subject moves to a new epoch, which can be done in small steps.
            raise BrokerError("Kafka did not take a large change to one subject's state") from error
        for records, size in state.sizes().values():
            partition.state_end += records
            self._host.stats.state_bytes += size

    def advance(self, *, leaving: bool = False) -> None:
        """Move each position up to what is written. Call it between the host's calls."""
        now = time.monotonic()
        for partition in self.owned.values():
            if not partition.settled:
                continue
            waiting = self._host.backlog.first_offset(partition.origin)
            partition.position = partition.read_to if waiting is None else waiting
            age_s = now - partition.checkpointed_at
            is_first = partition.checkpoint.witness is None and partition.last_read is not None
            if leaving or is_first or age_s >= min(_CHECKPOINT_EVERY_S, KEEP_ROLLING_EVERY_S):
                self._checkpoint(partition, even_unchanged=age_s >= KEEP_ROLLING_EVERY_S)

    def _checkpoint(self, partition: Partition, even_unchanged: bool) -> None:
        last = partition.last_read
        witness = (last.offset, last.timestamp) if last else partition.checkpoint.witness
        checkpoint = Checkpoint(
            self._settings.group, partition.position, witness, partition.checked_from
        )
        if even_unchanged or checkpoint != partition.checkpoint:
            partition.checkpoint, partition.checkpointed_at = checkpoint, time.monotonic()
            self.queue_state(partition, [checkpoint.record()])

    async def commit(self) -> None:
        """The broker takes it only from the group's current generation, so it proves ownership."""
        asked = time.monotonic()
        async with self._committing:
            # Another partition's commit may have done for this one too.
            if self._last_proof > asked or not self.owned:
                return
            started = time.monotonic()
            positions = {partition: partition.position for partition in self.owned.values()}
            try:
                await self._consumer.commit({p.place: offset for p, offset in positions.items()})
            except CommitFailedError as error:
                raise RebalancedError from error
            self._last_proof = started
            for partition, offset in positions.items():
                partition.committed = offset

    async def keep_committing(self) -> None:
        while True:
            await asyncio.sleep(_COMMIT_EVERY_S)
            if any(partition.committed != partition.position for partition in self.owned.values()):
                with suppress(RebalancedError):  # aiokafka joins the group again
                    await self.commit()


async def wait_for_writes(partitions: Iterable[Partition], patience_s: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(patience_s):
            for partition in list(partitions):
                await partition.written.wait()
