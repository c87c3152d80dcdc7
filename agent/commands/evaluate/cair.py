"""`vitalmend evaluate cair`."""

from pathlib import Path

import click

from vitalmend.agent.arguments import FOLDER, data_argument
from vitalmend.agent.commands.train.options import several, signals_option
from vitalmend.agent.settings.engine import ModelSettings
from vitalmend.agent.settings.files import FileSettings
from vitalmend.agent.settings.flags import with_settings
from vitalmend.models.cair.layout import TRAITS
from vitalmend.stream.readings import InputError

# Spelt out, so that `--help` needs neither torch nor the baselines' libraries.
_MASKS = (
    *("mcar", "mar", "nmar", "short", "at_close", "two_hours", "long"),
    *("meals", "sleep", "rises", "dips", "meals_rises_dips"),
)
_BASELINES = ("linear", "pchip", "akima", "last_value", "knn", "kalman")


class _EvaluationSettings(ModelSettings, FileSettings):
    pass


@click.command("cair")
@data_argument
@click.option("--out", type=FOLDER, help="Also write every figure as CSV, and plots, here.")
@signals_option
@several("--split", ("train", "val", "test", "benchmark"), "test and benchmark")
@several("--mask", _MASKS, "all")
@several("--baseline", _BASELINES, "all")
@click.option("--cadence", type=click.IntRange(1), help="Score only this cadence, in minutes.")
@click.option(
    "--within",
    type=(float, float),
    metavar="LOW HIGH",
    help="First drop the readings outside this range, in the signal's default unit.",
)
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
    within: tuple[float, float] | None,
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
    from vitalmend.training.people import load_records, load_scored_records, signals_in

    filler = settings.build_filler()
    wanted = {name for signal in signals or TRAITS for name in signals_needed(signal)}
    records = load_scored_records(data, wanted, splits, settings.read)
    if not (chosen := signals or signals_in(records, TRAITS)):
        raise InputError(f"{data} has no readings to fill of the people scored: see --split")
    if out:
        out.mkdir(parents=True, exist_ok=True)
    for signal in chosen:
        tracks = scored_tracks(records, signal, days, cadence, within)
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
