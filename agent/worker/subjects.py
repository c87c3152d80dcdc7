"""What the `subjects` topic has said, until the engine takes it."""

import asyncio
import logging
from collections.abc import Callable, Container

from aiokafka import ConsumerRecord

from vitalmend.agent.host.records import rejection
from vitalmend.agent.host.subjects import parse_settings
from vitalmend.agent.kafka.clients import BrokerError
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.subjects import erase_settings
from vitalmend.agent.worker import ledger
from vitalmend.agent.worker.follow import Delivery
from vitalmend.stream.config import EngineConfig
from vitalmend.stream.messages import Rejected
from vitalmend.stream.readings import UnusableError
from vitalmend.stream.subjects import SubjectSettings

log = logging.getLogger(__name__)

_NO_ONE = "vitalmend-control: roll"


class SubjectInbox:
    """Every worker takes every subject's settings, so a rebalance finds them in place."""

    def __init__(self, config: EngineConfig) -> None:
        self._config = config
        self.loaded = asyncio.Event()
        self._changes: dict[str, SubjectSettings | None] = {}
        self._rejected: dict[tuple[int, bytes | None], Rejected] = {}  # by partition and key
        self._loaded_from: dict[str, tuple[int, int]] = {}  # partition and timestamp

    def receive(self, delivery: Delivery) -> None:
        for record in delivery.records:
            self._rejected.pop((record.partition, record.key), None)
            try:
                subject, settings = parse_settings(record)
                self._config.check(settings)
            except UnusableError as error:
                origin = f"{record.topic}/{record.partition}"
                self._rejected[record.partition, record.key] = rejection(origin, record, error)
                continue
            if delivery.caught_up or self._is_newest(subject, record):
                self._changes[subject] = settings
        if delivery.caught_up:
            self._loaded_from.clear()
            self.loaded.set()

    def _is_newest(self, subject: str, record: ConsumerRecord) -> bool:
        """Writers with different partitioners leave one subject's records on two partitions."""
        partition, timestamp = self._loaded_from.get(subject, (record.partition, 0))
        if partition != record.partition and timestamp > record.timestamp:
            return False
        self._loaded_from[subject] = record.partition, record.timestamp
        return True

    def take_changes(self) -> dict[str, SubjectSettings | None]:
        changes, self._changes = self._changes, {}
        return changes

    def take_rejected(self, owned: Container[int], partitions: int) -> list[Rejected]:
        """Every worker sees a bad record. The owner of the like-numbered partition reports it."""
        ours = [place for place in self._rejected if place[0] % partitions in owned]
        return [self._rejected.pop(place) for place in ours]


async def keep_settings_rolling(settings: KafkaSettings, is_our_turn: Callable[[], bool]) -> None:
    """Write a tombstone for no one now and then, or Kafka would never compact a quiet topic."""
    while True:
        await asyncio.sleep(ledger.KEEP_ROLLING_EVERY_S)
        try:
            if is_our_turn():
                await erase_settings(settings, _NO_ONE)
        except BrokerError as error:
            log.warning("forgotten subjects' settings may stay on the broker's disk: %s", error)
