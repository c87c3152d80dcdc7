"""Feeds a whole topic to a Faust agent, in every worker.

Faust's own consumer would share the topic's partitions among the workers, and differently from
those of the readings.
"""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from aiokafka import ConsumerRecord
from faust import Service

from vitalmend.agent.kafka.clients import BrokerError
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.subscriber import subscribe

log = logging.getLogger(__name__)

RETRY_S = 2.0


@dataclass(frozen=True)
class Delivery:
    records: list[ConsumerRecord]
    caught_up: bool  # with these, all that the topic held at the start has come


Put = Callable[[Delivery], Awaitable[None]]


class Follower(Service):
    """After a failure it starts again, so a record may come twice."""

    def __init__(self, settings: KafkaSettings, name: str, put: Put, from_start: bool) -> None:
        super().__init__()
        self._settings, self._name = settings, name
        self._put, self._from_start = put, from_start

    async def on_start(self) -> None:
        self.add_future(self._follow())

    async def _follow(self) -> None:
        while not self.should_stop:
            try:
                await self._deliver()
            except BrokerError as error:
                log.warning("%s; trying again", error, extra={"topic": self._name})
                await self.sleep(RETRY_S)

    async def _deliver(self) -> None:
        async with subscribe(self._settings, [self._name], from_start=self._from_start) as topic:
            async for records in topic.backlog():
                await self._put(Delivery(records, caught_up=False))
            await self._put(Delivery([], caught_up=True))
            while True:
                if records := await topic.poll():
                    await self._put(Delivery(records, caught_up=True))
