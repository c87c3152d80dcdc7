"""Topics on a broker, with workers that run in the test's own event loop."""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from itertools import count

from aiokafka import TopicPartition

from vitalmend.agent.kafka.clients import open_producer
from vitalmend.agent.kafka.outbox import Outbox, home_partition
from vitalmend.agent.kafka.sender import ReadingSender
from vitalmend.agent.kafka.subscriber import subscribe
from vitalmend.agent.kafka.topics import ensure_topics
from vitalmend.agent.worker.app import create_app, running
from vitalmend.agent.worker.settings import AgentSettings
from vitalmend.stream.readings import Reading

START = datetime(2024, 3, 1, tzinfo=UTC)
PATIENCE_S = float(os.environ.get("VITALMEND_TEST_PATIENCE_S", 120))


def subject_on(partition, partitions=3):
    names = (f"person-{number}" for number in count())
    return next(name for name in names if home_partition(name, partitions) == partition)


class Rig:
    def __init__(self, settings, broker=None):
        self.settings, self.broker = settings, broker

    @staticmethod
    def glucose(subject, slots, value=110.0, start=START):
        return [
            Reading(subject, "glucose", start + timedelta(minutes=5 * slot), value)
            for slot in slots
        ]

    @staticmethod
    def open_alerts(alerts, subject):
        """Their kinds, as a subscriber would hold them."""
        in_order = sorted(alerts, key=lambda alert: alert["revision"])
        latest = {alert["id"]: alert for alert in in_order if alert["subject"] == subject}
        return {a["kind"] for a in latest.values() if a["state"] in ("started", "updated")}

    @staticmethod
    def patience():
        return asyncio.timeout(PATIENCE_S)

    async def make_topics(self):
        await ensure_topics(self.settings)

    @asynccontextmanager
    async def worker(self, clock=None, ready=True, **changes):
        app = create_app(self.settings.model_copy(update=changes), AgentSettings())
        app.readings.clock = clock or app.readings.clock
        async with running(app):
            if ready:
                await self.until(lambda: app.readings.ready, app.readings)
            yield app.readings

    async def refusal(self, **changes):
        async with self.worker(ready=False, **changes) as worker:
            await asyncio.wait([worker.serving], timeout=PATIENCE_S)
            return worker.serving.exception()

    async def until(self, condition, *workers):
        async with self.patience():
            while not condition():
                for worker in workers:
                    if worker.serving.done():
                        worker.serving.result()
                await asyncio.sleep(0.02)

    async def send(self, readings):
        async with ReadingSender(self.settings) as sender:
            await sender.send(readings)

    async def send_raw(self, name, value, key=None, partition=0):
        async with open_producer(self.settings) as producer:
            await producer.send_and_wait(self.settings.topic(name), value, key, partition)

    async def put(self, name, partition, records):
        outbox = Outbox()
        outbox.add(self.place(name, partition), records)
        async with open_producer(self.settings) as producer:
            await outbox.send(producer)

    async def settle(self, *workers):
        """Until the workers have done all input, and any that they forwarded."""

        def done():
            positions = {p: at for worker in workers for p, at in worker.positions.items()}
            return all(positions.get(at.partition, -1) >= end for at, end in ends.items())

        async with subscribe(self.settings, ["readings"]) as topic:
            ends = None
            while ends != (ends := await topic.ends()):
                await self.until(done, *workers)

    async def records(self, name):
        async with subscribe(self.settings, [name]) as topic:
            return [record async for records in topic.backlog() for record in records]

    async def messages(self, name):
        return [json.loads(record.value) for record in await self.records(name)]

    async def published(self, name, condition):
        """Wait until the topic's messages meet the condition, and return them."""
        messages = []
        async with self.patience(), subscribe(self.settings, [name]) as topic:
            while not condition(messages):
                messages += [json.loads(record.value) for record in await topic.poll()]
        return messages

    def place(self, name, partition):
        return TopicPartition(self.settings.topic(name), partition)
