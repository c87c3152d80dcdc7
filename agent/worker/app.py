"""The Faust app: built in `create_app`, and run by `running`."""

import asyncio
import signal
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

import faust
from faust.types import ChannelT, StreamT

from agent.kafka.settings import KafkaSettings
from agent.kafka.topics import ensure_topics
from agent.worker.follow import Delivery, Follower
from agent.worker.service import ReadingsService
from agent.worker.settings import AgentSettings
from stream.decoding import Decoder

_QUEUED_DELIVERIES = 4


class WorkerApp(faust.App):
    """Faust gives the lifecycle, the agents and the web server. Kafka is reached through aiokafka.

    Faust's own consumer is slow, and its tables can skip input after a crash.
    """

    class BootStrategy(faust.App.BootStrategy):
        enable_kafka = False

    def __init__(self, kafka: KafkaSettings, readings: ReadingsService, **options: Any) -> None:
        # Faust loads a driver though it never connects, and its default fails on aiokafka 0.15.
        super().__init__(kafka.group, broker="confluent://unused", **options)
        self.kafka, self.readings = kafka, readings
        self.service(readings)

    def follow(self, name: str, *, from_start: bool = True) -> ChannelT[Delivery]:
        """A channel for `@app.agent`, with every record of the topic `name`, in every worker."""
        channel: ChannelT[Delivery] = self.channel(maxsize=_QUEUED_DELIVERIES)
        self.service(Follower(self.kafka, name, channel, from_start))
        return channel

    async def on_first_start(self) -> None:
        self.flow_control.resume()  # in place of making a data folder: nothing is kept on disk


def create_app(kafka: KafkaSettings, settings: AgentSettings) -> WorkerApp:
    """Call it inside the event loop that is to run the app."""
    readings = ReadingsService(kafka, settings.build_engine(), Decoder(settings.zone))
    app = WorkerApp(kafka, readings, web_enabled=False, web_bind="127.0.0.1")

    @app.agent(app.follow("subjects"), name="subjects")
    async def follow_subjects(deliveries: StreamT[Delivery]) -> None:
        async for delivery in deliveries:
            readings.subjects.receive(delivery)

    return app


@asynccontextmanager
async def running(app: WorkerApp) -> AsyncIterator[None]:
    """Start the app; drain and stop it at the end. A missing broker is an error only here."""
    await ensure_topics(app.kafka)
    try:
        await app.start()
        yield
    finally:
        await app.stop()


async def until_stopped(app: WorkerApp, *work: Coroutine[Any, Any, None]) -> None:
    """Wait for SIGINT, SIGTERM or the end of any of `work`. Raises the app's or work's error."""
    loop, signalled = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, signalled.set)
    tasks = [asyncio.create_task(job) for job in (signalled.wait(), app.wait(), *work)]
    try:
        done, _ = await asyncio.wait(
            [app.readings.task, *tasks], return_when=asyncio.FIRST_COMPLETED
        )
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for finished in done:
        finished.result()
    if app.crash_reason is not None:
        raise app.crash_reason
