"""Brings the input from Kafka to the host: readings, orders to forget, and word of what expired."""

import logging
import time
from dataclasses import dataclass, field

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import NoOffsetForPartitionError, OffsetOutOfRangeError

from vitalmend.agent.host.host import Host
from vitalmend.agent.host.records import BATCH_READINGS
from vitalmend.agent.kafka.outbox import home_partition
from vitalmend.agent.kafka.sender import FORGET
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.worker.ledger import Ledger
from vitalmend.agent.worker.linger import Linger
from vitalmend.agent.worker.partition import Partition
from vitalmend.agent.worker.survey import Survey
from vitalmend.agent.worker.takeover import renumbered
from vitalmend.stream.messages import Rejected

log = logging.getLogger(__name__)

_POLL_MS = 250
_READ_AHEAD_S = 2.0  # between two batches


@dataclass
class Fetched:
    records: dict[TopicPartition, list[ConsumerRecord]] = field(default_factory=dict)
    out_of_range: list[TopicPartition] = field(default_factory=list)


class Intake:
    def __init__(
        self,
        host: Host,
        settings: KafkaSettings,
        partition_count: int,
        consumer: AIOKafkaConsumer,
        ledger: Ledger,
        survey: Survey,
    ) -> None:
        self._host, self._settings, self._partition_count = host, settings, partition_count
        self._consumer, self._ledger, self._survey = consumer, ledger, survey
        self._owned, self._backlog = ledger.owned, host.backlog
        self._last_batch_at = 0.0
        self._linger = Linger(consumer)

    def start(self, partition: Partition) -> None:
        partition.read_to, partition.order = partition.position, None
        self._consumer.seek(partition.place, partition.position)
        self._consumer.resume(partition.place)

    async def fetch(self) -> Fetched:
        """It waits through a rebalance, so the session calls it between its turns."""
        busy = self._backlog.has_work
        if busy and self._backlog.full:
            return Fetched()
        wait_ms = 0 if busy and not self._should_read_ahead() else _POLL_MS
        try:
            return Fetched(
                await self._consumer.getmany(timeout_ms=wait_ms, max_records=BATCH_READINGS)
            )
        except OffsetOutOfRangeError as error:
            return Fetched(out_of_range=list(error.args[0]))
        except NoOffsetForPartitionError:  # a new group: the takeover chooses where it starts
            return Fetched()

    async def take(self, fetched: Fetched) -> None:
        self._linger.count(sum(map(len, fetched.records.values())))
        arrived = {}
        for partition in self._owned.values():
            if records := self._before_order(partition, fetched.records.get(partition.place, [])):
                arrived[partition.origin], partition.last_read = records, records[-1]
            # The consumer's position also steps over the markers of transactions.
            partition.read_to = await self._consumer.position(partition.place)
        self._hold_unsettled()
        if arrived and self._should_read_ahead():
            await self._host.on_thread(self._add, arrived)
        elif arrived or self._backlog.has_work:
            await self._process(arrived)
        for partition in self._owned.values():
            if partition.place in fetched.out_of_range:
                await self._report_expired(partition)
            # Once the history is gone, nothing could tell the readings before it for repeats.
            if partition.order is not None and partition.committed == partition.order.offset:
                await self._forget(partition, partition.order)

    async def _process(self, arrived: dict[str, list[ConsumerRecord]]) -> None:
        if not self._backlog.has_work:
            # aiokafka would fetch the next batch now, and what comes meanwhile would miss it.
            self._consumer.pause(*(partition.place for partition in self._owned.values()))
        await self._host.process(arrived, self._ledger.packer.sort_out)
        self._last_batch_at = time.monotonic()
        self._hold_unsettled()

    def _hold_unsettled(self) -> None:
        """Take no more from a partition until its writes are done, nor from behind an order."""
        self._backlog.held = {p.origin for p in self._owned.values() if not p.settled}
        for partition in self._owned.values():
            if partition.order is not None or partition.stalled_s > 1:
                self._consumer.pause(partition.place)
            else:
                self._consumer.resume(partition.place)

    def _should_read_ahead(self) -> bool:
        """Behind the backfills that wait there may be a fresh reading, which goes first."""
        if not self._backlog.has_backfills or self._backlog.full:
            return False
        end_of = self._consumer.last_stable_offset
        return time.monotonic() < self._last_batch_at + _READ_AHEAD_S and any(
            partition.read_to < (end_of(partition.place) or 0)
            for partition in self._owned.values()
            if partition.order is None and partition.settled
        )

    def _add(self, arrived: dict[str, list[ConsumerRecord]]) -> None:
        for origin, records in arrived.items():
            self._backlog.add(origin, records)

    def _before_order(
        self, partition: Partition, records: list[ConsumerRecord]
    ) -> list[ConsumerRecord]:
        order = next((r for r in records if r.headers and FORGET in r.headers), None)
        if order is None:
            return records
        partition.order = order
        self._consumer.seek(partition.place, order.offset)
        return [record for record in records if record.offset < order.offset]

    async def _forget(self, partition: Partition, order: ConsumerRecord) -> None:
        host, subject = self._host, (order.key or b"").decode(errors="replace")
        where = {"partition": order.partition, "offset": order.offset}
        if home_partition(subject, self._partition_count) != partition.number:
            log.warning("ignored an order to forget that is not on its subject's partition")
        # Otherwise the order is a repeat, and the subject has since come back.
        elif await host.on_thread(host.engine.applied_offset, subject) <= order.offset:
            await host.forget(subject)
            log.info("forgot a subject", extra=where)
        partition.order = None
        self._skip_to(partition, order.offset + 1)

    async def _report_expired(self, partition: Partition) -> None:
        found = await self._survey.offsets("readings", [partition.number], end=False)
        if not found:
            return  # the next fetch fails in the same way
        first, wanted, origin = found[partition.number], partition.read_to, partition.origin
        if first <= wanted:
            raise renumbered(self._settings, partition.number)
        detail = f"the broker dropped offsets {wanted} to {first - 1} before they were read"
        log.error("input was lost: %s", detail, extra={"origin": origin})
        lost = Rejected(reason="input_expired", detail=detail, origin=origin, offset=wanted)
        await self._host.reject([lost])
        self._host.stats.expired += first - wanted
        self._skip_to(partition, first)

    def _skip_to(self, partition: Partition, offset: int) -> None:
        partition.read_to = offset
        self._consumer.seek(partition.place, offset)
