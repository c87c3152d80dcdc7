"""One stretch of membership in the consumer group: the host's source while it lasts."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, closing, suppress

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRebalanceListener, TopicPartition

from vitalmend.agent.host import steps
from vitalmend.agent.host.host import Host
from vitalmend.agent.kafka.clients import (
    BrokerError,
    SetupError,
    broker_errors,
    open_consumer,
    open_producer,
)
from vitalmend.agent.kafka.outbox import home_partition
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.topics import ensure_topics
from vitalmend.agent.kafka.tuning import commit_only_as_member
from vitalmend.agent.worker.follow import RETRY_S
from vitalmend.agent.worker.intake import Intake
from vitalmend.agent.worker.ledger import Ledger, wait_for_writes
from vitalmend.agent.worker.orphans import endings_of_orphans
from vitalmend.agent.worker.partition import Partition, RebalancedError
from vitalmend.agent.worker.subjects import SubjectInbox, keep_settings_rolling
from vitalmend.agent.worker.survey import Survey
from vitalmend.agent.worker.takeover import Restored, Takeover
from vitalmend.agent.worker.tasks import Tasks
from vitalmend.agent.worker.ticker import Ticker
from vitalmend.stream.messages import Output

log = logging.getLogger(__name__)

STARTING = "the worker is starting, and restoring its subjects"
UNREACHABLE = "the worker cannot reach Kafka"
REBALANCING = "the workers are sharing out the subjects again (a rebalance)"
PARTLY_UNREACHABLE = "part of Kafka is down, and with it some of the worker's partitions"

TROUBLE_AFTER_S = 5.0
GIVE_UP_AFTER_S = 30.0  # longer than Kafka takes to replace a leader
DRAIN_PATIENCE_S = 8.0


@asynccontextmanager
async def open_session(
    host: Host, settings: KafkaSettings, subjects: SubjectInbox
) -> AsyncIterator["Session"]:
    counts = await ensure_topics(settings)
    timeout_ms = int(settings.session_timeout_s * 1000)
    membership = {
        "group_id": settings.group,
        "session_timeout_ms": timeout_ms,
        "heartbeat_interval_ms": timeout_ms // 8,
        "rebalance_timeout_ms": 30_000,
        "request_timeout_ms": 40_000,
        "max_poll_interval_ms": 1_800_000,  # nothing is polled while the backlog is full
    }
    with broker_errors(settings):
        async with (
            open_producer(settings) as producer,
            # Apart, since a request would queue behind a fetch.
            open_consumer(settings, request_timeout_ms=8000) as surveyor,
            open_consumer(settings, fetch_max_wait_ms=50) as reader,
            open_consumer(settings, **membership) as member,
        ):
            commit_only_as_member(member)
            survey = Survey(host, settings, surveyor)
            takeover = Takeover(settings, counts["readings"], producer, member, reader, survey)
            session = Session(host, settings, counts, subjects, producer, member, survey, takeover)
            member.subscribe([settings.topic("readings")], listener=session)
            with closing(survey):
                yield session


class Session(ConsumerRebalanceListener):  # type: ignore[misc]
    """Whoever calls the host takes a turn.

    aiokafka's callbacks cannot restore: no heartbeat is sent until the second one returns.
    """

    def __init__(
        self,
        host: Host,
        settings: KafkaSettings,
        counts: Mapping[str, int],
        subjects: SubjectInbox,
        producer: AIOKafkaProducer,
        member: AIOKafkaConsumer,
        survey: Survey,
        takeover: Takeover,
    ) -> None:
        self.ledger = Ledger(host, settings, counts, producer, member)
        self._host, self._settings, self._counts, self._subjects = host, settings, counts, subjects
        self._member, self._survey, self._takeover = member, survey, takeover
        self._owned = self.ledger.owned
        self._intake = Intake(host, settings, counts["readings"], member, self.ledger, survey)
        self._ticker = Ticker(host, survey)
        self._lock = asyncio.Lock()
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._tasks = Tasks(self._failure)  # those of the present assignment
        self._assigned: set[int] = set()
        self._restoring: set[int] = set()
        self._working = self._was_ready = self._ending = False
        self._assigned_at, self._restored = 0.0, list[int]()

    @property
    def trouble(self) -> str | None:
        if self._survey.silent_s > TROUBLE_AFTER_S:
            return UNREACHABLE
        if any(self._held_up_s(number) > TROUBLE_AFTER_S for number in self._assigned):
            return PARTLY_UNREACHABLE
        if not self._working or self._restoring:
            return REBALANCING if self._was_ready else STARTING
        return None

    @property
    def positions(self) -> dict[int, int]:
        owned = self._owned if self._working else {}
        return {number: its.position for number, its in owned.items()}

    @property
    def partitions(self) -> list[int]:
        return sorted(self.positions)

    @property
    def lag(self) -> int:
        ends = self._survey.latest.offsets
        return sum(max(0, ends.get(number, 0) - at) for number, at in self.positions.items())

    async def run(self) -> None:
        """Ends only with an error, or when it is cancelled."""
        watchers = Tasks(self._failure)
        watchers.start(self._watch())
        watchers.start(keep_settings_rolling(self._settings, lambda: 0 in self._owned))
        try:
            await asyncio.shield(self._failure)
        finally:
            self._working, self._ending = False, True
            await watchers.cancel()
            await self._tasks.cancel()

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        async with self._lock:
            try:
                yield
            except BaseException:
                self._working = False  # input may be half done, so nothing more is committed
                raise

    async def _watch(self) -> None:
        while self._survey.silent_s < GIVE_UP_AFTER_S:
            await self._survey.look()
        # The brokers may come back at other addresses, which only a new client would find.
        raise BrokerError(f"Kafka at {self._settings.broker} has stopped answering")

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        await self._drain()

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._member.pause(*assigned)
        if not self._ending:
            self._assigned = {place.partition for place in assigned}
            self._survey.watch(self._assigned)
            self._tasks.start(self._work())

    async def leave(self) -> bool:
        """Stop for good. Returns whether all that was done is written and committed."""
        self._ending = True
        return await self._drain()

    async def _drain(self) -> bool:
        """Finish the batch in hand and commit. No more is done until the next assignment."""
        async with self._turn():
            was_working, self._working, committed = self._working, False, not self._working
            if was_working:
                with suppress(RebalancedError, TimeoutError):
                    async with asyncio.timeout(DRAIN_PATIENCE_S):
                        await wait_for_writes(self._owned.values(), DRAIN_PATIENCE_S / 2)
                        self.ledger.advance(leaving=True)
                        await self.ledger.commit()
                        committed = True
                        await wait_for_writes(self._owned.values(), DRAIN_PATIENCE_S / 2)
            await self._tasks.cancel()
            return committed

    async def _work(self) -> None:
        async with self._turn():
            await self._begin()
        while True:
            fetched = await self._intake.fetch()
            async with self._turn():
                await self._follow_subjects()
                await self._intake.take(fetched)
                self.ledger.advance()
                await self._set_aside_what_is_stuck()
                await self._ticker.run(self._owned.values())

    async def _begin(self) -> None:
        """Keep those of the assigned partitions that are still good, and take the others over."""
        self._check_partition_count()
        self._assigned_at, self._restored = time.monotonic(), []
        # Every owner writes a claim, so memory is still good where the log ends as we left it.
        asked, ends = self._assigned & self._owned.keys(), dict[int, int]()
        for _ in range(2):  # the first answer may be slow, and a restore costs far more
            ends |= await self._survey.offsets("state", asked - ends.keys(), end=True)
        whole = (p for p in self._owned.values() if p.settled and not p.may_have_orphans)
        kept = [p for p in whole if p.state_end == ends.get(p.number)]
        await self._keep_only(kept)
        for partition in kept:
            await self._host.on_thread(self._host.backlog.drop, partition.origin)
            self._start(partition)
        await self._follow_subjects()
        self._working, self._restoring = True, self._assigned - self._owned.keys()
        for number in sorted(self._restoring):
            self._tasks.start(self._take_over(number), number)
        self._tasks.start(self.ledger.keep_committing())
        self._say_if_ready()

    def _start(self, partition: Partition) -> None:
        self._owned[partition.number] = partition
        self._tasks.start(partition.run_writes(), partition.number)
        self._intake.start(partition)
        self._ticker.start_again()

    async def _keep_only(self, kept: Collection[Partition]) -> None:
        host, count, topic = self._host, self._counts["readings"], self._settings.topic("readings")
        others = set(range(count)) - {partition.number for partition in kept}

        def release() -> None:
            for number in others:
                host.backlog.drop(f"{topic}/{number}")
            for subject in list(host.engine.streams):
                if home_partition(subject, count) in others:
                    host.engine.release(subject)

        for number in others:
            self._owned.pop(number, None)
        await host.on_thread(release)

    async def _take_over(self, number: int) -> None:
        host = self._host
        async with self._takeover.claim(number) as claim, self._turn():
            restored = await host.on_thread(self._takeover.restore, host.engine, claim)
            partition = restored.partition
            self._start(partition)
            # Write under the new claim only once a commit shows that any later owner's is later.
            partition.queue(self.ledger.commit)
            self.ledger.queue_state(partition, restored.tidying)
            await host.write(restored.step)
        if partition.may_have_orphans:
            self._tasks.start(self._end_orphans(restored, partition.position), number)
        await partition.written.wait()
        if not partition.abandoned:
            self._restoring.discard(number)
            self._restored.append(number)
            self._say_if_ready()

    def _say_if_ready(self) -> None:
        if not self._restoring:
            self._was_ready, seconds = True, round(time.monotonic() - self._assigned_at, 2)
            fields = {"partitions": sorted(self._assigned), "restored": sorted(self._restored)}
            log.info("ready", extra=fields | {"seconds": seconds})

    async def _end_orphans(self, restored: Restored, start: int) -> None:
        host, partition, endings = self._host, restored.partition, None
        while endings is None:
            try:
                endings = await endings_of_orphans(
                    self._settings, self._counts, partition.number, start, restored.streams
                )
            except SetupError as error:
                log.warning("cannot look for alerts that lost state has left open: %s", error)
                partition.may_have_orphans = False
                return
            except BrokerError as error:
                log.warning("%s; trying again", error)
                await asyncio.sleep(RETRY_S)
        if endings:
            log.error("ending alerts whose state is lost", extra={"alerts": len(endings)})
        async with self._turn():
            await host.write(
                await host.on_thread(steps.step_of, host.engine, [Output(alerts=endings)])
            )
            partition.checked_from, partition.may_have_orphans = restored.state_start, False

    async def _follow_subjects(self) -> None:
        if changes := self._subjects.take_changes():
            await self._host.configure(changes)
        if refused := self._subjects.take_rejected(self._owned, self._counts["readings"]):
            await self._host.reject(refused)

    def _held_up_s(self, number: int) -> float:
        stalled_s = self._owned[number].stalled_s if number in self._owned else 0.0
        return max(stalled_s, self._survey.unanswered_s(number), self._takeover.waiting_s(number))

    async def _set_aside_what_is_stuck(self) -> None:
        """Timers wait for every partition that the engine holds, so a stuck one must leave it."""
        for number, partition in list(self._owned.items()):
            stuck = self._held_up_s(number) > GIVE_UP_AFTER_S
            if stuck:
                log.error("Kafka does not serve a partition: it waits", extra={"partition": number})
            if stuck or partition.abandoned:
                await self._tasks.cancel(number)
                self._member.pause(partition.place)
                await self._keep_only([p for p in self._owned.values() if p is not partition])
                self._restoring.add(number)
                self._tasks.start(self._take_over(number), number)

    def _check_partition_count(self) -> None:
        topic, expected = self._settings.topic("readings"), self._counts["readings"]
        count = len(self._member.partitions_for_topic(topic) or ())
        if count not in (0, expected):
            raise SetupError(
                f"{topic} went from {expected} partitions to {count}, which parts subjects "
                "from their histories: move to new topics with --topic-prefix"
            )
