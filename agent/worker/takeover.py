"""Taking a partition over: claim it, read its state, and find where its input goes on."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from operator import attrgetter

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaTimeoutError, OffsetOutOfRangeError

from vitalmend.agent.host import steps
from vitalmend.agent.kafka.clients import SetupError
from vitalmend.agent.kafka.outbox import Outbox, Record, home_partition
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.state_log import CLAIM, Checkpoint, Parts, StateReader
from vitalmend.agent.worker.partition import Partition
from vitalmend.agent.worker.survey import Survey
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.live.snapshot import NewerFormatError

log = logging.getLogger(__name__)

_FETCH_PATIENCE_S = 10.0  # after this, another partition takes its turn
_key_and_value = attrgetter("key", "value")


@dataclass
class Claim:
    """What Kafka holds of one partition."""

    number: int
    epoch: int
    reader: StateReader
    checkpoint: Checkpoint
    state: range  # the offsets of the state log that were read
    readings: range  # the offsets that the input topic has
    committed: int | None = None
    same_input: bool = False  # the input topic is still the one that the checkpoint speaks of


@dataclass
class Restored:
    partition: Partition
    step: steps.Step
    tidying: list[Record]
    state_start: int
    streams: set[tuple[str, str]]  # if some may be lost, each other one's subject and signal


class Takeover:
    def __init__(
        self,
        settings: KafkaSettings,
        partition_count: int,
        producer: AIOKafkaProducer,
        member: AIOKafkaConsumer,
        reader: AIOKafkaConsumer,
        survey: Survey,
    ) -> None:
        self._settings, self._partition_count = settings, partition_count
        self._producer, self._member, self._reader, self._survey = producer, member, reader, survey
        # Holding every partition's records at once would nearly double the memory for good.
        self._turn = asyncio.Lock()
        self._waiting_since: dict[int, float] = {}

    def waiting_s(self, number: int) -> float:
        """For how long a takeover has been waiting for Kafka."""
        now = time.monotonic()
        return now - self._waiting_since.get(number, now)

    @contextmanager
    def _waiting(self, number: int) -> Iterator[None]:
        self._waiting_since[number] = time.monotonic()
        try:
            yield
        finally:
            del self._waiting_since[number]

    @asynccontextmanager
    async def claim(self, number: int) -> AsyncIterator[Claim]:
        """It waits for as long as the partition lacks a leader, and holds up no other."""
        place, outbox = self._place("state", number), Outbox()
        outbox.add(place, [CLAIM])
        with self._waiting(number):
            epoch = (await outbox.send(self._producer))[place] - 1
        while True:
            with self._waiting(number):
                await self._survey.offset("readings", number, end=True)
                state_start = await self._survey.offset("state", number, end=False)
            async with self._turn:
                claim = None
                with suppress(TimeoutError, KafkaTimeoutError, OffsetOutOfRangeError):
                    claim = await self._read(number, epoch, state_start)
                if claim is not None:
                    yield claim
                    return

    async def _read(self, number: int, epoch: int, state_start: int) -> Claim:
        place, reader, end = self._place("state", number), StateReader(), state_start
        async with self._reading(place, state_start):
            # Past the claim, because compaction may have let a later record replace an earlier.
            while end <= epoch or end < self._reader.highwater(place):
                records = await self._next_records(place)
                reader.read(map(_key_and_value, records))
                end = records[-1].offset + 1
        async with asyncio.timeout(_FETCH_PATIENCE_S):
            committed = await self._member.committed(self._place("readings", number))
            first = await self._survey.offset("readings", number, end=False)
            readings = range(first, await self._survey.offset("readings", number, end=True))
        checkpoint, state = reader.checkpoint, range(state_start, end)
        claim = Claim(number, epoch, reader, checkpoint, state, readings, committed)
        if committed is None and checkpoint.witness and checkpoint.group == self._settings.group:
            claim.same_input = await self._still_has(claim, *checkpoint.witness)
        return claim

    async def _still_has(self, claim: Claim, offset: int, timestamp: int) -> bool:
        if offset not in claim.readings:
            return offset < claim.readings.start  # it has expired
        place = self._place("readings", claim.number)
        async with self._reading(place, offset):
            record, *_ = await self._next_records(place)
        return bool((record.offset, record.timestamp) == (offset, timestamp))

    @asynccontextmanager
    async def _reading(self, place: TopicPartition, offset: int) -> AsyncIterator[None]:
        self._reader.assign([place])
        self._reader.seek(place, offset)
        try:
            yield
        finally:
            self._reader.unsubscribe()

    async def _next_records(self, place: TopicPartition) -> list[ConsumerRecord]:
        async with asyncio.timeout(_FETCH_PATIENCE_S):
            # With no `max_records`, whole record batches come, so a subject's write is never split.
            while not (fetched := await self._reader.getmany(place, timeout_ms=1000)):
                pass
        return list(fetched[place])

    def restore(self, engine: Engine, claim: Claim) -> Restored:
        """Load the subjects. It runs on the engine's thread."""
        checkpoint, state_start = claim.checkpoint, claim.state.start
        subjects, writer, tidying = claim.reader.finish(claim.epoch)
        names = list(subjects)
        try:
            step = steps.restore(engine, self._hand_over(subjects, claim.number))
        except NewerFormatError as error:
            raise SetupError(f"cannot read {self._settings.topic('state')}: {error}") from None
        start = self._starting_offset(claim, max(map(engine.applied_offset, names), default=-1))
        place = self._place("readings", claim.number)
        partition = Partition(place, start, writer, claim.state.stop, checkpoint)
        unchecked = checkpoint.checked_from != state_start
        if unchecked and state_start > 0:  # compaction leaves a log's start where it is
            log.warning(
                "the state log was cut short: older history may be missing",
                extra={"partition": claim.number, "first_offset": state_start},
            )
        lost = start > 0 and (unchecked or any(name not in engine.streams for name in names))
        streams = {(n, signal) for n in names if lost for signal in engine.streams.get(n, ())}
        partition.may_have_orphans = lost
        if not lost:
            partition.checked_from = state_start
        return Restored(partition, step, tidying, state_start, streams)

    def _hand_over(self, subjects: dict[str, Parts], number: int) -> Iterator[tuple[str, Parts]]:
        while subjects:
            subject, parts = subjects.popitem()
            if home_partition(subject, self._partition_count) != number:
                raise SetupError(
                    f"{self._settings.topic('state')} was written with another number of "
                    f"partitions than today's {self._partition_count}: move to new topics with "
                    "--topic-prefix"
                )
            yield subject, parts

    def _starting_offset(self, claim: Claim, held: int) -> int:
        """Where to read from, given the newest offset that the state holds.

        The engine skips offsets that it holds, so a topic that is numbered anew must be refused.
        """
        settings, span = self._settings, claim.readings
        readings, state = settings.topic("readings"), settings.topic("state")
        if held >= span.stop or (claim.committed or 0) > span.stop:
            raise renumbered(settings, claim.number)
        if claim.committed is not None:
            return claim.committed
        if claim.same_input:  # Kafka drops the offsets of a group that is empty for seven days
            return claim.checkpoint.position
        if held >= span.start:  # deleting a topic also deletes the offsets committed for it
            raise SetupError(
                f"{state} holds histories, but the group {settings.group} has no offset for "
                f"{readings}/{claim.number}. If {readings} was recreated, delete {state} too. If "
                "not, check --group, or reset the group's offsets to the earliest"
            )
        if held < 0 < span.start:
            log.warning(
                "starting at the oldest reading that the broker still has",
                extra={"partition": claim.number, "first_offset": span.start},
            )
        return held + 1 if held >= 0 else span.start

    def _place(self, name: str, number: int) -> TopicPartition:
        return TopicPartition(self._settings.topic(name), number)


def renumbered(settings: KafkaSettings, partition: int) -> SetupError:
    return SetupError(
        f"{settings.topic('readings')}/{partition} ends before offsets that were already "
        "processed, so it was recreated or cut back, and new readings would be taken for repeats. "
        f"Delete {settings.topic('state')} and the group's offsets, or use a new --topic-prefix"
    )
