"""Everything that defines a training run. A model's file carries its recipe."""

import json
from dataclasses import dataclass, replace
from typing import Literal

from vitalmend.models.ter.daily import Size
from vitalmend.models.ter.runner import TerEmbedder


@dataclass(frozen=True)
class Recipe:
    """A file's recipe may lack the later fields, so their defaults must stay as they are."""

    seed: int = 0
    steps: int = 6960  # of each of the paper's stages; 0 leaves the encoder untrained
    outlet_steps: int = 2400  # 0 for no outlet
    pairs: int = 12_000  # of histories, drawn once
    reader: Literal["fresh", "persistent"] = "fresh"
    learning_rate: float = 3e-3
    shape_values: int = 40
    scale_values: int = 16
    detail_values: int = 4
    calm_weight: float = 1.0  # how much more often people without type 1 diabetes are drawn
    meals_and_nights: bool = False  # whether they are evidence too
    reshapes: bool = True  # whether a history's daily profile and skew are varied, as its level is
    view_weight: float = 8.0  # in the outlet's loss
    person_weight: float = 0.2

    @property
    def size(self) -> Size:
        return Size(self.shape_values, self.scale_values, self.detail_values)


PRESETS = {
    "edge": Recipe(reshapes=False),
    "paper": Recipe(shape_values=96, scale_values=18, detail_values=32, outlet_steps=0),
}


def recipe_of(embedder: TerEmbedder) -> Recipe:
    return Recipe(**json.loads(embedder.metadata["recipe"]))


def for_adapting(recipe: Recipe) -> Recipe:
    """A minute or two of small steps, from a model that is already trained."""
    return replace(
        recipe,
        steps=1500,
        outlet_steps=min(recipe.outlet_steps, 600),
        pairs=4000,
        learning_rate=Recipe.learning_rate / 10,
    )
