"""Everything that defines a training run. A model's file carries its recipe."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    steps: int = 20_000  # of each of the paper's stages; 0 leaves the encoder untrained
    outlet_steps: int = 2400  # its forecast takes three times as many, which are far cheaper
    pairs: int = 24_000  # of histories, drawn once
    reader: Literal["fresh", "persistent"] = "fresh"
    learning_rate: float = 3e-3
