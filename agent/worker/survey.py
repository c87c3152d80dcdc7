"""Asks Kafka each second where the input ends, which also shows whether Kafka answers."""

import asyncio
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaTimeoutError

from vitalmend.agent.host.host import TICK_EVERY_S, Host
from vitalmend.agent.kafka.clients import is_answering
from vitalmend.agent.kafka.settings import TopicSettings

_PATIENCE_S = 1.5  # or longer, where answers have been slow


@dataclass(frozen=True)
class Ends:
    """All input that had arrived by `now`, on the host's clock, lies before these offsets."""

    now: int
    offsets: dict[int, int]
    asked_at: float  # monotonic


class Survey:
    def __init__(self, host: Host, topics: TopicSettings, consumer: AIOKafkaConsumer) -> None:
        self.latest = Ends(0, {}, 0.0)
        self._host, self._topics, self._consumer = host, topics, consumer
        self._watched: Collection[int] = ()
        self._heard_at = time.monotonic()
        self._patience_s = _PATIENCE_S
        self._asking: set[asyncio.Task[dict[int, int]]] = set()
        self._unanswered_since: dict[int, float] = {}

    @property
    def silent_s(self) -> float:
        """For how long no broker has answered."""
        return time.monotonic() - self._heard_at

    def unanswered_s(self, partition: int) -> float:
        now = time.monotonic()
        return now - self._unanswered_since.get(partition, now)

    def watch(self, partitions: Collection[int]) -> None:
        self._watched = partitions

    async def look(self) -> None:
        now, asked_at, watched = self._host.clock(), time.monotonic(), self._watched
        offsets = await self.offsets("readings", watched, end=True)
        self.latest = Ends(now, offsets, asked_at)
        self._unanswered_since = {
            number: self._unanswered_since.get(number, asked_at)
            for number in watched
            if number not in offsets
        }
        if not offsets and await is_answering(self._consumer, self._patience_s):
            self._heard_at = time.monotonic()
        await asyncio.sleep(asked_at + TICK_EVERY_S - time.monotonic())

    async def offsets(self, name: str, numbers: Collection[int], *, end: bool) -> dict[int, int]:
        """The first or the end offsets of those partitions whose leaders answer promptly."""

        async def ask(numbers: Iterable[int]) -> dict[int, int]:
            places = [TopicPartition(self._topics.topic(name), number) for number in numbers]
            # A slow one is left to run on: it may be in the middle of a login.
            task = asyncio.create_task(self._find(places, end))
            self._asking.add(task)
            task.add_done_callback(self._answered)
            await asyncio.wait([task], timeout=self._patience_s)
            return task.result() if task.done() else {}

        if (together := await ask(numbers)) or len(numbers) <= 1:
            return together
        apart = await asyncio.gather(*(ask([number]) for number in numbers))
        return {number: offset for found in apart for number, offset in found.items()}

    async def _find(self, places: list[TopicPartition], end: bool) -> dict[int, int]:
        find = self._consumer.end_offsets if end else self._consumer.beginning_offsets
        started = time.monotonic()
        try:
            found = await find(places)
        except KafkaTimeoutError:
            return {}
        if found:
            self._heard_at = time.monotonic()
            self._patience_s = max(_PATIENCE_S, 2 * (self._heard_at - started))
        return {place.partition: offset for place, offset in found.items()}

    def _answered(self, task: "asyncio.Task[dict[int, int]]") -> None:
        self._asking.discard(task)
        if not task.cancelled():
            task.exception()  # a lasting error is raised when the question is asked again

    def close(self) -> None:
        for task in self._asking:
            task.cancel()

    async def offset(self, name: str, number: int, *, end: bool) -> int:
        """Waits for the partition to have a leader."""
        while not (found := await self.offsets(name, [number], end=end)):
            pass
        return found[number]
