"""The CPU time of forecasts and burden intervals: `python -m benchmarks.forecast_speed DATA`."""

import time
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np

from vitalmend.models.durations import DAY_MS
from vitalmend.models.forecast.habits import habits_of
from vitalmend.models.forecast.runner import GlucoseForecaster
from vitalmend.models.queries import FORECAST_HISTORY_MS, ForecastQueries, Trace, after_readings
from vitalmend.stream.clinical.burden import summarise
from vitalmend.stream.clinical.intervals import intervals
from vitalmend.stream.clinical.rules import rules_for
from vitalmend.training.intervals.stretches import as_points
from vitalmend.training.people import load_records


def microseconds(work: Callable[[], object], items: int) -> str:
    """Per item, the least of several runs."""
    took = []
    for _ in range(7):
        started = time.process_time()
        work()
        took.append(time.process_time() - started)
    return f"{min(took) / items * 1e6:.1f} µs"


def separate_histories(trace: Trace, count: int) -> ForecastQueries:
    """As the engine asks: each query brings its own readings and habits."""
    newest = np.linspace(1000, len(trace.times) - 1, count).astype(np.intp)
    oldest = trace.times.searchsorted(trace.times[newest] - FORECAST_HISTORY_MS)
    places = np.concatenate([np.arange(a, b + 1) for a, b in zip(oldest, newest, strict=True)])
    ends = np.cumsum(newest - oldest + 1)
    shared = after_readings(trace, newest, 70)
    habits, rows = habits_of(shared)
    own = shared._replace(starts=np.r_[0, ends[:-1]], ends=ends, habits=habits[rows])
    return own._replace(times=trace.times[places], values=trace.values[places])


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(data: Path) -> None:
    records = load_records(data, ["glucose"], ["test"])
    series = max((record.series for record in records), key=lambda one: len(one.times))
    forecaster, trace = GlucoseForecaster(), series.trace()
    batches = {
        "a whole recording": after_readings(trace, np.arange(len(trace.times)), 70),
        **{f"a batch of {count}": separate_histories(trace, count) for count in (1000, 100, 1)},
    }
    for name, queries in batches.items():
        cost = microseconds(lambda: forecaster.forecast(queries), len(queries.ends))  # noqa: B023
        click.echo(f"A forecast, in {name}: {cost}")

    daily = after_readings(trace, np.arange(6 * 288, len(trace.times), 288), 70)
    click.echo(f"A day's habits: {microseconds(lambda: habits_of(daily), len(daily.ends))}")

    points, rules = as_points(series), rules_for("glucose")
    days, starts = np.unique(series.times // DAY_MS, return_index=True)
    periods = (days[:, None] + np.arange(2)) * DAY_MS
    summaries = summarise(points, starts, rules)
    cost = microseconds(lambda: intervals(points, starts, periods, summaries, rules), len(days))
    click.echo(f"A day's burden intervals, in a batch of {len(days)}: {cost}")


if __name__ == "__main__":
    main()
