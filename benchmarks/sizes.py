"""Each file command at a usual size and at ten times it: `python -m benchmarks.sizes DATA`."""

import tempfile
from pathlib import Path

import click
import polars as pl

from benchmarks.command_cost import command_cost

_USUAL_ROWS = {"cgm/brist1d_open": 40_000, "icu/mimic2_excerpts": 10_000}
_OF_ANY_SIGNAL = ("fill", "report", "report --html", "report --by day", "replay")
_OF_GLUCOSE = ("forecast", "embed")


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(data: Path) -> None:
    """Prints CPU time and peak memory as a Markdown table."""
    click.echo("| Command | Usual | Ten times |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for cohort, rows in _USUAL_ROWS.items():
            table = pl.read_parquet(data / f"{cohort}.parquet")
            table.head(rows).write_csv(usual := scratch / "usual.csv")
            table.head(10 * rows).write_csv(large := scratch / "large.csv")
            command_cost("report", usual, scratch=scratch)  # compiles the modules
            for name in _OF_ANY_SIGNAL + (_OF_GLUCOSE if "glucose" in table else ()):
                out = ("--out", scratch / "out") if name == "replay" else ()
                costs = (
                    str(command_cost(*name.split(), path, *out, scratch=scratch))
                    for path in (usual, large)
                )
                click.echo(f"| `{name}`, {rows:,} rows of {cohort} | {' | '.join(costs)} |")


if __name__ == "__main__":
    main()
