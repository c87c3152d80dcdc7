"""`vitalmend train forecast`: from recordings to a model file and its card."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from tqdm import tqdm

from vitalmend.models.forecast.features import FORMAT_VERSION, LAGS, Grid
from vitalmend.models.forecast.habits import HABITS_READ
from vitalmend.models.forecast.network import Network
from vitalmend.models.forecast.runner import KIND, MODEL_FILE, GlucoseForecaster
from vitalmend.models.queries import Forecasts
from vitalmend.training.cards import write_card
from vitalmend.training.forecast.examples import Readings
from vitalmend.training.forecast.recipe import Recipe
from vitalmend.training.forecast.trainer import fit, new_network
from vitalmend.training.people import Record
from vitalmend.training.weights import load_weights, save_model, to_onnx

_SUMMARY = (
    "Forecasts the next hour of glucose from the last six hours of readings, the local time and "
    "the person's habits over the six days before. `vitalmend evaluate forecast` scores it, and "
    "docs/forecasts.md has its figures."
)
_LIMITS = """\
- It is not a medical device. Never dose insulin by a forecast.
- It knows nothing of insulin, meals or exercise, so it cannot foresee what they will do.
- The people it learnt from often treated a coming low. Untreated, a low is likelier than it says.
- It forecasts what the sensor will read, including a sensor's false lows."""


def train(
    records: Sequence[Record],
    recipe: Recipe,
    out: Path,
    device: str = "cpu",
    start: Path | None = None,
) -> Path:
    """`start` is a model file of the recipe's size, to go on from."""
    network = new_network(recipe)
    if start:
        load_weights(network, start)
    cohorts = defaultdict(list)
    for record in records:
        cohorts[record.cohort].append(Readings(record.series.trace(), record.series.cadences))
    losses = fit(network, list(cohorts.values()), recipe, device)
    for _ in tqdm(losses, "forecast", recipe.steps, disable=None):
        pass
    origin = GlucoseForecaster(model_dir=start.parent).model_name if start else None
    return save(network, records, recipe, out, origin)


def save(
    network: Network,
    records: Sequence[Record],
    recipe: Recipe,
    out: Path,
    origin: str | None = None,
) -> Path:
    path = out / MODEL_FILE
    shapes: list[list[int]] = [[len(LAGS)], [len(LAGS) - 1], [], [HABITS_READ], []]
    example = [torch.ones(2, *shape) for shape in shapes]
    axes = {name: {0: "queries"} for name in Grid._fields + Forecasts._fields}
    model = to_onnx(network, dict(zip(Grid._fields, example, strict=True)), Forecasts._fields, axes)
    own = {"kind": KIND, "format_version": str(FORMAT_VERSION)}
    save_model(model, path, own | {"recipe": json.dumps(asdict(recipe))})

    flags = f"{'--from MODELS ' if origin else ''}--seed {recipe.seed} --steps {recipe.steps}"
    facts = {
        "Name in messages": GlucoseForecaster(model_dir=out).model_name,
        "Input": "Glucose readings 1 to 15 minutes apart, gaps allowed; never fills",
        "Output": "Levels with 90% intervals, and the chance of a low at any threshold",
        "Parameters": f"{sum(parameter.numel() for parameter in network.parameters()):,}",
        "Command": f"`vitalmend train forecast DATA --out DIR {flags}`",
    }
    if origin:
        facts["Adapted from"] = f"{origin}, whose card lists what else it learnt from"
    card = path.with_suffix(".md")
    write_card(card, "Glucose forecaster", _SUMMARY, facts, records, {"Limits": _LIMITS})
    return path
