"""Hurts real worker processes, then compares what a subscriber holds with an undisturbed run.

    python -m benchmarks.faults [--faults 100] [--seed 1]

The embedded broker's relay springs each fault at a chosen request, so a kill really falls between
two steps of a batch, and a frozen worker's write really lands after its successor's.
"""

import asyncio
import json
import math
import random
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
import msgspec
from aiokafka import ConsumerRecord, TopicPartition

from vitalmend.agent.demo.ward import Ward
from vitalmend.agent.kafka import wire
from vitalmend.agent.kafka.embedded import EmbeddedBroker
from vitalmend.agent.kafka.outbox import clock_ms
from vitalmend.agent.kafka.progress import Progress, watch_progress
from vitalmend.agent.kafka.relay import Exchange, Relay
from vitalmend.agent.kafka.sender import ReadingSender
from vitalmend.agent.kafka.settings import TopicSettings
from vitalmend.agent.kafka.subscriber import Subscriber, subscribe
from vitalmend.agent.logs import start_logging
from vitalmend.agent.settings.engine import EngineSettings
from vitalmend.stream.messages import TOPIC_TYPES
from vitalmend.stream.readings import Arrival, Reading, position_of

_OFFSET_COMMIT, _JOIN_GROUP = 8, 11
_STEPS = {
    "messages": (wire.PRODUCE, b"vitals.traces"),
    "state": (wire.PRODUCE, b"|sim-"),  # a subject's key, so never a claim
    "commit": (_OFFSET_COMMIT, b"vitals.readings"),
}
FAULTS = (
    "kill before messages",
    "kill before state",
    "kill before commit",
    "freeze before messages",
    "freeze before state",
    "cut after messages",
    "cut after state",
    "join",
    "leave",
    "outage",
)
_IDENTITY = {
    "traces": ("subject", "signal", "time"),
    "alerts": ("id",),
    "burden": ("subject", "signal", "time"),
    "embeddings": ("subject", "time"),
    "rejected": ("origin", "offset"),
}
_PATIENCE_S = 180

Worker = subprocess.Popen[bytes]


@dataclass
class Trap:
    action: str  # "kill", "freeze" or "cut"
    step: str
    caught: Worker | None = None
    released: threading.Event = field(default_factory=threading.Event)


class TrappedRelay(Relay):
    def __init__(self) -> None:
        super().__init__()
        self.workers: dict[bytes, Worker] = {}  # by Kafka client id
        self.joined: set[Worker | None] = set()
        self.trap: Trap | None = None

    async def answer(self, request: bytes, exchange: Exchange) -> bytes:
        trap, worker = self.trap, self.workers.get(request[10 : wire.body_start(request)])
        api = struct.unpack_from(">h", request)[0]
        if api == _JOIN_GROUP:
            self.joined.add(worker)
        if trap is not None and worker is not None:
            trapped_api, mark = _STEPS[trap.step]
            if api == trapped_api and mark in request:
                self.trap = None
                await self._spring(trap, worker, request, exchange)
        return await super().answer(request, exchange)

    async def _spring(self, trap: Trap, worker: Worker, request: bytes, exchange: Exchange) -> None:
        if trap.action == "cut":  # the write is made, and its receipt is lost
            await super().answer(request, exchange)
        else:
            worker.send_signal(signal.SIGKILL if trap.action == "kill" else signal.SIGSTOP)
        trap.caught = worker
        if trap.action != "freeze":
            raise ConnectionError
        await _until(trap.released.is_set)


class View:
    """What a subscriber holds: the highest revision of each point, episode and so on."""

    def __init__(self) -> None:
        self.latest: dict[tuple[Any, ...], dict[str, Any]] = {}
        self.received = self.conflicts = 0

    def add(self, name: str, payloads: Iterable[bytes]) -> None:
        for message in map(json.loads, payloads):
            self.received += 1
            key = name, *(message[part] for part in _IDENTITY[name])
            held = self.latest.get(key)
            if held is None or held.get("revision", 0) < message.get("revision", 0):
                self.latest[key] = message
            elif held.get("revision") == message.get("revision") and not _same(held, message):
                self.conflicts += 1


def _same(one: Any, other: Any) -> bool:
    """Equal, but for the last digit of a model's output, which depends on the batch."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=2e-3, abs_tol=0.011)
    return bool(one == other)


def undisturbed(records: Sequence[ConsumerRecord]) -> View:
    decode = msgspec.json.Decoder(Reading).decode
    arrivals = [
        Arrival(decode(r.value), position_of(r.offset), f"{r.topic}/{r.partition}", r.offset)
        for r in records
    ]
    output, view = EngineSettings().build_engine().process(arrivals, clock_ms()), View()
    for name in TOPIC_TYPES:
        view.add(name, map(msgspec.json.encode, getattr(output, name)))
    return view


async def _until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(_PATIENCE_S):
        while not condition():  # noqa: ASYNC110 (it waits on other threads and processes)
            await asyncio.sleep(0.05)


class Trial:
    def __init__(self, broker: EmbeddedBroker, relay: TrappedRelay, log: Path, seed: int) -> None:
        self._broker, self._relay, self._log = broker, relay, log
        self._chance = random.Random(seed)
        self._workers: list[Worker] = []
        self._sent: dict[TopicPartition, int] = {}
        self._feeding = True
        self.readings: list[Reading] = []
        self.inputs: list[ConsumerRecord] = []
        self.view = View()

    async def run(self, faults: Sequence[str]) -> None:
        settings = self._broker.settings
        try:
            async with (
                ReadingSender(settings) as sender,
                watch_progress(settings) as progress,
                subscribe(settings, [*TOPIC_TYPES, "readings"]) as subscriber,
                asyncio.TaskGroup() as tasks,
            ):
                self._start_worker()
                feeding = tasks.create_task(self._feed(sender))
                listening = tasks.create_task(self._listen(subscriber))
                for number, fault in enumerate(faults, 1):
                    click.echo(f"{number}: {fault}", err=True)
                    await self._inflict(fault, progress)
                self._feeding = False
                await feeding
                await self._catch_up(progress)
                ends = await subscriber.ends()
                await _until(lambda: subscriber.reached(ends))
                listening.cancel()
            self._check_workers()
        finally:
            for worker in self._relay.workers.values():
                worker.kill()
                worker.wait()

    async def _inflict(self, fault: str, progress: Progress) -> None:
        self._check_workers()
        action, _, step = fault.split() if " " in fault else (fault, "", "")
        if action == "join" or (action in ("leave", "freeze") and len(self._workers) == 1):
            self._start_worker()
        if not step:  # a worker that is still starting would rightly give up
            await self._await(lambda: self._relay.joined >= set(self._workers))
        if action == "outage":
            with self._broker.outage():
                await asyncio.sleep(self._chance.uniform(0.3, 4))
        elif action == "leave" or (action == "join" and len(self._workers) > 3):
            await self._catch_up(progress)
            leaver = self._workers.pop(0)
            leaver.terminate()
            await _until(lambda: leaver.poll() is not None)
            if leaver.returncode != 0:
                raise RuntimeError(f"SIGTERM ended a worker with {leaver.returncode}")
        elif step:
            trap = self._relay.trap = Trap(action, step)
            await self._await(lambda: trap.caught)
            assert trap.caught is not None
            if action == "kill":
                self._workers.remove(trap.caught)
                self._start_worker()
            elif action == "freeze":
                await asyncio.sleep(0.5)  # so that there is input which only a successor can do
                await self._catch_up(progress)
                trap.released.set()
                trap.caught.send_signal(signal.SIGCONT)

    def _start_worker(self) -> None:
        command = [sys.executable, "-m", "vitalmend", "run", "--broker", self._broker.address]
        with self._log.open("ab") as log:
            worker = subprocess.Popen([*command, "--session-timeout-s", "2"], stderr=log)
        self._relay.workers[b"vitalmend-%d" % worker.pid] = worker
        self._workers.append(worker)

    def _check_workers(self) -> None:
        # One that a trap has just killed is no surprise.
        if any(worker.poll() not in (None, -signal.SIGKILL) for worker in self._workers):
            raise RuntimeError("a worker ended by itself:\n" + self._log.read_text()[-3000:])

    async def _await(self, condition: Callable[[], object]) -> None:
        def met() -> object:
            self._check_workers()
            return condition()

        await _until(met)

    async def _catch_up(self, progress: Progress) -> None:
        await asyncio.wait_for(progress.reach(dict(self._sent)), _PATIENCE_S)

    async def _feed(self, sender: ReadingSender) -> None:
        ward = Ward(datetime(2024, 3, 1, tzinfo=UTC))
        readings = ward.history()
        while self._feeding:
            # With all three ICU signals, a long run would overflow the embedded broker's state log.
            readings = [reading for reading in readings if reading.signal in ("glucose", "map")]
            self._sent |= await sender.send(readings)
            self.readings += readings
            await asyncio.sleep(0.25)
            readings = [reading for _ in range(3) for reading in ward.next_minute()]

    async def _listen(self, subscriber: Subscriber) -> None:
        while True:
            for record in await subscriber.poll():
                if (name := record.topic.removeprefix("vitals.")) == "readings":
                    self.inputs.append(record)
                else:
                    self.view.add(name, [record.value])


def run_trial(faults: Sequence[str], seed: int = 1) -> dict[str, Any]:
    relay, started = TrappedRelay(), time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        EmbeddedBroker(TopicSettings(topic_prefix="vitals.", partitions=16), relay=relay) as broker,
    ):
        log = Path(folder, "workers.log")
        trial = Trial(broker, relay, log, seed)
        try:
            asyncio.run(trial.run(faults))
        except BaseException:
            click.echo(log.read_text()[-6000:], err=True)
            raise
        logged = log.read_text()
    expected, held = undisturbed(trial.inputs), trial.view.latest
    real = ("measured", "below_range", "above_range")
    measured = sum(message.get("status") in real for message in held.values())
    return {
        "faults": dict(Counter(faults)),
        "seconds": round(time.monotonic() - started),
        "takeovers": logged.count('"message": "ready"'),
        "state_logs_cut_short": logged.count("cut short"),
        "readings": len(trial.readings),
        "expected": dict(Counter(key[0] for key in expected.latest)),
        "repeated_messages": trial.view.received - expected.received,
        "lost_readings": len(trial.readings) - measured,
        "missing": len(expected.latest.keys() - held.keys()),
        "extra": len(held.keys() - expected.latest.keys()),
        "different": sum(
            not _same(message, held[key]) for key, message in expected.latest.items() if key in held
        ),
        "same_revision_other_content": trial.view.conflicts,
    }


MUST_BE_ZERO = ("lost_readings", "missing", "extra", "different", "same_revision_other_content")


@click.command()
@click.option("--faults", default=100, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(faults: int, seed: int) -> None:
    start_logging("critical")  # the trial's own clients complain of each outage
    plan = [FAULTS[index % len(FAULTS)] for index in range(faults)]
    random.Random(seed).shuffle(plan)
    result = run_trial(plan, seed)
    click.echo(json.dumps(result))
    sys.exit(any(result[name] for name in MUST_BE_ZERO))


if __name__ == "__main__":
    main()
