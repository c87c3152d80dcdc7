"""The choices that define a training run."""

from dataclasses import dataclass, replace

USUAL_THRESHOLD = 70.0
_ADAPTING_PASSES = 8


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    steps: int = 8_000
    batch: int = 1024
    width: int = 96
    depth: int = 3
    learning_rate: float = 3e-3
    weight_decay: float = 0.1
    low_weight: float = 6.0  # of the chances at the usual threshold, beside the values' loss
    bias_sd: float = 5.0  # mg/dL: how much sensors differ in reading high or low
    noisy_share: float = 0.15
    wrong_clock_share: float = 0.15


def for_adapting(recipe: Recipe, readings: int) -> Recipe:
    """A few gentle passes over a cohort, which leave most of what the model knows."""
    steps = min(max(_ADAPTING_PASSES * readings // recipe.batch, 50), 4000)
    return replace(recipe, steps=steps, learning_rate=recipe.learning_rate / 20, weight_decay=0)
