"""CPU time and peak memory of the library and the file commands, on the public recordings.

python -m benchmarks.recordings path/to/data [--before path/to/an/older/checkout]
"""

import statistics
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import click
import polars as pl

import vitalmend
from benchmarks.command_cost import command_cost

_FUNCTIONS = ("read", "forecast", "fill", "embed", "report", "replay")
_COHORTS = ("brist1d_open", "azt1d")  # with few gaps, and with about nine a day
_PEOPLE = 9
_CALLS = 3


def fortnights(path: Path) -> list[pl.DataFrame]:
    """The first two weeks of some people whose sensor reads every five minutes."""
    table, times = pl.read_parquet(path), pl.col("time")
    first = table.filter(times < times.min().over("subject") + timedelta(14))
    return first.filter(pl.len().over("subject") > 12 * 288).partition_by("subject")[:_PEOPLE]


def warm_call_ms(name: str, frame: pl.DataFrame) -> float:
    seconds = []
    for _ in range(1 if name == "replay" else _CALLS):
        started = time.process_time()
        getattr(vitalmend, name)(frame, on_note=len)
        seconds.append(time.process_time() - started)
    return 1000 * min(seconds)


def time_library(data: Path) -> None:
    cohorts = [fortnights(data / "cgm" / f"{name}.parquet") for name in _COHORTS]
    click.echo(f"| One fortnight, warm: median (slowest) | {' | '.join(_COHORTS)} |\n|---|---|---|")
    for name in _FUNCTIONS:
        warm_call_ms(name, cohorts[0][0])
        costs = ([warm_call_ms(name, person) for person in people] for people in cohorts)
        cells = (f"{statistics.median(own):,.0f} ({max(own):,.0f}) ms" for own in costs)
        click.echo(f"| `vitalmend.{name}` | {' | '.join(cells)} |")


def time_commands(data: Path, before: Path | None, only: str, scratch: Path) -> None:
    def saved(name: str, table: pl.DataFrame) -> Path:
        table.write_csv(path := scratch / f"{name}.csv")
        return path

    months = pl.read_parquet(data / "cgm/brist1d_open.parquet")
    stays = pl.read_parquet(icu := data / "icu/challenge2009.parquet")
    copies = (stays.with_columns(pl.col("subject") + f"-{copy}") for copy in range(4))
    pl.concat(copies).write_parquet(more_stays := scratch / "stays.parquet")
    day, out = saved("day", months.head(288)), ("--out", scratch / "out")
    weeks = saved("weeks", pl.concat(fortnights(data / "cgm/azt1d.parquet")))
    jobs: dict[str, tuple[object, ...]] = {
        "`fill`, one day": ("fill", day),
        "`report`, one day": ("report", day),
        "`report`, 56 ICU stays": ("report", icu, "--json"),
        "`report`, 224 ICU stays": ("report", more_stays, "--json"),
        "`embed`, 400,000 readings of months": ("embed", saved("long", months.head(400_000))),
        "`replay`, 40,000 readings of months": ("replay", saved("one", months.head(40_000)), *out),
        "`replay`, nine fortnights with many gaps": ("replay", weeks, *out),
        "`replay`, 12,000 ICU minutes": ("replay", saved("icu", stays.head(12_000)), *out),
    }
    for checkout in {None, before}:  # compiles the modules
        command_cost("replay", day, *out, scratch=scratch, checkout=checkout)
        command_cost("report", day, scratch=scratch, checkout=checkout)
    click.echo("| Command | Now | Before | Times as fast |\n|---|---|---|---|")
    for label, arguments in jobs.items():
        if only not in label:
            continue
        now, cells = command_cost(*arguments, scratch=scratch), " | "
        if before and more_stays not in arguments:  # that would take several GB
            earlier = command_cost(*arguments, scratch=scratch, checkout=before)
            cells = f"{earlier} | {earlier.seconds / now.seconds:.1f}"
        click.echo(f"| {label} | {now} | {cells} |")


@click.command(help=__doc__.splitlines()[0])
@click.argument("data", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--before", type=click.Path(exists=True, path_type=Path), help="Run this one too.")
@click.option("--only", default="", help="`library`, or a part of the name of a command's row.")
def main(data: Path, before: Path | None, only: str) -> None:
    if only in ("", "library"):
        time_library(data)
    if only != "library":
        with tempfile.TemporaryDirectory() as scratch:
            time_commands(data, before, only, Path(scratch))


if __name__ == "__main__":
    main()
