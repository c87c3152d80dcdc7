"""`vitalmend train cair` and `vitalmend evaluate cair`."""

from dataclasses import replace
from pathlib import Path

import click

from agent.file_settings import FileSettings
from agent.flags import with_settings

_SIGNALS = ("glucose", "map", "heart_rate", "resp_rate")
_FOLDER = click.Path(file_okay=False, path_type=Path)

_data = click.argument("data", type=click.Path(exists=True, path_type=Path))
_signals = click.option(
    "--signal",
    "signals",
    type=click.Choice(_SIGNALS),
    multiple=True,
    help="Repeat it for several.  [default: each that DATA has]",
)


@click.command("cair")
@_data
@click.option("--out", type=_FOLDER, required=True, help="The folder to give to --model-dir.")
@_signals
@click.option("--preset", type=click.Choice(["edge", "paper"]), default="edge", show_default=True)
@click.option("--rounds", type=click.IntRange(1), help="Train for other than the preset's length.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", show_default=True)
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
    preset: str,
    rounds: int | None,
    seed: int,
    device: str,
    ablation: str | None,
    settings: FileSettings,
) -> None:
    """Train gap fillers on the `train` people of DATA. Run it again to resume."""
    from models.cair.layout import TRAITS
    from training.cair.recipes import ABLATIONS, PRESETS
    from training.cair.train import train
    from training.people import load_training_records

    recipe = replace(PRESETS[preset], rounds=rounds or PRESETS[preset].rounds)
    if ablation:
        recipe = ABLATIONS[ablation](recipe)
    for signal in signals:
        records, _ = load_training_records(data, [signal, *TRAITS[signal].companions])
        checkpoint = out / "checkpoints" / f"cair-{signal}.pt"
        click.echo(train(signal, records, recipe, out, checkpoint, seed, device))
