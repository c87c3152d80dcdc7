"""Measures a contender through the broker: CPU per reading, latency, and its output."""

import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass
from itertools import islice, zip_longest

import msgspec
import numpy as np

from benchmarks.speed.contenders import PARTITIONS, Bench, Contender, start
from benchmarks.speed.peers.logic import new_engine
from benchmarks.speed.workload import ROUNDS
from vitalmend.agent.host.clock import clock_ms
from vitalmend.agent.kafka.outbox import home_partition
from vitalmend.agent.kafka.progress import watch_progress
from vitalmend.agent.kafka.sender import ReadingSender
from vitalmend.agent.kafka.subscriber import Subscriber, subscribe
from vitalmend.stream.messages import TOPIC_TYPES, TracePoint
from vitalmend.stream.readings import Arrival, Reading, position_of

WARM_ROUNDS = 12  # an hour: every cache is filled, and every subject is in the new owner's epoch
TIMED_ROUNDS = 24
_LATENCY_SECONDS = 12
_SEND_EVERY_S = 0.005
_PATIENCE_S = 120
_TOLERANCE = 0.11  # one step of the last digit that a fill is published with
_VECTOR_TOLERANCE = 1e-3


@dataclass
class Script:
    """The rounds, and what the engine alone makes of the warm and the timed ones."""

    subjects: int
    rounds: list[list[Reading]]
    totals: list[int]  # messages so far, after each round
    messages: dict[str, list]


@dataclass
class Result:
    cpu_us: float  # per reading
    p99_ms: float | None = None
    resident_mb: float | None = None


def write_script(bench: Bench, subjects: int) -> Script:
    engine = new_engine()
    bench.workload.seed(engine, subjects)
    rounds = list(bench.workload.rounds(subjects, ROUNDS))
    script = Script(subjects, rounds, [], {topic: [] for topic in TOPIC_TYPES})
    offsets = Counter()
    for readings in rounds[: WARM_ROUNDS + TIMED_ROUNDS]:
        arrivals = [
            Arrival(reading, position_of(offset), "readings", offset)
            for reading, (_, offset) in zip(readings, _places(readings, offsets), strict=True)
        ]
        output = engine.process(arrivals, clock_ms())
        for topic, messages in script.messages.items():
            messages += getattr(output, topic)
        script.totals.append(sum(map(len, script.messages.values())))
    return script


async def measure(bench: Bench, name: str, script: Script, latency: bool = True) -> Result:
    """Rounds go one at a time, so that no batch holds two readings of a subject, as in real use."""
    received = []
    async with (
        start(bench, name, script.subjects) as contender,
        ReadingSender(contender.settings) as sender,
        watch_progress(contender.settings) as progress,
        AsyncExitStack() as stack,
    ):
        subscriber = await stack.enter_async_context(subscribe(contender.settings, TOPIC_TYPES))

        async def play(first: int, stop: int) -> float:
            for readings, total in zip(
                script.rounds[first:stop], script.totals[first:stop], strict=True
            ):
                ends = await sender.send(readings)
                await _receive(contender, subscriber, received, total)
            async with asyncio.timeout(_PATIENCE_S):
                await progress.reach(ends)  # and so the state is stored
            return contender.cpu_seconds()

        timed = slice(WARM_ROUNDS, WARM_ROUNDS + TIMED_ROUNDS)
        before = await play(0, timed.start)
        seconds = await play(timed.start, timed.stop) - before
        result = Result(seconds / sum(map(len, script.rounds[timed])) * 1e6)
        result.resident_mb = contender.process.memory_info().rss / 1e6
        _check_output(contender, received, script)
        received.clear()
        if latency:
            await stack.aclose()  # the other topics would only load the driver
            async with subscribe(contender.settings, ["traces"], from_start=False) as traces:
                result.p99_ms = await _p99_ms(sender, traces, script, 0.5e6 / result.cpu_us)
    return result


async def measure_transport(bench: Bench, script: Script) -> Result:
    """With a backlog to read, where it costs least."""
    readings = [reading for one_round in script.rounds[:TIMED_ROUNDS] for reading in one_round]
    async with (
        start(bench, "bare", 0) as contender,
        ReadingSender(contender.settings) as sender,
        watch_progress(contender.settings) as progress,
    ):
        seconds = []
        for _ in range(9):
            async with asyncio.timeout(_PATIENCE_S):
                await progress.reach(await sender.send(readings))
            seconds.append(contender.cpu_seconds())
    return Result((seconds[-1] - seconds[0]) / (len(readings) * (len(seconds) - 1)) * 1e6)


def _places(readings: list[Reading], offsets: Counter) -> list[tuple[int, int]]:
    """The partition and the offset that each reading gets."""
    places = []
    for reading in readings:
        partition = home_partition(reading.subject, PARTITIONS)
        places.append((partition, offsets[partition]))
        offsets[partition] += 1
    return places


async def _receive(
    contender: Contender, subscriber: Subscriber, received: list, total: int
) -> None:
    async with asyncio.timeout(_PATIENCE_S):
        while len(received) < total:
            received += await subscriber.poll()
            contender.cpu_seconds()  # raises if it has stopped


def _check_output(contender: Contender, received: list, script: Script) -> None:
    for topic, expected in script.messages.items():
        name = contender.settings.topic(topic)
        theirs = [msgspec.json.decode(record.value) for record in received if record.topic == name]
        ours = msgspec.json.decode(msgspec.json.encode(expected))
        for messages in (ours, theirs):
            messages.sort(key=lambda one: (one["subject"], one["revision"], one.get("id", "")))
        tolerance = _VECTOR_TOLERANCE if topic == "embeddings" else _TOLERANCE
        for own, other in zip_longest(ours, theirs):
            if not _close(own, other, tolerance):
                raise RuntimeError(f"{contender.name} published {other}, and the engine {own}")


def _close(ours, theirs, tolerance: float) -> bool:
    if ours == theirs:
        return True
    if isinstance(ours, dict) and ours.keys() == theirs.keys():
        return all(_close(ours[key], theirs[key], tolerance) for key in ours)
    if isinstance(ours, list) and len(ours) == len(theirs):
        return all(_close(*pair, tolerance) for pair in zip(ours, theirs, strict=True))
    return type(ours) is type(theirs) is float and abs(ours - theirs) <= tolerance


async def _p99_ms(
    sender: ReadingSender, subscriber: Subscriber, script: Script, per_second: float
) -> float:
    """From when a closing reading was due to be sent to when a subscriber has its fill."""
    offsets, played = Counter(), WARM_ROUNDS + TIMED_ROUNDS
    for readings in script.rounds[:played]:
        _places(readings, offsets)
    ahead = (reading for readings in script.rounds[played:] for reading in readings)
    readings = list(islice(ahead, round(per_second * _LATENCY_SECONDS)))
    turn = {place: number for number, place in enumerate(_places(readings, offsets))}
    started, waits = time.perf_counter(), {}

    async def feed() -> None:
        sent = 0
        while sent < len(readings):
            await asyncio.sleep(_SEND_EVERY_S)
            due = min(int((time.perf_counter() - started) * per_second), len(readings))
            await sender.send(readings[sent:due])
            sent = due

    feeding, unseen = asyncio.create_task(feed()), len(readings)
    async with asyncio.timeout(_PATIENCE_S):
        while unseen:
            records = await subscriber.poll()
            now = time.perf_counter()
            for record in records:
                unseen -= b'"status":"measured"' in record.value
                if b'"final":false' in record.value:
                    fill = msgspec.json.decode(record.value, type=TracePoint)
                    place = (
                        home_partition(fill.subject, PARTITIONS),
                        fill.revision // position_of(1),
                    )
                    waits[place] = now - started - turn[place] / per_second
    await feeding
    return float(np.percentile(list(waits.values()), 99)) * 1000
