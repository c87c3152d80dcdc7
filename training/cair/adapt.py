"""Adapts a gap filler to a user's cohort."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vitalmend.models.cair.runner import CairFiller, model_file
from vitalmend.training.adapting import Comparison, hold_out, keep_better, starting_file
from vitalmend.training.cair.evaluate import evaluate
from vitalmend.training.cair.recipes import PRESETS, for_adapting
from vitalmend.training.cair.scores import summarise
from vitalmend.training.cair.train import train
from vitalmend.training.cair.trials import scored_tracks
from vitalmend.training.people import Record
from vitalmend.training.weights import facts_of

_MASKS = ("mcar", "nmar", "short", "at_close", "two_hours")
_DAYS = 14


def adapt(
    signal: str,
    origin: str,
    people: tuple[Sequence[Record], Sequence[Record]],
    out: Path,
    rounds: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    workers: int = 0,
) -> Comparison:
    """`people` are the `train` and the `val` records."""
    start = starting_file(origin, model_file(out, signal).name)
    CairFiller(model_dir=start.parent)  # refuses a file that cannot be served
    fitted, held_out = hold_out(*people, signal)
    tracks = scored_tracks(held_out, signal, _DAYS, slower=False)
    recipe = for_adapting(PRESETS[facts_of(start)["layout"]])
    recipe = replace(recipe, rounds=rounds or recipe.rounds)

    def train_into(folder: Path) -> None:
        checkpoint = folder / f"cair-{signal}.pt"
        train(signal, fitted, recipe, folder, checkpoint, seed, device, workers, start)

    def error(folder: Path) -> float:
        sums = evaluate(tracks, CairFiller(model_dir=folder), _MASKS, baselines=()).sums
        ratios = summarise(sums, ["mask"]).filter(method="cair")["ratio"]
        return float(ratios.drop_nulls().to_numpy().mean())

    measure = f"RMSE of {signal} over linear interpolation's"
    return keep_better(start, out, train_into, error, measure, held_out)
