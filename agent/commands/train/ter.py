"""`vitalmend train ter`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from vitalmend.agent.arguments import data_argument, model_out_option, training_device_option
from vitalmend.agent.commands.train.options import from_option, preset_option
from vitalmend.agent.settings.files import FileSettings
from vitalmend.agent.settings.flags import with_settings


@click.command("ter")
@data_argument
@model_out_option
@from_option
@preset_option
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True)
@click.option("--steps", type=click.IntRange(0), help="Of each stage, if not the preset's.")
@click.option("--outlet-steps", type=click.IntRange(1), help="Of the outlet, if not the preset's.")
@click.option(
    "--pairs",
    type=click.IntRange(64, 100_000),
    help="Pairs of histories to draw, if not the preset's. Each takes about 0.1 MB of memory.",
)
@click.option(
    "--reader",
    type=click.Choice(["fresh", "persistent"]),
    help="`persistent` is the paper's control.  [default: fresh]",
)
@click.option(
    "--calm-weight",
    type=click.FloatRange(0.01, 100),
    help="Draw cohorts without type 1 diabetes this many times as often.",
)
@click.option(
    "--meals-and-nights/--no-meals-and-nights",
    default=None,
    help="Whether the fasting level and the rises after meals are evidence too.",
)
@click.option(
    "--reshapes/--no-reshapes",
    default=None,
    help="Whether each history's daily profile and skew are varied, as its level is.",
)
@training_device_option
@with_settings(FileSettings)
def train_ter(
    data: Path,
    out: Path,
    origin: str | None,
    preset: str | None,
    device: str,
    settings: FileSettings,
    **choices: Any,
) -> None:
    """Train the glucose embedding on the `train` people of DATA. Run it again to resume."""
    from vitalmend.training.people import load_training_records
    from vitalmend.training.ter.adapt import adapt
    from vitalmend.training.ter.recipe import PRESETS
    from vitalmend.training.ter.train import train

    if origin and preset:
        raise click.UsageError("--from keeps its model's design, so give no --preset")
    changes = {name: value for name, value in choices.items() if value is not None}
    records, val = load_training_records(data, ["glucose"], settings.read)
    if origin:
        click.echo(adapt(origin, (records, val), out, changes, device))
    else:
        train(records, replace(PRESETS[preset or "edge"], **changes), out, device)
        click.echo(out)
