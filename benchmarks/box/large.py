"""`serve` on one core with many subjects.

    python -m benchmarks.box.large ward [--subjects 10000] [--hours 168] [--rounds 12]
    python -m benchmarks.box.large backfill [--subjects 1000]

`ward` loads each subject's history, restarts, and then sends rounds of five-minute readings, each
in its own request. `backfill` posts every subject's week at once, and a second later someone
else's urgent low. The process is held to one core, and CPU seconds are given beside the clock's.
"""

import asyncio
import json
import os
import resource
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks.box.latency import page_delay_s
from benchmarks.box.rig import Server, glucose, history, show, webhook


def _hold_to_one_core(server: Server) -> None:
    for thread in server.process.threads():
        os.sched_setaffinity(thread.id, {max(os.sched_getaffinity(0))})


async def _send_all(server: Server, messages: Iterator[object], at_once: int) -> None:
    async def send() -> None:
        for message in messages:
            await server.store_readings(message)

    await asyncio.gather(*(send() for _ in range(at_once)))


async def _ward(count: int, hours: int, rounds: int, folder: Path) -> dict[str, float]:
    subjects = [f"person-{number:05}" for number in range(count)]
    start = time.time() - 300 * (rounds + 1)
    async with webhook() as hook, Server(folder, hook) as server:
        await _send_all(server, (history(one, start, 12 * hours) for one in subjects), 4)
        await server.stop()
        await server.start()
        _hold_to_one_core(server)
        ready_cpu_s, written_mb = server.cpu_s, server.written_mb
        # `recorded` makes each reading count as fresh, so it causes all the work of a live one.
        live = (
            glucose(subject, start + 300 * step, 120 + step, recorded=True)
            for step in range(1, rounds + 1)
            for subject in subjects
        )
        # One at a time, as at their real pace: no two readings share a batch or a commit.
        started = time.perf_counter()
        await _send_all(server, live, 1)
        seconds, cpu_s = time.perf_counter() - started, server.cpu_s - ready_cpu_s
        return {
            "from start to ready, CPU seconds": ready_cpu_s,
            "the live readings, seconds": seconds,
            "the live readings, CPU seconds": cpu_s,
            "CPU at their real pace, % of a core": 100 * cpu_s / (300 * rounds),
            "written in a day at that pace, MB": (server.written_mb - written_mb) * 288 / rounds,
            "a low's page, seconds": await page_delay_s(server, hook, "someone-else"),
            "peak memory, MB": server.peak_mb,
        }


async def _backfill(count: int, folder: Path) -> dict[str, float]:
    now = time.time()
    weeks = [json.dumps(history(f"person-{n:05}", now, 2016)).encode() for n in range(count)]
    async with webhook() as hook, Server(folder, hook) as server:
        _hold_to_one_core(server)
        started, ready_cpu_s = time.perf_counter(), server.cpu_s
        loading = asyncio.gather(*map(server.store_readings, weeks))
        await asyncio.sleep(1)
        before_cpu_s = server.cpu_s
        delay_s = await page_delay_s(server, hook, "someone-else")
        delay_cpu_s = server.cpu_s - before_cpu_s
        await loading
        return {
            "the low's page, seconds": delay_s,
            "the low's page, CPU seconds": delay_cpu_s,
            "all the weeks, seconds": time.perf_counter() - started,
            "all the weeks, CPU seconds": server.cpu_s - ready_cpu_s,
            "peak memory, MB": server.peak_mb,
        }


@click.group()
def main() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65_536), most))


@main.command()
@click.option("--subjects", default=10_000)
@click.option("--hours", default=168, help="Of each subject's history.")
@click.option("--rounds", default=12, help="Live readings for each subject.")
def ward(subjects: int, hours: int, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        show(asyncio.run(_ward(subjects, hours, rounds, Path(folder))))


@main.command()
@click.option("--subjects", default=1000)
def backfill(subjects: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        show(asyncio.run(_backfill(subjects, Path(folder))))


if __name__ == "__main__":
    main()
