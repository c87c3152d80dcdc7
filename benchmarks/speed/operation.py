"""A worker outside the contest: nearly idle, and taking over a large state."""

import asyncio
import time
from datetime import UTC, datetime

from msgspec.structs import replace

from benchmarks.speed.contenders import Bench, start
from vitalmend.agent.kafka.outbox import home_partition
from vitalmend.agent.kafka.progress import watch_progress
from vitalmend.agent.kafka.sender import ReadingSender
from vitalmend.stream.readings import Reading

_QUIET_SUBJECTS, _QUIET_PER_SECOND, _QUIET_SECONDS = 10_000, 33, 30
_UNCOMPACTED_WRITES = 12  # of each stream's head: an hour's
_PATIENCE_S = 600


async def quiet_share_of_a_core(bench: Bench) -> float:
    """At the rate of 10,000 five-minute sensors, with each reading sent alone."""
    *warm, last = bench.workload.rounds(_QUIET_SUBJECTS, 14)
    async with (
        asyncio.timeout(_PATIENCE_S),
        start(bench, "vitalmend", _QUIET_SUBJECTS) as worker,
        ReadingSender(worker.settings) as sender,
        watch_progress(worker.settings) as progress,
    ):
        for readings in warm:
            await progress.reach(await sender.send(readings))
        started, spent, ends = time.perf_counter(), worker.cpu_seconds(), {}
        for number, reading in enumerate(last[: _QUIET_PER_SECOND * _QUIET_SECONDS]):
            await asyncio.sleep(started + number / _QUIET_PER_SECOND - time.perf_counter())
            ends |= await sender.send([reading])
        await progress.reach(ends)
        return (worker.cpu_seconds() - spent) / (time.perf_counter() - started)


async def takeover_seconds(bench: Bench, streams: int) -> tuple[float, float]:
    """From a worker's start until it has done a reading on every partition, and its CPU time."""
    reading = Reading("", "glucose", datetime.now(UTC), 100.0)
    async with (
        asyncio.timeout(_PATIENCE_S),
        start(bench, "vitalmend", streams, _UNCOMPACTED_WRITES) as worker,
        ReadingSender(worker.settings) as sender,
        watch_progress(worker.settings) as progress,
    ):
        started, partitions = time.perf_counter(), worker.settings.partitions
        names = {home_partition(f"new-{n}", partitions): f"new-{n}" for n in range(1000)}
        await progress.reach(
            await sender.send([replace(reading, subject=n) for n in names.values()])
        )
        return time.perf_counter() - started, worker.cpu_seconds()
