"""`vitalmend train cair` and `vitalmend evaluate cair`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vitalmend.agent.arguments import (
    FOLDER,
    data_argument,
    model_out_option,
    training_device_option,
)
from vitalmend.agent.settings.engine import ModelSettings
from vitalmend.agent.settings.files import FileSettings
from vitalmend.agent.settings.flags import with_settings
from vitalmend.stream.readings import InputError

if TYPE_CHECKING:
    from vitalmend.training.people import Record

# Spelt out, so that `--help` needs neither torch nor the baselines' libraries.
_SIGNALS = ("glucose", "map", "heart_rate", "resp_rate")
_MASKS = (
    *("mcar", "mar", "nmar", "short", "at_close", "two_hours", "long"),
    *("meals", "sleep", "rises", "dips", "meals_rises_dips"),
)
_BASELINES = ("linear", "pchip", "akima", "last_value", "knn", "kalman")
_Command = Callable[..., None]


def _several(flag: str, choices: Sequence[str], default: str) -> Callable[[_Command], _Command]:
    return click.option(
        flag,
        f"{flag.removeprefix('--')}s",
        type=click.Choice(choices),
        multiple=True,
        callback=lambda _context, _option, chosen: tuple(dict.fromkeys(chosen)),
        help=f"Repeat it for several.  [default: {default}]",
    )


_signals = _several("--signal", _SIGNALS, "each that DATA has")


@click.command("cair")
@data_argument
@model_out_option
@_signals
@click.option("--preset", type=click.Choice(["edge", "paper"]), default="edge", show_default=True)
@click.option("--rounds", type=click.IntRange(1), help="Train for other than the preset's length.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@training_device_option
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
    from vitalmend.models.cair.layout import TRAITS
    from vitalmend.training.cair.recipes import ABLATIONS, PRESETS
    from vitalmend.training.cair.train import train
    from vitalmend.training.people import load_training_records

    recipe = replace(PRESETS[preset], rounds=rounds or PRESETS[preset].rounds)
    if ablation:
        recipe = ABLATIONS[ablation](recipe)
    wanted = [name for own in signals or _SIGNALS for name in (own, *TRAITS[own].companions)]
    records, _ = load_training_records(data, list(dict.fromkeys(wanted)), settings.read)
    for signal in signals or _present(records, data, "`train` people"):
        checkpoint = out / "checkpoints" / f"cair-{signal}.pt"
        click.echo(train(signal, records, recipe, out, checkpoint, seed, device))


class _EvaluationSettings(ModelSettings, FileSettings):
    pass


@click.command("cair")
@data_argument
@click.option("--out", type=FOLDER, help="Also write every figure as CSV, and plots, here.")
@_signals
@_several("--split", ("train", "val", "test", "benchmark"), "test and benchmark")
@_several("--mask", _MASKS, "all")
@_several("--baseline", _BASELINES, "all")
@click.option("--cadence", type=click.IntRange(1), help="Score only this cadence, in minutes.")
@click.option(
    "--days",
    type=click.IntRange(1),
    default=14,
    show_default=True,
    help="How much of each record to score.",
)
@click.option(
    "--saits-epochs",
    type=click.IntRange(1),
    help="Also train SAITS for this long on the `train` people. Needs the `baselines` extra.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@with_settings(_EvaluationSettings)
def evaluate_cair(
    data: Path,
    out: Path | None,
    signals: tuple[str, ...],
    splits: tuple[str, ...],
    masks: tuple[str, ...],
    baselines: tuple[str, ...],
    cadence: int | None,
    days: int,
    saits_epochs: int | None,
    seed: int,
    settings: _EvaluationSettings,
) -> None:
    """Hide readings of DATA, fill them, and compare the model with classical methods."""
    from vitalmend.training.cair.evaluate import evaluate
    from vitalmend.training.cair.plots import plot
    from vitalmend.training.cair.saits import saits_by_cadence
    from vitalmend.training.cair.tables import Tables
    from vitalmend.training.cair.trials import scored_tracks, signals_needed
    from vitalmend.training.people import load_records

    filler, splits = settings.build_filler(), splits or ("test", "benchmark")
    wanted = {name for signal in signals or _SIGNALS for name in signals_needed(signal)}
    records = load_records(data, wanted, splits, settings.read)
    if out:
        out.mkdir(parents=True, exist_ok=True)
    for signal in signals or _present(records, data, f"{' or '.join(splits)} people: see --split"):
        tracks = scored_tracks(records, signal, days, cadence)
        learnt = {}
        if saits_epochs:
            fitted_on = load_records(data, [signal], ["train"], settings.read)
            learnt = saits_by_cadence(fitted_on, tracks, saits_epochs, seed)
        results = evaluate(tracks, filler, masks or _MASKS, baselines or _BASELINES, learnt, seed)
        tables = Tables(results)
        click.echo(tables.markdown(filler.model_name(signal)))
        if out:
            tables.write_csv(out)
            plot(tables, tracks, filler, out / f"cair-{signal}.png")


def _present(records: Sequence["Record"], data: Path, whose: str) -> list[str]:
    found = {record.series.signal for record in records}
    if not found.intersection(_SIGNALS):
        raise InputError(f"{data} has no readings to fill of {whose}")
    return [signal for signal in _SIGNALS if signal in found]
