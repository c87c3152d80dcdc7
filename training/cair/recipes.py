"""The presets, and the ablations that can be applied to them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from vitalmend.models.cair.network import Caution, Size

_MIX = {
    "scattered": 0.2,
    "short": 0.36,
    "hours": 0.14,
    "long": 0.04,
    "bursts": 0.1,
    "extremes": 0.12,
    "slopes": 0.04,
}

# Chosen on `val` people. Glucose needs the most: its hidden peaks are so large that even a small
# chance of one would lift every ordinary gap.
CAUTION = {
    "glucose": Caution(6.0, 1.0, 1.35),
    "map": Caution(2.0, 2.0, 1.35),
    "heart_rate": Caution(3.0, 2.0, 1.3),
    "resp_rate": Caution(3.0, 2.0, 1.3),
    "spo2": Caution(2.0, 2.0, 1.25),
    "sbp": Caution(2.0, 2.0, 1.35),
    "dbp": Caution(2.0, 2.0, 1.35),
}


@dataclass(frozen=True)
class Recipe:
    layout: str
    size: Size
    rounds: int
    gaps_per_round: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    muon: bool  # for the hidden matrices; AdamW trains the rest, or everything
    average_decay: float
    base_loss_weight: float = 0.7
    mix: Mapping[str, float] = field(default_factory=_MIX.copy)


PRESETS = {
    "edge": Recipe(
        layout="edge",
        size=Size(32, 1, width=80, layers=1, heads=1, feed_forward=160, passes=2),
        rounds=200,
        gaps_per_round=8192,
        batch_size=256,
        learning_rate=4e-3,
        weight_decay=0.05,
        muon=True,
        average_decay=0.99,
    ),
    "paper": Recipe(
        layout="paper",
        size=Size(128, 4, width=128, layers=8, heads=8, feed_forward=512, refines_context=True),
        rounds=2000,
        gaps_per_round=2048,
        batch_size=64,
        learning_rate=3e-4,
        weight_decay=0.01,
        muon=False,
        average_decay=0.999,
    ),
}


def for_adapting(recipe: Recipe) -> Recipe:
    """A few minutes of small steps, from a model that is already trained."""
    return replace(recipe, rounds=recipe.rounds // 10, learning_rate=recipe.learning_rate / 8)


ABLATIONS: dict[str, Callable[[Recipe], Recipe]] = {
    "no-refiner": lambda recipe: replace(recipe, size=replace(recipe.size, passes=0)),
    "one-pass": lambda recipe: replace(recipe, size=replace(recipe.size, passes=1)),
    "no-base-loss": lambda recipe: replace(recipe, base_loss_weight=0),
    "scattered-only": lambda recipe: replace(recipe, mix={"scattered": 1.0}),
}
