"""`vitalmend train forecast`."""

from pathlib import Path
from typing import Any

import click

from vitalmend.agent.arguments import data_argument, model_out_option, training_device_option
from vitalmend.agent.commands.train.options import from_option
from vitalmend.agent.settings.files import FileSettings
from vitalmend.agent.settings.flags import with_settings


@click.command("forecast")
@data_argument
@model_out_option
@from_option
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True)
@click.option("--steps", type=click.IntRange(1), help="Train for other than the usual length.")
@training_device_option
@with_settings(FileSettings)
def train_forecast(
    data: Path, out: Path, origin: str | None, device: str, settings: FileSettings, **choices: Any
) -> None:
    """Train the glucose forecaster on the `train` people of DATA."""
    from vitalmend.training.forecast.adapt import adapt
    from vitalmend.training.forecast.recipe import Recipe
    from vitalmend.training.forecast.train import train
    from vitalmend.training.people import load_training_records

    changes = {name: value for name, value in choices.items() if value is not None}
    records, val = load_training_records(data, ["glucose"], settings.read)
    out.mkdir(parents=True, exist_ok=True)
    if origin:
        click.echo(adapt(origin, (records, val), out, changes, device))
    else:
        click.echo(train(records, Recipe(**changes), out, device))
