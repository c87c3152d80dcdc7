"""Starts the parts, and paces the feed so that the embedded broker never drops a record."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import click
from aiokafka import TopicPartition

from vitalmend.agent.demo.display import Display
from vitalmend.agent.demo.settings import DemoSettings
from vitalmend.agent.demo.ward import Ward
from vitalmend.agent.host.clock import clock_ms
from vitalmend.agent.kafka.clients import BrokerError, open_producer
from vitalmend.agent.kafka.embedded import EmbeddedBroker
from vitalmend.agent.kafka.outbox import Outbox
from vitalmend.agent.kafka.playback import paced
from vitalmend.agent.kafka.sender import ReadingSender
from vitalmend.agent.kafka.subscriber import Subscriber, subscribe
from vitalmend.agent.worker.app import WorkerApp, create_app, running, until_stopped
from vitalmend.stream.messages import TOPIC_TYPES, Rejected
from vitalmend.stream.readings import Fault, Reading

if TYPE_CHECKING:
    from vitalmend.stream.inputs.recording import Recording

WARD_SPEED = 180.0
_BOUNDED_WARD_MINUTES = 240
_CHUNK = 2000  # two are in flight, and their output fits a partition several times over


def run_demo(
    settings: DemoSettings, recording: "Recording | None", speed: float | None, once: bool
) -> None:
    with EmbeddedBroker(settings) as broker:
        asyncio.run(_run(broker, settings, recording, speed, once))


async def _run(
    broker: EmbeddedBroker,
    settings: DemoSettings,
    recording: "Recording | None",
    speed: float | None,
    once: bool,
) -> None:
    app = create_app(broker.settings, settings)
    if recording is None:
        ward = Ward(datetime.now().astimezone())
        app.readings.clock = ward.clock_ms
        app.http.page.notice = "Simulated ward"
        speed = speed or (None if once else WARD_SPEED)
        batches = _ward_batches(ward, speed, _BOUNDED_WARD_MINUTES if once else None)
        pace = f", then {speed:g} times real time" if speed else ""
        _say(f"A SIMULATED ward, with no real person's data: three days of history{pace}.")
    else:
        batches = paced(recording, speed, _CHUNK)
        if once:  # so that the counts do not depend on how long the run takes
            started = clock_ms()
            app.readings.clock = lambda: started
        _say(f"Playing {len(recording.readings):,} readings.")
    display = Display(settings, show_events=recording is None or not once)
    async with running(app), subscribe(app.kafka, TOPIC_TYPES) as subscriber:
        if not once:
            _say(f"The broker is at {broker.address}. Ctrl-C stops the demo.")
            if settings.page:
                _say(f"Open the live page at {app.http.url}")
        feed = _Feed(app, display, subscriber)
        skipped = _unplayable(recording) if recording else []
        await until_stopped(app, feed.play(batches, skipped, once), _listen(subscriber, display))
    click.echo(display.summary(app.readings.stats.readings))
    if subscriber.missed:
        raise BrokerError(f"the embedded broker dropped {subscriber.missed} messages unread")
    if once and not feed.finished:
        raise click.Abort


def _unplayable(recording: "Recording") -> list[Rejected]:
    """The files' bad rows that are neither readings nor faults, so the agent never sees them."""
    played = set(recording.faults.select("origin", "row").iter_rows())
    return [entry for entry in recording.rejected if (entry.origin, entry.offset) not in played]


async def _ward_batches(
    ward: Ward, speed: float | None, minutes: int | None
) -> AsyncIterator[Sequence[Reading | Fault]]:
    history = ward.history()
    for start in range(0, len(history), _CHUNK):
        yield history[start : start + _CHUNK]
    played = 0
    while minutes is None or played < minutes:
        await asyncio.sleep(60 / speed if speed else 0)
        yield ward.next_minute()
        played += 1


async def _listen(subscriber: Subscriber, display: Display) -> None:
    while True:
        display.receive(await subscriber.poll())


class _Feed:
    def __init__(self, app: WorkerApp, display: Display, subscriber: Subscriber) -> None:
        self._app, self._display, self._subscriber = app, display, subscriber
        self._skipped = 0
        self.finished = False

    async def play(
        self, batches: AsyncIterator[Sequence[Reading | Fault]], skipped: list[Rejected], once: bool
    ) -> None:
        await self._publish_skipped(skipped)
        await _until(lambda: self._app.readings.ready)
        sent: dict[TopicPartition, int] = {}
        async with ReadingSender(self._app.kafka) as sender:
            async for readings in batches:
                before, sent = sent, await sender.send(readings)
                await self._wait_for(before)
        await self._wait_for(sent)
        self.finished = True
        if not once:
            _say("That was the last reading. The agent runs on until Ctrl-C.")
            await asyncio.Event().wait()

    async def _publish_skipped(self, rows: list[Rejected]) -> None:
        kafka = self._app.kafka
        async with open_producer(kafka) as producer:
            for start in range(0, len(rows), _CHUNK):
                outbox, chunk = Outbox(), rows[start : start + _CHUNK]
                outbox.add_messages(kafka.topic("rejected"), kafka.partitions, chunk)
                await outbox.send(producer)
                self._skipped += len(chunk)
                await self._wait_for({})

    async def _wait_for(self, ends: dict[TopicPartition, int]) -> None:
        """Until the agent has reached these offsets, and the subscriber has seen its output."""
        agent = self._app.readings
        await _until(
            lambda: all(agent.positions.get(at.partition, -1) >= end for at, end in ends.items())
        )
        published = agent.stats.published.total() + self._skipped
        await _until(lambda: self._display.received + self._subscriber.missed >= published)


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():  # noqa: ASYNC110 (the conditions span three parts that share no event)
        await asyncio.sleep(0.01)


def _say(line: str) -> None:
    click.echo(line, err=True)
