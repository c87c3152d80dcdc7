"""Everything that defines a training run. A model's file carries its recipe."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    steps: int = 3000  # of each stage
    pairs: int = 8000  # of histories, drawn once
    reader: Literal["fresh", "persistent"] = "fresh"
    size: int = 32  # of the vector
    learning_rate: float = 3e-3
