"""The card that goes with a trained TER model."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from vitalmend.models.ter.network import Ter
from vitalmend.models.ter.runner import MODEL_FILE, TerEmbedder
from vitalmend.training.cards import write_card
from vitalmend.training.people import Record
from vitalmend.training.ter.recipe import Recipe

_SUMMARY = (
    "Turns up to seven days of measured glucose into one vector. It follows transferable evidence "
    "reconstruction (Zhou and others, arXiv 2609.28199), with smaller networks. No label went into "
    "training. `vitalmend evaluate ter` scores it, and docs/ter.md has the shipped model's figures."
)
_LIMITS = """\
- It is not a medical device, and a vector is not a diagnosis.
- Vectors of different models, or of different seeds, are not comparable.
- A sensor that reads high or low moves the vector, as a real change of level would.
- It knows only the kinds of people in the sets above."""


def write_ter_card(
    out: Path, network: Ter, recipe: Recipe, records: Sequence[Record], start: Path | None
) -> None:
    facts = {
        "Name in messages": TerEmbedder(model_dir=out).model_name,
        "Input": "Glucose readings 1 to 15 minutes apart, on the local clock; never fills",
        "Output": f"{network.size.code} values",
        "Parameters": f"{sum(parameter.numel() for parameter in network.parameters()):,}",
        "Started from": TerEmbedder(model_dir=start.parent).model_name if start else "nothing",
        "Recipe": ", ".join(f"{name} {value}" for name, value in asdict(recipe).items()),
    }
    path = (out / MODEL_FILE).with_suffix(".md")
    write_card(path, "TER glucose embedding", _SUMMARY, facts, records, {"Limits": _LIMITS})
