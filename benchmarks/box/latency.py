"""The time from the start of a `POST /readings` with an urgent low to its page at a local webhook.

python -m benchmarks.box.latency [--lows 100]
"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

import click

from benchmarks.box.rig import Server, Webhook, glucose, history, show, until, webhook


async def page_delay_s(server: Server, hook: Webhook, subject: str) -> float:
    started = time.perf_counter()
    await server.store_readings(glucose(subject, time.time(), 42))
    await until(lambda: hook.first_with(subject))
    return (hook.first_with(subject) or 0) - started


async def measure(lows: int, folder: Path) -> dict[str, float]:
    delays = []
    async with webhook() as hook, Server(folder, hook) as server:
        for number in range(lows):
            subject = f"person-{number:05}"
            await server.store_readings(history(subject, time.time() - 300, 288))
            await asyncio.sleep(0.2)
            delays.append(await page_delay_s(server, hook, subject))
    return {
        "first page, seconds": delays[0],
        "median, seconds": statistics.median(delays),
        "slowest, seconds": max(delays),
    }


@click.command()
@click.option("--lows", default=100)
def main(lows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        show(asyncio.run(measure(lows, Path(folder))))


if __name__ == "__main__":
    main()
