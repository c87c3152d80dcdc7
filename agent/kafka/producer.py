"""A producer that can be used again after a failure."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Self

from aiokafka import AIOKafkaProducer, TopicPartition

from vitalmend.agent.kafka.clients import BrokerError, broker_errors, open_producer
from vitalmend.agent.kafka.outbox import Outbox
from vitalmend.agent.kafka.settings import KafkaSettings

PATIENCE_S = 40.0


class Producer:
    """An async context manager. A send that raises `BrokerError` may have been written in part."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._client: AIOKafkaProducer | None = None
        self._open = AsyncExitStack()
        self._changing = asyncio.Lock()

    async def __aenter__(self) -> Self:
        with broker_errors(self._settings):
            await self._connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._open.aclose()

    async def send(self, outbox: Outbox) -> dict[TopicPartition, int]:
        """Returns, once all is acknowledged, the offset after each partition's last record."""
        async with self.client() as client:
            return await outbox.send(client)

    @asynccontextmanager
    async def client(self) -> AsyncIterator[AIOKafkaProducer]:
        """aiokafka's producer, for one send.

        One that has failed is replaced: it has used up the sequence numbers of what Kafka refused,
        and it may know only of brokers that are gone.
        """
        client = None
        try:
            with broker_errors(self._settings):
                client = await self._connect()
                async with asyncio.timeout(PATIENCE_S):
                    yield client
        except TimeoutError:
            await self._discard(client)
            raise BrokerError(
                f"Kafka at {self._settings.broker} acknowledged nothing in {PATIENCE_S:g} s"
            ) from None
        except BrokerError:
            await self._discard(client)
            raise

    async def _connect(self) -> AIOKafkaProducer:
        async with self._changing:
            if self._client is None:
                self._client = await self._open.enter_async_context(open_producer(self._settings))
            return self._client

    async def _discard(self, client: AIOKafkaProducer | None) -> None:
        async with self._changing:
            if client is self._client:
                self._client = None
                await self._open.aclose()
