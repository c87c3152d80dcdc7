"""`vitalmend evaluate ter`."""

import tempfile
from pathlib import Path

import click

from vitalmend.agent.arguments import (
    FOLDER,
    data_argument,
    training_device_option,
)
from vitalmend.agent.settings.files import FileSettings
from vitalmend.agent.settings.flags import with_settings
from vitalmend.stream.readings import InputError

# Spelt out, so that `--help` needs neither torch nor scikit-learn.
_SECTIONS = ("unlabelled", "tasks", "history", "budget", "meals", "speed")


@click.command("ter")
@data_argument
@click.option("--out", type=FOLDER, help="Keep the tables, the plot and the controls here.")
@click.option(
    "--model-dir",
    "model_dirs",
    type=FOLDER,
    multiple=True,
    envvar="VITALMEND_MODEL_DIR",
    help="Repeat it to choose among several by nested selection. A folder of model folders is "
    "scored as their vectors joined.  [default: the shipped model]",
)
@click.option(
    "--section",
    "sections",
    type=click.Choice(_SECTIONS),
    multiple=True,
    help="Repeat it for several.  [default: each that DATA has the files for]",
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
    help="Also train and score a persistent reader and an untrained encoder: five minutes more.",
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
    from vitalmend.training.people import SPLITS, load_records
    from vitalmend.training.ter.candidates import open_candidates, train_controls
    from vitalmend.training.ter.evaluate import Evaluation, choose_sections
    from vitalmend.training.ter.plots import plot

    candidates = open_candidates(model_dirs)
    chosen = choose_sections(data, sections)
    records = load_records(data, ["glucose"], SPLITS, settings.read)
    if not records:
        raise InputError(f"{data} has no glucose readings")
    with tempfile.TemporaryDirectory() as scratch:
        folder = out or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        first = next(iter(candidates.values()))[0]
        trained = train_controls(first, records, folder, device) if controls else {}
        evaluation = Evaluation(data, records, candidates, trained, splits, repeats)
        tables = []
        for table in evaluation.tables(chosen):
            click.echo(table.markdown() + "\n")
            tables.append(table)
            if out:
                table.write_csv(out)
        if out:
            plot(tables, out / "ter.png")
