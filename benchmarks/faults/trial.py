"""One group of workers under faults, with its feed and its subscriber."""

import asyncio
import os
import signal
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import TypeVar

import click
from aiokafka import ConsumerRecord, TopicPartition

from benchmarks.faults.brokers import BROKER_FAULTS, Brokers
from benchmarks.faults.view import View, undisturbed
from benchmarks.faults.workers import FastClock, Workers
from vitalmend.agent.demo.ward import Ward
from vitalmend.agent.kafka.clients import BrokerError, broker_errors
from vitalmend.agent.kafka.progress import Progress, watch_progress
from vitalmend.agent.kafka.sender import ReadingSender
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.subscriber import Subscriber, subscribe
from vitalmend.stream.messages import TOPIC_TYPES
from vitalmend.stream.readings import Reading

PATIENCE_S = 240
_MOST_WORKERS = 3
_PAGES = ("urgent_low", "no_data")  # the second comes from a timer

Result = TypeVar("Result")


class Trial:
    def __init__(self, settings: KafkaSettings, brokers: Brokers, speed: float, log: Path) -> None:
        self._settings, self._brokers = settings, brokers
        self._clock = FastClock(time.time(), speed)
        self._workers = Workers(settings, self._clock, log)
        self._sent: dict[TopicPartition, int] = {}
        self._readings: list[Reading] = []
        self._inputs: list[ConsumerRecord] = []
        self._unsent: list[Reading] = []
        self._owed: set[tuple[str, str]] = set()  # the pages: subject and kind
        self._numbers = count()
        self._view = View()
        self._feeding = True
        self.faults = Counter[str]()

    async def run(self, plan: Iterator[str], connected: asyncio.Barrier) -> None:
        settings = self._settings
        try:
            async with (
                ReadingSender(settings) as sender,
                watch_progress(settings) as progress,
                subscribe(settings, [*TOPIC_TYPES, "readings"]) as subscriber,
                asyncio.TaskGroup() as tasks,
            ):
                await connected.wait()
                self._workers.start()
                feeding = tasks.create_task(self._feed(sender))
                listening = tasks.create_task(self._listen(subscriber))
                for fault in plan:
                    started = time.monotonic()
                    await self._inflict(fault, progress)
                    self.faults[fault] += 1
                    click.echo(f"{fault} ({time.monotonic() - started:.0f} s)", err=True)
                with suppress(TimeoutError):  # the result counts those that are missed
                    await self._until(lambda: self._owed <= self._view.live)
                self._feeding = False
                await feeding
                await self._catch_up(progress)
                ends = await self._again_and_again(subscriber.ends)
                await self._until(lambda: subscriber.reached(ends))
                listening.cancel()
        finally:
            self._workers.kill_all()

    def result(self) -> Counter[str]:
        counts, unlike = self._view.compare(undisturbed(self._inputs, self._clock()))
        missed = self._owed - self._view.live
        for expected, found in unlike:
            click.echo(f"expected {expected}\n   found {found}", err=True)
        if missed:
            click.echo(f"missed {sorted(missed)}", err=True)
        counts.update(
            readings=len(self._readings),
            lost_readings=self._view.lost(self._readings),
            pages=len(self._owed),
            missed_pages=len(missed),
        )
        return counts

    async def _inflict(self, fault: str, progress: Progress) -> None:
        workers = self._workers
        if fault in BROKER_FAULTS:
            self._add_person_in_danger()
            await self._brokers.inflict(fault)
        elif fault == "join":
            self._add_person_in_danger()
            workers.start()
        elif fault == "leave":
            await self._leave()
        else:
            await self._spring(fault, progress)
        if len(workers.running) > _MOST_WORKERS:
            await self._leave()
            self.faults["leave"] += 1

    async def _leave(self) -> None:
        workers = self._workers
        if len(workers.running) == 1:
            workers.start()
        await self._until(workers.all_started)
        self._add_person_in_danger()
        leaver = workers.running.pop(0)
        leaver.terminate()
        await self._until(lambda: leaver.exitcode is not None)
        if leaver.exitcode != 0:
            raise RuntimeError(f"SIGTERM ended a worker with {leaver.exitcode}")

    async def _spring(self, trap: str, progress: Progress) -> None:
        workers, action = self._workers, trap.split()[0]
        if action == "freeze" and len(workers.running) == 1:
            workers.start()
        workers.set_trap(trap)
        self._add_person_in_danger()
        await self._until(workers.caught)
        caught = workers.caught()
        if action == "kill":
            workers.running.remove(caught)
            workers.start()
        elif action == "freeze":
            await asyncio.sleep(0.5)  # so that there is input which only a successor can do
            await self._catch_up(progress)
            if caught.exitcode is not None:
                raise RuntimeError(f"a frozen worker ended with {caught.exitcode}")
            os.kill(caught.pid, signal.SIGCONT)

    def _add_person_in_danger(self) -> None:
        """Glucose falls to 45, and the sensor dies. Every third such feed comes an hour late."""
        number = next(self._numbers)
        subject, late = f"low-{number}", timedelta(hours=number % 3 == 2)
        end = datetime.fromtimestamp(self._clock() // 1000, UTC) - late
        self._unsent += [
            Reading(subject, "glucose", end - timedelta(minutes=ago), value, "mg/dL", 300)
            for ago, value in ((15, 95.0), (10, 80.0), (5, 62.0), (0, 45.0))
        ]
        self._owed |= {(subject, kind) for kind in _PAGES}

    async def _feed(self, sender: ReadingSender) -> None:
        ward = Ward(datetime(2024, 3, 1, tzinfo=UTC))
        readings = ward.history()
        while self._feeding:
            readings = [reading for reading in readings if reading.signal in ("glucose", "map")]
            for reading in readings:
                reading.recorded = True
            readings, self._unsent = readings + self._unsent, []
            self._sent |= await self._again_and_again(lambda some=readings: sender.send(some))
            self._readings += readings
            await asyncio.sleep(0.3)
            readings = ward.next_minute()

    async def _listen(self, subscriber: Subscriber) -> None:
        while True:
            for record in await subscriber.poll():
                name = record.topic.removeprefix(self._settings.topic_prefix)
                if name == "readings":
                    self._inputs.append(record)
                else:
                    self._view.add(name, [record.value])

    async def _catch_up(self, progress: Progress) -> None:
        sent = dict(self._sent)
        await self._again_and_again(lambda: progress.reach(sent))

    async def _again_and_again(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        async with asyncio.timeout(PATIENCE_S):
            while True:
                with suppress(BrokerError), broker_errors(self._settings):
                    return await attempt()
                await asyncio.sleep(0.5)

    async def _until(self, condition: Callable[[], object]) -> None:
        async with asyncio.timeout(PATIENCE_S):
            while not condition():
                self._workers.check()
                await asyncio.sleep(0.05)
