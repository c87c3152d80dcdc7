"""`vitalmend train ter` and `vitalmend evaluate ter`."""

import tempfile
from pathlib import Path
from typing import Any

import click

from vitalmend.agent.arguments import (
    FOLDER,
    data_argument,
    model_out_option,
    training_device_option,
)
from vitalmend.agent.settings.files import FileSettings
from vitalmend.agent.settings.flags import with_settings
from vitalmend.stream.readings import InputError

# Spelt out, so that `--help` needs neither torch nor scikit-learn.
_SECTIONS = ("unlabelled", "tasks", "history", "budget", "meals", "speed")


@click.command("ter")
@data_argument
@model_out_option
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True)
@click.option("--steps", type=click.IntRange(0), help="Of each stage, if not 20,000.")
@click.option("--outlet-steps", type=click.IntRange(1), help="Of the outlet, if not 2,400.")
@click.option(
    "--pairs",
    type=click.IntRange(64, 100_000),
    help="Pairs of histories to draw, if not 24,000. Each takes about 0.1 MB of memory.",
)
@click.option(
    "--reader",
    type=click.Choice(["fresh", "persistent"]),
    default="fresh",
    show_default=True,
    help="`persistent` is the paper's control.",
)
@training_device_option
@with_settings(FileSettings)
def train_ter(data: Path, out: Path, device: str, settings: FileSettings, **choices: Any) -> None:
    """Train the glucose embedding on the `train` people of DATA. Run it again to resume."""
    from vitalmend.training.people import load_training_records
    from vitalmend.training.ter.recipe import Recipe
    from vitalmend.training.ter.train import train

    recipe = Recipe(**{name: value for name, value in choices.items() if value is not None})
    records, _ = load_training_records(data, ["glucose"], settings.read)
    train(records, recipe, out, device)
    click.echo(out)


@click.command("ter")
@data_argument
@click.option("--out", type=FOLDER, help="Keep the tables, the plot and the controls here.")
@click.option(
    "--model-dir",
    "model_dirs",
    type=FOLDER,
    multiple=True,
    envvar="VITALMEND_MODEL_DIR",
    help="Repeat it for several seeds.  [default: the shipped model]",
)
@click.option(
    "--section",
    "sections",
    type=click.Choice(_SECTIONS),
    multiple=True,
    help="Repeat it for several. Choose between models by `unlabelled` alone.  "
    "[default: each that DATA has the files for]",
)
@click.option(
    "--split",
    "splits",
    type=click.Choice(["val", "test"]),
    multiple=True,
    help="Whom `unlabelled` scores.  [default: both]",
)
@click.option(
    "--repeats", type=click.IntRange(1), default=10, show_default=True, help="Of 5 folds."
)
@click.option(
    "--controls/--no-controls",
    default=True,
    show_default=True,
    help="Also train and score a persistent reader and an untrained encoder: ten minutes more.",
)
@training_device_option
@with_settings(FileSettings)
def evaluate_ter(
    data: Path,
    out: Path | None,
    model_dirs: tuple[Path, ...],
    sections: tuple[str, ...],
    splits: tuple[str, ...],
    repeats: int,
    controls: bool,
    device: str,
    settings: FileSettings,
) -> None:
    """Compare the embedding with hand features and other controls on the people of DATA."""
    from vitalmend.models.ter.runner import MODEL_FILE, TerEmbedder
    from vitalmend.training.people import SPLITS, load_records
    from vitalmend.training.ter.evaluate import Evaluation, choose_sections, train_controls
    from vitalmend.training.ter.plots import plot

    for folder in model_dirs:
        if not (folder / MODEL_FILE).is_file():
            raise InputError(f"{folder} holds no {MODEL_FILE}")
    embedders = [TerEmbedder(model_dir=folder) for folder in model_dirs or [None]]
    chosen = choose_sections(data, sections)
    records = load_records(data, ["glucose"], SPLITS, settings.read)
    with tempfile.TemporaryDirectory() as scratch:
        folder = out or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        trained = train_controls(embedders[0], records, folder, device) if controls else {}
        evaluation = Evaluation(
            data, records, embedders, trained, splits or ("val", "test"), repeats
        )
        tables = []
        for table in evaluation.tables(chosen):
            click.echo(table.markdown() + "\n")
            tables.append(table)
            if out:
                table.write_csv(out)
        if out:
            plot(tables, out / "ter.png")
