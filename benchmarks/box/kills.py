"""Kills `serve` at random moments, and compares its export with that of an undisturbed twin.

    python -m benchmarks.box.kills [--kills 200] [--seed 1]

Each subject sends two hours with a gap, then single readings that end in an urgent low. A message
is sent again only if it was not acknowledged. One kill in eight falls while the process starts.
"""

import asyncio
import itertools
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import aiohttp
import click

from benchmarks.box.forked import Forked
from benchmarks.box.rig import VITALMEND, Server, glucose, history, show, until, webhook

if TYPE_CHECKING:
    import polars as pl

MUST_BE_ZERO = ("acknowledged readings lost", "pages lost", "exported rows that differ")
# The two processes have the same input, but not at the same moment.
_CLOCK_COLUMNS = ["paged_at"]
_FLAGS = ("--no-data-after", "1d")

Message = list[dict[str, Any]]


def _messages() -> Iterator[Message]:
    for number in itertools.count():
        subject, now = f"person-{number:05}", time.time()
        yield history(subject, now - 900, 24)
        for ago, value in ((600, 120), (300, 118), (0, 42)):
            yield [glucose(subject, now - ago, value)]


class _QuickServer(Server):
    async def _spawn(self) -> Forked:
        return await Forked().start(self._arguments, self._environment)


class _Sender:
    def __init__(self, server: Server) -> None:
        self.acknowledged: list[Message] = []
        self._server, self._messages = server, _messages()
        self.unanswered = next(self._messages)

    async def send_one(self) -> None:
        await self._server.store_readings(self.unanswered)
        self.acknowledged.append(self.unanswered)
        self.unanswered = next(self._messages)

    async def until_acknowledged(self, more: int) -> None:
        count = len(self.acknowledged) + more
        await until(lambda: len(self.acknowledged) >= count)

    async def send_until_killed(self) -> None:
        with suppress(aiohttp.ClientError):
            while True:
                await self.send_one()


async def trial(kills: int, seed: int, folder: Path) -> dict[str, float]:
    chance = random.Random(seed)
    async with (
        webhook() as hook,
        _QuickServer(folder / "killed", hook, _FLAGS) as server,
        _QuickServer(folder / "twin", None, _FLAGS) as twin,
    ):
        sender, copied, done = _Sender(server), 0, 0
        while done < kills:
            sending = asyncio.create_task(sender.send_until_killed())
            await sender.until_acknowledged(chance.randrange(8))
            await asyncio.sleep(chance.uniform(0, 0.03))
            await server.kill()
            await sending
            done += 1
            if done % 8 == 1 and done < kills:
                await server.launch()
                await asyncio.sleep(chance.random() * server.start_s)
                await server.kill()
                done += 1
            await server.start()
            await sender.send_one()
            for message in sender.acknowledged[copied:]:
                await twin.store_readings(message)
            copied = len(sender.acknowledged)
        readings = [reading for message in sender.acknowledged for reading in message]
        lows = [reading["subject"] for reading in readings if reading["value"] < 54]
        with suppress(TimeoutError):
            await until(lambda: all(map(hook.first_with, reversed(lows))), 120)
    killed, undisturbed = _export(server.store), _export(twin.store)
    measured = killed["traces"].filter(status="measured")
    held = {(subject, at.isoformat()) for subject, at in measured["subject", "time"].rows()}
    return {
        "kills": done,
        "acknowledged readings": len(readings),
        "acknowledged readings lost": sum((r["subject"], r["time"]) not in held for r in readings),
        "urgent lows": len(lows),
        "pages lost": sum(hook.first_with(subject) is None for subject in lows),
        "pages repeated": sum(
            sum(subject in text for _, text in hook.pages) > 1 for subject in lows
        ),
        "exported rows": sum(map(len, undisturbed.values())),
        "exported rows that differ": sum(
            len(_rows(table) ^ _rows(undisturbed[topic])) for topic, table in killed.items()
        ),
    }


def _export(store: Path) -> "dict[str, pl.DataFrame]":
    import polars as pl  # not at the top, which each forked process runs again

    out = store.with_suffix(".tables")
    subprocess.run([*VITALMEND, "export", "--store", store, "--out", out], check=True)
    return {path.stem: pl.read_parquet(path) for path in out.iterdir()}


def _rows(table: "pl.DataFrame") -> set[str]:
    return set(table.drop(_CLOCK_COLUMNS, strict=False).write_ndjson().splitlines())


@click.command()
@click.option("--kills", default=200)
@click.option("--seed", default=1)
def main(kills: int, seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        figures = asyncio.run(trial(kills, seed, Path(folder)))
    show(figures)
    raise SystemExit(any(figures[name] for name in MUST_BE_ZERO))


if __name__ == "__main__":
    main()
