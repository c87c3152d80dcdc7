"""CPU time and peak memory of the library and the commands, on the public recordings.

python benchmarks/recordings.py ../shared/data [--before /path/to/an/older/checkout]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import click
import polars as pl

import vitalmend

_PEOPLE, _CALLS = 9, 3
# A child's peak memory starts at its parent's, so a small process starts the command.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def fortnights(data: Path) -> list[pl.DataFrame]:
    table = pl.read_parquet(data / "cgm/azt1d.parquet")
    first = table.filter(pl.col("time") < pl.col("time").min().over("subject") + timedelta(14))
    return first.partition_by("subject")[:_PEOPLE]


def warm_call_ms(name: str, frame: pl.DataFrame) -> float:
    seconds = []
    for _ in range(_CALLS):
        started = time.process_time()
        getattr(vitalmend, name)(frame, on_note=len)
        seconds.append(time.process_time() - started)
    return 1000 * min(seconds)


def command_cost(arguments: list[str | Path], checkout: Path | None = None) -> str:
    """In a process of its own. An older checkout has its command in `agent.cli`."""
    package = "" if checkout else "vitalmend."
    script = f"from {package}agent.cli import main; main()"
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-c", script, *arguments]
    seconds, kilobytes = map(float, subprocess.check_output(command, cwd=checkout).split())
    return f"{seconds:6.1f} s {kilobytes / 1024:6.0f} MB"


@click.command(help=__doc__.splitlines()[0])
@click.argument("data", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--before", type=click.Path(exists=True, path_type=Path), help="Run this one too.")
@click.option("--only", default="", help="Run the rows whose name holds this text.")
def main(data: Path, before: Path | None, only: str) -> None:
    people = fortnights(data)
    for name in ("read", "fill", "report", "forecast", "embed", "replay"):
        if only in (label := f"vitalmend.{name}, one fortnight, warm"):
            costs = [warm_call_ms(name, person) for person in people]
            click.echo(f"{label:44}{statistics.median(costs):6.0f} ms, at most {max(costs):.0f}")

    with tempfile.TemporaryDirectory() as folder:
        people[0].write_csv(one := Path(folder, "one.csv"))
        stays = data / "icu/challenge2009.parquet"
        table = pl.read_parquet(stays)
        copies = (table.with_columns(pl.col("subject") + f"-{copy}") for copy in range(4))
        pl.concat(copies).write_parquet(more_stays := Path(folder, "stays.parquet"))
        jobs: dict[str, list[str | Path]] = {
            "report --json, one fortnight": ["report", one, "--json"],
            "report --json, 20 people's months": [
                "report", data / "cgm/brist1d_open.parquet", "--json",
            ],
            "report --json, 56 ICU stays": ["report", stays, "--json"],
            "report --html, 56 ICU stays": ["report", stays, "--html"],
            "report --json, 224 ICU stays": ["report", more_stays, "--json"],
            "embed, 24 people's weeks": ["embed", data / "cgm/azt1d.parquet"],
            "embed, 20 people's months": ["embed", data / "cgm/brist1d_open.parquet"],
        }  # fmt: skip
        for label, arguments in jobs.items():
            if only in label:
                earlier = f"   before: {command_cost(arguments, before)}" if before else ""
                click.echo(f"{label:44}{command_cost(arguments)}{earlier}")


if __name__ == "__main__":
    main()
