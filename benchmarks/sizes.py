"""Times each command at a usual size and at ten times it: `python -m benchmarks.sizes DATA`.

The recordings are of cohorts that `make bench` does not use.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
import polars as pl

from benchmarks.speed.workload import as_arrivals
from vitalmend.agent.settings.engine import EngineSettings
from vitalmend.stream.inputs.files import read_files

USUAL_ROWS = 40_000
USUAL_STREAMS = 10
_DAY = 288


def process_cost(*arguments: object) -> str:
    command = [sys.executable, "-m", "vitalmend", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"vitalmend {arguments[0]} failed")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1000:,.0f} MB"


def engine_costs(table: Path, streams: int) -> tuple[str, str]:
    """A restore of full streams, and then a day's backfill into each."""
    engine, template = EngineSettings().build_engine(), next(read_files([table]).batches(7 * _DAY))
    readings = [arrival.reading for arrival in template]
    backfill = readings[5 * _DAY : 6 * _DAY]
    engine.process(as_arrivals(readings[: 5 * _DAY] + readings[6 * _DAY :], 0), None)
    engine.take_changes()
    parts = engine.snapshot(readings[0].subject)

    started = time.process_time()
    for number in range(streams):
        engine.restore(str(number), parts)
    restored = time.process_time()
    for number in range(streams):
        for reading in backfill:
            reading.subject = str(number)
        engine.process(as_arrivals(backfill, len(readings)), None)
        engine.take_changes()
    return f"{(restored - started) * 1000:.0f} ms", f"{time.process_time() - restored:.1f} s"


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(data: Path) -> None:
    """Prints CPU time and peak memory as a Markdown table."""
    glucose = pl.read_parquet(data / "cgm" / "brist1d_open.parquet")
    icu = pl.read_parquet(data / "icu" / "mimic2_excerpts.parquet")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def table(source: pl.DataFrame, rows: int) -> Path:
            source.head(rows).write_csv(path := folder / "table.csv")
            return path

        def row(name: str, cost: Callable[[int], str]) -> None:
            click.echo(f"| {name} | {cost(1)} | {cost(10)} |")

        click.echo("| | Usual | Ten times |\n|---|---|---|")
        out = ["--out", folder / "out"]
        for command in (["fill"], ["replay", *out], ["embed"], ["report"], ["report", "--html"]):
            name = " ".join(word for word in command if isinstance(word, str))
            row(
                f"`{name}`, {USUAL_ROWS:,} glucose readings",
                lambda times, c=command: process_cost(*c, table(glucose, USUAL_ROWS * times)),
            )
        row(
            f"`replay --out`, {USUAL_ROWS // 4:,} ICU minutes of {icu.width - 2} signals",
            lambda times: process_cost("replay", table(icu, USUAL_ROWS // 4 * times), *out),
        )
        five_minute = glucose.filter(
            pl.col("time").diff().median().over("subject") < pl.duration(minutes=6)
        )
        week = table(five_minute, 7 * _DAY)
        costs = {times: engine_costs(week, USUAL_STREAMS * times) for times in (1, 10)}
        row(f"Engine: restore {USUAL_STREAMS} full streams", lambda times: costs[times][0])
        row("Engine: a 24-hour backfill into each", lambda times: costs[times][1])
        row(
            f"`train cair --rounds 3`, {USUAL_ROWS * 2:,} readings",
            lambda times: process_cost(
                *("train", "cair", table(glucose, USUAL_ROWS * 2 * times), "--rounds", 3),
                *("--out", folder / f"model-{times}"),
            ),
        )


if __name__ == "__main__":
    main()
