"""Adapts a forecaster to a user's cohort."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vitalmend.models.forecast.runner import MODEL_FILE, GlucoseForecaster
from vitalmend.models.queries import HORIZONS, Forecaster, after_readings
from vitalmend.stream.readings import InputError
from vitalmend.training.adapting import Comparison, hold_out, keep_better, starting_file
from vitalmend.training.forecast.outcomes import levels_after, lowest_held
from vitalmend.training.forecast.recipe import USUAL_THRESHOLD, Recipe, for_adapting
from vitalmend.training.forecast.train import train
from vitalmend.training.people import Record

_LEAST_CHANCE = 1e-4


def adapt(
    origin: str,
    people: tuple[Sequence[Record], Sequence[Record]],
    out: Path,
    changes: Mapping[str, Any],
    device: str = "cpu",
) -> Comparison:
    """`people` are the `train` and the `val` records, and `changes` are to the recipe."""
    start = starting_file(origin, MODEL_FILE)
    forecaster = GlucoseForecaster(model_dir=start.parent)
    fitted, held_out = hold_out(*people, "glucose")
    design = json.loads(forecaster.metadata["recipe"])
    own = Recipe(width=design["width"], depth=design["depth"])
    readings = sum(len(record.series.times) for record in fitted)
    recipe = replace(for_adapting(own, readings), **changes)
    before = _errors(forecaster, held_out)

    def error(folder: Path) -> float:
        # The worse of the two, so that better values never buy worse warnings.
        return float(np.max(_errors(GlucoseForecaster(model_dir=folder), held_out) / before))

    def train_into(folder: Path) -> None:
        train(fitted, recipe, folder, device, start)

    measure = "The worse of RMSE and the lows' log loss, over the starting model's,"
    return keep_better(start, out, train_into, error, measure, held_out)


def _errors(forecaster: Forecaster, records: Sequence[Record]) -> np.ndarray:
    """The values' RMSE, and the log loss of the chances of a low."""
    misses, surprises = [], []
    for record in records:
        trace = record.series.trace()
        every = np.arange(len(trace.times))
        forecasts = forecaster.forecast(after_readings(trace, every, USUAL_THRESHOLD))
        miss = forecasts.value - levels_after(trace, HORIZONS)
        lowest = lowest_held(trace, record.series.cadences)
        chance = np.where(lowest < USUAL_THRESHOLD, forecasts.p_onset, 1 - forecasts.p_onset)
        misses.append(miss[np.isfinite(miss)])
        surprises.append(
            -np.log(chance.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))[np.isfinite(lowest)]
        )
    miss, surprise = np.concatenate(misses), np.concatenate(surprises)
    if not (len(miss) and len(surprise)):
        raise InputError("--from needs glucose readings that are at most 15 minutes apart")
    return np.array([np.sqrt(np.mean(miss**2)), surprise.mean()])
