"""`vitalmend train cair`."""

from dataclasses import replace
from pathlib import Path

import click

from vitalmend.agent.arguments import data_argument, model_out_option, training_device_option
from vitalmend.agent.commands.train.options import from_option, preset_option, signals_option
from vitalmend.agent.settings.files import FileSettings
from vitalmend.agent.settings.flags import with_settings
from vitalmend.models.cair.layout import TRAITS
from vitalmend.stream.readings import InputError


@click.command("cair")
@data_argument
@model_out_option
@signals_option
@from_option
@click.option(
    "--weights",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Train in full, but begin with this model file's weights. It may be another signal's.",
)
@preset_option
@click.option("--rounds", type=click.IntRange(1), help="Train for other than the preset's length.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@training_device_option
@click.option(
    "--workers",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="Further processes that prepare gaps. They keep a GPU busy, and change no result.",
)
@click.option(
    "--ablation",
    type=click.Choice(["no-refiner", "one-pass", "no-base-loss", "scattered-only"]),
    help="Leave one part of the method out.",
)
@with_settings(FileSettings)
def train_cair(
    data: Path,
    out: Path,
    signals: tuple[str, ...],
    origin: str | None,
    weights: Path | None,
    preset: str | None,
    rounds: int | None,
    seed: int,
    device: str,
    workers: int,
    ablation: str | None,
    settings: FileSettings,
) -> None:
    """Train gap fillers on the `train` people of DATA. Run it again to resume."""
    from vitalmend.training.cair.adapt import adapt
    from vitalmend.training.cair.recipes import ABLATIONS, PRESETS
    from vitalmend.training.cair.train import train
    from vitalmend.training.people import load_training_records, signals_in

    if origin and (weights or preset or ablation):
        raise click.UsageError("--from cannot be given with --weights, --preset or --ablation")
    recipe = PRESETS[preset or "edge"]
    recipe = replace(recipe, rounds=rounds or recipe.rounds)
    if ablation:
        recipe = ABLATIONS[ablation](recipe)
    wanted = [name for own in signals or TRAITS for name in (own, *TRAITS[own].companions)]
    records, val = load_training_records(data, list(dict.fromkeys(wanted)), settings.read)
    if not (chosen := signals or signals_in(records, TRAITS)):
        raise InputError(f"{data} has no readings to fill of `train` people")
    for signal in chosen:
        if origin:
            click.echo(adapt(signal, origin, (records, val), out, rounds, seed, device, workers))
        else:
            checkpoint = out / "checkpoints" / f"cair-{signal}.pt"
            path = train(signal, records, recipe, out, checkpoint, seed, device, workers, weights)
            click.echo(path)
