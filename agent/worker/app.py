"""The Faust app: built in `create_app`, and run by `running`."""

import asyncio
import signal
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, cast

import faust
from faust.app.base import BootStrategy
from faust.types import ChannelT, ServiceT, StreamT

from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.tasks import run_together
from vitalmend.agent.worker.follow import Delivery, Follower
from vitalmend.agent.worker.service import Worker, WorkerService
from vitalmend.agent.worker.settings import AgentSettings
from vitalmend.agent.worker.web import WebServer
from vitalmend.stream.inputs.decoding import Decoder

_QUEUED_DELIVERIES = 4


class _WithoutKafka(BootStrategy):
    enable_kafka = False


class WorkerApp(faust.App):
    """Faust gives the lifecycle, the agents and the web server. Kafka is reached through aiokafka.

    Faust's own consumer is slow, and its tables can skip input after a crash.
    """

    BootStrategy = _WithoutKafka
    http: WebServer

    def __init__(self, kafka: KafkaSettings, readings: Worker, **options: Any) -> None:
        super().__init__(kafka.group, **options)
        self.kafka, self.readings = kafka, readings
        self._followers: list[Follower] = []

    def follow(self, name: str, *, from_start: bool = True) -> ChannelT[Delivery]:
        """A channel for `@app.agent`, with every record of the topic `name`, in every worker."""
        channel: Any = self.channel(maxsize=_QUEUED_DELIVERIES)  # Faust types `put` for events only
        self._followers.append(Follower(self.kafka, name, channel.put, from_start))
        return cast("ChannelT[Delivery]", channel)

    def on_init_dependencies(self) -> Iterable[ServiceT]:
        ours = [self.http, *self._followers, WorkerService(self.readings)]
        return [*super().on_init_dependencies(), *ours]

    async def on_first_start(self) -> None:
        self.flow_control.resume()  # in place of making a data folder: nothing is kept on disk


def create_app(kafka: KafkaSettings, settings: AgentSettings) -> WorkerApp:
    """Call it inside the event loop that is to run the app."""
    readings = Worker(kafka, settings.build_engine(), Decoder(settings.zone))
    app = WorkerApp(kafka, readings, web_enabled=False, web_bind="127.0.0.1")
    app.http = WebServer(settings, readings, settings.build_embedder)

    @app.agent(app.follow("subjects"), name="subjects")
    async def follow_subjects(deliveries: StreamT[Delivery]) -> None:
        async for delivery in deliveries:
            readings.subjects.receive(delivery)

    return app


@asynccontextmanager
async def running(app: WorkerApp) -> AsyncIterator[None]:
    """Start the app; drain and stop it at the end. It waits for a broker that is missing."""
    app.http.take_port()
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
    serving = asyncio.shield(app.readings.serving)  # it must drain before it is cancelled
    await run_together([serving, signalled.wait(), app.wait(), *work], asyncio.FIRST_COMPLETED)
    if app.crash_reason is not None:
        raise app.crash_reason
