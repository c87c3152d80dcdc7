"""`low_soon` as the live engine raises it: `python -m benchmarks.low_soon_rates DATA`.

Replays the first days of each `test` person, beside the rates that `evaluate forecast` works out.
"""

from pathlib import Path

import click
import numpy as np
import polars as pl
from numpy.typing import NDArray

import vitalmend
from vitalmend.models.durations import DAY_MS
from vitalmend.models.forecast.runner import GlucoseForecaster
from vitalmend.models.queries import Trace
from vitalmend.stream.clinical.low_soon import DEFAULT_CHANCE
from vitalmend.training.forecast.alarms import tally
from vitalmend.training.forecast.evaluate import KINDS
from vitalmend.training.forecast.held_out import HeldOut
from vitalmend.training.intervals.stretches import stretch_from
from vitalmend.training.people import load_records


def replayed_warnings(trace: Trace, lengths: list[int]) -> NDArray[np.int64]:
    """When each warning started. `lengths` cuts the trace into subjects."""
    frame = pl.DataFrame(
        {
            "subject": np.repeat(np.arange(len(lengths)), lengths).astype(str),
            "time": pl.Series(trace.times).cast(pl.Datetime("ms", "UTC")),
            "glucose": trace.values.astype(np.float64).round(2),
        }
    )
    alerts = vitalmend.replay(frame, on_note=lambda _: None)["alerts"]
    starts = alerts.filter(kind="low_soon", state="started")["start"]
    return starts.dt.epoch("ms").sort().to_numpy()


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--days", default=30, show_default=True)
def main(data: Path, days: int) -> None:
    records, forecaster = load_records(data, ["glucose"], ["test"]), GlucoseForecaster()
    for kind in ("Type 1", "Mostly no diabetes"):
        series = [
            stretch_from(r.series, 0, days * DAY_MS) for r in records if r.cohort in KINDS[kind]
        ]
        series = [one for one in series if (one.cadences == 5).all()]
        people = HeldOut(series, forecaster, 5)
        click.echo(f"{kind}: {people.lows.days:.0f} days, {len(people.lows.events)} lows")
        for path, warnings in {
            "engine": replayed_warnings(people.trace, [len(one.times) for one in series]),
            "evaluate": people.warnings(DEFAULT_CHANCE),
        }.items():
            caught, false, _ = tally(people.lows, warnings)
            click.echo(
                f"  {path}: {len(warnings)} warnings, {false:.2f} false a day, {caught:.0%} caught"
            )


if __name__ == "__main__":
    main()
