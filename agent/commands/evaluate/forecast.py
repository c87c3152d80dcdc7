"""`vitalmend evaluate forecast` and `vitalmend evaluate intervals`."""

from pathlib import Path

import click

from vitalmend.agent.arguments import data_argument
from vitalmend.agent.commands.train.options import several
from vitalmend.agent.settings.engine import ModelSettings
from vitalmend.agent.settings.files import FileSettings
from vitalmend.agent.settings.flags import with_settings

_splits_option = several("--split", ("train", "val", "test", "benchmark"), "test and benchmark")


class _Settings(ModelSettings, FileSettings):
    pass


@click.command("forecast")
@data_argument
@_splits_option
@click.option(
    "--threshold",
    type=click.FloatRange(54, 150),
    default=70,
    show_default=True,
    help="The level, in mg/dL, under which glucose is low.",
)
@with_settings(_Settings)
def evaluate_forecast(
    data: Path, splits: tuple[str, ...], threshold: float, settings: _Settings
) -> None:
    """Score forecasts, `low_soon` and open gaps on the people of DATA, beside simple methods."""
    from vitalmend.training.forecast.evaluate import evaluate
    from vitalmend.training.people import load_records, load_scored_records

    forecaster = settings.build_forecaster()
    records = load_scored_records(data, ["glucose"], splits, settings.read)
    val = load_records(data, ["glucose"], ["val"], settings.read)
    click.echo(evaluate(records, val, forecaster, threshold))


@click.command("intervals")
@data_argument
@_splits_option
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@with_settings(_Settings)
def evaluate_intervals(data: Path, splits: tuple[str, ...], seed: int, settings: _Settings) -> None:
    """Hide readings of DATA in other people's real gaps, and score the burden intervals."""
    from vitalmend.training.intervals.evaluate import evaluate
    from vitalmend.training.people import load_scored_records

    records = load_scored_records(data, ["glucose"], splits, settings.read)
    click.echo(evaluate(records, settings.build_filler(), seed))
