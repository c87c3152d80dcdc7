"""`vitalmend train forecast`: from recordings to a model file and its card."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from vitalmend.models.forecast.network import Network
from vitalmend.models.forecast.runner import MODEL_FILE, GlucoseForecaster
from vitalmend.training.cards import write_card
from vitalmend.training.forecast.examples import Readings
from vitalmend.training.forecast.export import export
from vitalmend.training.forecast.recipe import Recipe
from vitalmend.training.forecast.trainer import fit, new_network
from vitalmend.training.people import Record

_SUMMARY = (
    "Forecasts the next hour of glucose from the last six hours of readings and the local time. "
    "`vitalmend evaluate forecast` scores it, and docs/forecasts.md has its figures."
)
_LIMITS = """\
- It is not a medical device. Never dose insulin by a forecast.
- It knows nothing of insulin, meals or exercise, so it cannot foresee what they will do.
- The people it learnt from often treated a coming low. Untreated, a low is likelier than it says.
- It forecasts what the sensor will read, including a sensor's false lows."""


def train(records: Sequence[Record], recipe: Recipe, out: Path, device: str = "cpu") -> Path:
    network = new_network(recipe)
    recordings = [Readings(record.series.trace(), record.series.cadences) for record in records]
    for _ in tqdm(fit(network, recordings, recipe, device), "forecast", recipe.steps, disable=None):
        pass
    return save(network, records, recipe, out)


def save(network: Network, records: Sequence[Record], recipe: Recipe, out: Path) -> Path:
    path = out / MODEL_FILE
    export(network, path, {"recipe": json.dumps(asdict(recipe))})
    flags = f"--seed {recipe.seed} --steps {recipe.steps}"
    facts = {
        "Name in messages": GlucoseForecaster(model_dir=out).model_name,
        "Input": "Glucose readings 1 to 15 minutes apart, gaps allowed; never fills",
        "Output": "Levels with 90% intervals, and the chance of a low at any threshold",
        "Parameters": f"{sum(parameter.numel() for parameter in network.parameters()):,}",
        "Command": f"`vitalmend train forecast DATA --out DIR {flags}`",
    }
    card = path.with_suffix(".md")
    write_card(card, "Glucose forecaster", _SUMMARY, facts, records, {"Limits": _LIMITS})
    return path
