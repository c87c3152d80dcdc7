"""Saves a training run so that, resumed, it ends exactly as if it had never stopped."""

import os
import pickle
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from vitalmend.stream.readings import InputError

FORMAT_VERSION = 1


class Stateful(Protocol):
    """A network, an optimiser or a schedule."""

    def state_dict(self) -> Mapping[str, Any]: ...

    def load_state_dict(self, state: Any, /) -> object: ...


def step_generator(seed: int, step: int) -> np.random.Generator:
    """One step's random numbers. They depend on no earlier step, so there is nothing to save."""
    return np.random.default_rng([seed, step])


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which replaces `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    recipe: Mapping[str, object]  # plain values that define the run: seed, steps, sizes, data
    parts: Mapping[str, Stateful]

    def save(self, steps_done: int) -> None:
        content = {
            "format_version": FORMAT_VERSION,
            "recipe": dict(self.recipe),
            "steps_done": steps_done,
            "parts": {name: part.state_dict() for name, part in self.parts.items()},
            "torch_random": torch.get_rng_state(),
            "cuda_random": torch.cuda.get_rng_state_all() if torch.cuda.is_available() else [],
        }
        with replacing(self.path) as partial:
            torch.save(content, partial)

    def resume(self) -> int:
        """Load the saved run into `parts`, if there is one. Returns the steps already done."""
        if not self.path.exists():
            return 0
        advice = "delete it, or choose another folder, to start afresh"
        try:
            content = torch.load(self.path, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, pickle.UnpicklingError):
            raise InputError(f"{self.path} is not a readable checkpoint: {advice}") from None
        if not isinstance(content, dict) or content.get("format_version") != FORMAT_VERSION:
            raise InputError(f"{self.path} has another checkpoint format: {advice}")
        saved = content["recipe"]
        changed = [
            key for key in {**saved, **self.recipe} if saved.get(key) != self.recipe.get(key)
        ]
        if changed:
            raise InputError(f"{self.path} is of a run with other {', '.join(changed)}: {advice}")
        for name, part in self.parts.items():
            part.load_state_dict(content["parts"][name])
        torch.set_rng_state(content["torch_random"])
        if torch.cuda.is_available():
            torch.cuda.set_rng_state_all(content["cuda_random"][: torch.cuda.device_count()])
        return int(content["steps_done"])
