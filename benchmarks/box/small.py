"""What five subjects with a week of history cost: memory, CPU, start-up time and disk writes.

    python -m benchmarks.box.small [--every 300] [--folder DIR]

A day's readings are sent one by one, each in its own request and commit, as fast as they are
taken. Their CPU time is spread over 24 hours and added to that of a minute's idling. The folder
must be on a real disk, since Linux counts no writes to a tmpfs.
"""

import asyncio
import tempfile
import time
from pathlib import Path

import click

from benchmarks.box.latency import page_delay_s
from benchmarks.box.rig import Server, history, show, webhook

SUBJECTS = [f"person-{number}" for number in range(5)]
DAY_S = 86_400


async def measure(every_s: int, idle_s: float, folder: Path) -> dict[str, float]:
    per_day, now = DAY_S // every_s, time.time()
    weeks = [history(one, now - 300, 8 * per_day, every_s) for one in SUBJECTS]
    async with webhook() as hook, Server(folder, hook) as server:
        for week in weeks:
            for start in range(0, len(week) - per_day, 2016):
                await server.store_readings(week[start : min(start + 2016, len(week) - per_day)])
        loading_mb = server.peak_mb
        await server.stop()
        size = _size_mb(folder)
        await server.start()
        ready_s, ready_cpu_s = server.start_s, server.cpu_s
        written_mb = server.written_mb
        for moment in zip(*(week[-per_day:] for week in weeks), strict=True):
            for reading in moment:
                # `recorded` makes it count as fresh, so it causes all the work of a live one.
                await server.store_readings(reading | {"recorded": True})
        await page_delay_s(server, hook, SUBJECTS[0])
        for path in ("ward", f"subject?subject={SUBJECTS[0]}", f"embedding?subject={SUBJECTS[0]}"):
            async with server.client.get(f"{server.url}api/{path}", raise_for_status=True):
                pass
        day_cpu_s, written_mb = server.cpu_s - ready_cpu_s, server.written_mb - written_mb
        before_cpu_s, before_mb = server.cpu_s, server.written_mb
        await asyncio.sleep(idle_s)
        idle_share = (server.cpu_s - before_cpu_s) / idle_s
        written_mb += (server.written_mb - before_mb) * DAY_S / idle_s
        peak_mb = server.peak_mb
        await server.stop()
    return {
        "peak memory, MB": peak_mb,
        "peak memory while loading the week, MB": loading_mb,
        "CPU while idle, % of a core": 100 * idle_share,
        "CPU in all, % of a core": 100 * (idle_share + day_cpu_s / DAY_S),
        "from start to ready, seconds": ready_s,
        "from start to ready, CPU seconds": ready_cpu_s,
        "written in a day, MB": written_mb,
        "growth of the store in a day, MB": _size_mb(folder) - size,
    }


def _size_mb(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.iterdir()) / 1e6


@click.command()
@click.option("--every", default=300, help="Seconds between a subject's readings.")
@click.option("--idle", default=60.0, help="Seconds of idling to measure.")
@click.option("--folder", help="Where to put the store.")
def main(every: int, idle: float, folder: str | None) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as store:
        show(asyncio.run(measure(every, idle, Path(store))))


if __name__ == "__main__":
    main()
