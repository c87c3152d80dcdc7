import asyncio
import math
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest

from vitalmend.agent.kafka.embedded import EmbeddedBroker
from vitalmend.agent.kafka.sender import ReadingSender
from vitalmend.agent.kafka.settings import TopicSettings
from vitalmend.agent.kafka.subscriber import subscribe
from vitalmend.agent.worker.app import create_app, running
from vitalmend.agent.worker.settings import AgentSettings
from vitalmend.stream.readings import Reading

NOW = datetime(2026, 3, 10, 12, tzinfo=UTC)


class Site:
    """A broker, workers in the test's own event loop whose clocks stand at NOW, and a client."""

    def __init__(self, broker, client):
        self.broker, self.client, self.now = broker, client, NOW
        self.kafka = broker.settings.model_copy(update={"session_timeout_s": 2})

    @staticmethod
    def readings(subject, values, signal="glucose", minutes=5, end=NOW):
        """The last value is at `end`, and None is a dropout."""
        return [
            Reading(subject, signal, end - timedelta(minutes=minutes * ago), value)
            for ago, value in zip(range(len(values) - 1, -1, -1), values, strict=True)
            if value is not None
        ]

    @staticmethod
    def days(count):
        return [round(125 + 35 * math.sin(slot / 11)) for slot in range(288 * count)]

    @asynccontextmanager
    async def worker(self, ready=True, **settings):
        app = create_app(self.kafka, AgentSettings(**{"web_port": 0, **settings}))
        app.readings.clock = lambda: int(self.now.timestamp() * 1000)
        async with running(app):
            await self.until(lambda: app.readings.ready or not ready)
            yield app

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(0.02)

    async def feed(self, readings, *apps):
        async with ReadingSender(self.kafka) as sender:
            ends = await sender.send(readings)

        def done():
            positions = {p: at for app in apps for p, at in app.readings.positions.items()}
            return all(positions.get(place.partition, -1) >= end for place, end in ends.items())

        await self.until(done)

    async def records(self, name):
        async with subscribe(self.kafka, [name]) as topic:
            return [record async for records in topic.backlog() for record in records]

    async def get(self, app, path, headers=None, **query):
        async with self.client.get(app.http.url + path, params=query, headers=headers) as response:
            await response.read()
            return response

    async def ask(self, app, what, **query):
        response = await self.get(app, f"api/{what}", **query)
        assert response.status == 200, await response.text()
        return await response.json()


@asynccontextmanager
async def embedded_site():
    with EmbeddedBroker(TopicSettings(partitions=4)) as broker:
        async with aiohttp.ClientSession() as client:
            yield Site(broker, client)


@pytest.fixture
async def site():
    async with embedded_site() as opened:
        yield opened
