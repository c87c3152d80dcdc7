"""One stretch of membership in the consumer group: takeovers, batches of readings, and timers."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from aiokafka import (
    AIOKafkaConsumer,
    AIOKafkaProducer,
    ConsumerRebalanceListener,
    ConsumerRecord,
    TopicPartition,
)
from aiokafka.errors import NoOffsetForPartitionError, OffsetOutOfRangeError

from vitalmend.agent.kafka.clients import SetupError, broker_errors, open_consumer, open_producer
from vitalmend.agent.kafka.outbox import clock_ms
from vitalmend.agent.kafka.sender import FORGET
from vitalmend.agent.kafka.topics import ensure_topics
from vitalmend.agent.worker import takeover
from vitalmend.agent.worker.ledger import Ledger, Owned, RebalancedError
from vitalmend.agent.worker.pipeline import Fetched, Pipeline
from vitalmend.stream.messages import Rejected

if TYPE_CHECKING:
    from vitalmend.agent.worker.service import ReadingsService

log = logging.getLogger(__name__)

MAX_BATCH = 2000
TICK_EVERY_S = 1.0
_POLL_MS = 100
_STREAMS_PER_S = 10_000  # a tick visits every stream, so a large worker ticks less often


@asynccontextmanager
async def open_session(service: "ReadingsService") -> AsyncIterator["Session"]:
    settings = service.settings
    counts = await ensure_topics(settings)
    timeout_ms = int(settings.session_timeout_s * 1000)
    membership = {
        "group_id": settings.group,
        "session_timeout_ms": timeout_ms,
        "heartbeat_interval_ms": timeout_ms // 8,
        "rebalance_timeout_ms": 30_000,
        "request_timeout_ms": 40_000,
        "max_poll_interval_ms": 1_800_000,  # nothing is polled during a restore
    }
    with broker_errors(settings):
        async with (
            open_producer(settings) as producer,
            open_consumer(settings, fetch_max_wait_ms=50) as side,
            open_consumer(settings, **membership) as consumer,
        ):
            session = Session(service, counts, producer, consumer, side)
            consumer.subscribe([settings.topic("readings")], listener=session)
            yield session


class Session(ConsumerRebalanceListener):  # type: ignore[misc]
    """One task does all the work. aiokafka's callbacks only wait for it and tell it the news.

    They cannot restore, because no heartbeat is sent until `on_partitions_assigned` returns.
    """

    def __init__(
        self,
        service: "ReadingsService",
        counts: Mapping[str, int],
        producer: AIOKafkaProducer,
        consumer: AIOKafkaConsumer,
        side: AIOKafkaConsumer,
    ) -> None:
        self._settings, self._subjects = service.settings, service.subjects
        self._engine = service.engine
        self._stats, self._on_thread, self._clock = service.stats, service.on_thread, service.clock
        self._producer, self._consumer = producer, consumer
        self._side = side  # reads state and asks for offsets, which would queue behind a fetch
        self._partitions = counts["readings"]
        self._pipeline = Pipeline(service.engine, service.decoder, self._settings, counts)
        self.ledger = Ledger(self._settings.topic("readings"), producer, consumer, self._stats)
        self.ready = False
        self.ends: dict[int, int] = {}  # of the input, as last seen
        self._assigned: set[int] | None = None  # a new assignment, until it is taken over
        self._rebalances = 0
        self._writing = asyncio.Lock()
        self._next_survey = self._next_tick = 0.0
        self._due_tick: tuple[int, dict[int, int]] | None = None
        self._forwards_surveyed = False

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        await self.drain()

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        self._assigned = {place.partition for place in assigned}

    async def drain(self) -> None:
        """Finish the batch in hand and commit. No more is done until the next assignment."""
        async with self._writing:
            was_ready, self.ready, self._assigned = self.ready, False, None
            self._rebalances += 1
            if was_ready:
                with suppress(RebalancedError):
                    await self.ledger.commit()

    async def run(self) -> None:
        while True:
            try:
                if self._assigned is not None:
                    await self._take_over(self._assigned)
                await self._poll()
            except RebalancedError:
                self.ready = False

    async def _poll(self) -> None:
        rebalances, fetched, lost = self._rebalances, {}, {}
        try:
            fetched = await self._consumer.getmany(timeout_ms=_POLL_MS, max_records=MAX_BATCH)
        except OffsetOutOfRangeError as error:
            lost = error.args[0]
        except NoOffsetForPartitionError:
            pass  # a new group: the takeover chooses where it starts
        async with self._writing:
            if not self.ready or rebalances != self._rebalances:
                return  # the takeover seeks back to whatever was fetched
            for place in lost:
                await self._report_expired(place)
            await self._follow_subjects()
            await self._process(fetched)
            await self._run_timers()
            await self.ledger.commit_if_due()

    async def _process(self, fetched: dict[TopicPartition, list[ConsumerRecord]]) -> None:
        orders = self._cut_at_orders(fetched)
        if fetched:
            step = await self._on_thread(self._pipeline.process, fetched, self._clock())
            await self.ledger.publish(step)
            self._observe_latency(fetched)
            await self.ledger.store(step)
        for partition, owned in self.ledger.owned.items():
            # The consumer's position also steps over the markers of transactions.
            owned.position = await self._consumer.position(self._place("readings", partition))
        for order in orders:
            await self._forget(order)

    def _cut_at_orders(
        self, fetched: dict[TopicPartition, list[ConsumerRecord]]
    ) -> list[ConsumerRecord]:
        orders = []
        for place, records in fetched.items():
            order = next((r for r in records if r.headers and FORGET in r.headers), None)
            if order is not None:
                fetched[place] = [record for record in records if record.offset < order.offset]
                self._consumer.seek(place, order.offset)
                orders.append(order)
        return orders

    async def _forget(self, order: ConsumerRecord) -> None:
        # Once the history is gone, nothing could tell the readings before it for repeats.
        await self.ledger.commit()
        subject = (order.key or b"").decode(errors="replace")
        step = await self._on_thread(self._pipeline.forget, subject, order.offset, order.partition)
        await self.ledger.publish_then_store(step)
        self._move_to(order.partition, order.offset + 1)
        log.info("forgot a subject", extra={"partition": order.partition, "offset": order.offset})

    def _observe_latency(self, fetched: Fetched) -> None:
        now = clock_ms()
        for records in fetched.values():
            for start in range(0, len(records), 64):  # each run counts as its oldest record
                age_ms = now - (records[start].timestamp or now)
                self._stats.latency.observe(age_ms / 1000, min(64, len(records) - start))

    async def _run_timers(self) -> None:
        """Tick for a moment once all that had arrived by then is processed: lag is no silence."""
        owned = self.ledger.owned
        if time.monotonic() >= self._next_survey:
            self._next_survey, now = time.monotonic() + TICK_EVERY_S, self._clock()
            self.ends = await self._offsets("readings", set(owned), end=True)
            if self._due_tick is None and time.monotonic() >= self._next_tick:
                self._due_tick, self._forwards_surveyed = (now, self.ends), False
        if self._due_tick is not None:
            now, ends = self._due_tick
            if all(owned[partition].position >= end for partition, end in ends.items()):
                if self._stats.forwarded and not self._forwards_surveyed:
                    # What had arrived may since have been forwarded, to behind those ends.
                    ends = await self._offsets("readings", set(owned), end=True)
                    self._due_tick, self._forwards_surveyed = (now, ends), True
                    return
                endings, rest, finished = await self._on_thread(self._pipeline.tick, now)
                if finished:
                    self._due_tick = None
                await self.ledger.publish(endings)  # a dropped stream leaves no state to repeat
                await self.ledger.store_then_publish(rest)
                self._next_tick = time.monotonic() + self._engine.stream_count / _STREAMS_PER_S

    async def _follow_subjects(self) -> None:
        if changes := self._subjects.take_changes():
            step = await self._on_thread(self._pipeline.configure, changes)
            await self.ledger.store_then_publish(step)
        if refused := self._subjects.take_rejected(self.ledger.owned, self._partitions):
            await self.ledger.publish(await self._on_thread(self._pipeline.reject, refused))

    async def _report_expired(self, place: TopicPartition) -> None:
        position = self.ledger.owned[place.partition].position
        first = (await self._offsets("readings", {place.partition}, end=False))[place.partition]
        if first <= position:
            raise takeover.renumbered(self._settings, place.partition)
        detail = f"the broker dropped offsets {position} to {first - 1} before they were read"
        origin = f"{place.topic}/{place.partition}"
        log.error("input was lost: %s", detail, extra={"origin": origin})
        lost = Rejected(reason="input_expired", detail=detail, origin=origin, offset=position)
        await self.ledger.publish(await self._on_thread(self._pipeline.reject, [lost]))
        self._stats.expired += first - position
        self._move_to(place.partition, first)

    async def _take_over(self, assigned: set[int]) -> None:
        rebalances, started = self._rebalances, time.monotonic()
        self._assigned = self._due_tick = None

        def check() -> None:
            if rebalances != self._rebalances:
                raise RebalancedError

        self._check_partition_count()
        # Every owner writes a claim, so memory is still good where the log ends as we left it.
        owned = self.ledger.owned
        state_ends = await self._offsets("state", assigned & owned.keys(), end=True)
        kept = {p: owned[p] for p, end in state_ends.items() if owned[p].state_end == end}
        self.ledger.owned = dict(kept)
        await self._on_thread(self._pipeline.keep_only, kept)
        if not kept:  # with no streams there is nothing to publish; otherwise it waits its turn
            await self._on_thread(self._pipeline.configure, self._subjects.take_changes())
        restored, steps = {}, []
        # One at a time: holding every partition's records would nearly double the memory for good.
        for partition in sorted(assigned - kept.keys()):
            place = self._place("state", partition)
            claim = await takeover.claim_and_read(self._producer, self._side, place, check)
            step, held = await self._on_thread(
                self._pipeline.restore, partition, claim.epoch, claim.reader
            )
            restored[partition] = Owned(await self._start_of(partition, held), claim.state_end)
            steps.append(step)
        async with self._writing:
            check()
            await self.ledger.adopt(restored, steps)
            for partition, its in self.ledger.owned.items():
                self._move_to(partition, its.position)
            self._consumer.resume(*self._consumer.assignment())
            self.ready, self._next_survey = True, 0.0
        seconds = round(time.monotonic() - started, 2)
        fields = {"partitions": sorted(assigned), "restored": sorted(restored), "seconds": seconds}
        log.info("ready", extra=fields)

    def _check_partition_count(self) -> None:
        topic = self._settings.topic("readings")
        count = len(self._consumer.partitions_for_topic(topic) or ())
        if count not in (0, self._partitions):
            raise SetupError(
                f"{topic} went from {self._partitions} partitions to {count}, which parts subjects "
                "from their histories: move to new topics with --topic-prefix"
            )

    async def _start_of(self, partition: int, held: int) -> int:
        first, end = [
            (await self._offsets("readings", {partition}, end=end))[partition]
            for end in (False, True)
        ]
        committed = await self._consumer.committed(self._place("readings", partition))
        return takeover.starting_offset(
            self._settings, partition, held=held, committed=committed, span=range(first, end)
        )

    async def _offsets(self, name: str, partitions: set[int], *, end: bool) -> dict[int, int]:
        find = self._side.end_offsets if end else self._side.beginning_offsets
        offsets = await find([self._place(name, partition) for partition in partitions])
        return {place.partition: offset for place, offset in offsets.items()}

    def _move_to(self, partition: int, offset: int) -> None:
        self.ledger.owned[partition].position = offset
        self._consumer.seek(self._place("readings", partition), offset)

    def _place(self, name: str, partition: int) -> TopicPartition:
        return TopicPartition(self._settings.topic(name), partition)
