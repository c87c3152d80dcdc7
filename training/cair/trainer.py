"""Fits a network, in rounds of freshly hidden gaps."""

import math
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader, Dataset

from vitalmend.models.cair.layout import LAYOUTS, WIDEST_LOG
from vitalmend.models.cair.network import Cair
from vitalmend.training.cair.curriculum import Batch, Curriculum
from vitalmend.training.cair.recipes import CAUTION, Recipe
from vitalmend.training.cair.tracks import Track
from vitalmend.training.checkpoints import Checkpoint, Stateful, step_generator
from vitalmend.training.weights import load_weights

_PASS_WEIGHTS = {0: (), 1: (1.0,), 2: (0.3, 0.7), 3: (0.15, 0.35, 0.5)}
_TAIL = 0.05
_INTERVAL_WEIGHT = 1.5
_CAUSE_WEIGHT = 1.5
_ROBUST_FROM = 3.0  # gap scales; beyond, an error counts by its size rather than its square
_WARM_UP = 0.02
_SAVE_EVERY_S = 30


@dataclass
class _Rounds(Dataset[list[Batch]]):
    curriculum: Curriculum
    recipe: Recipe
    seed: int

    def __getitem__(self, index: int) -> list[Batch]:
        rng = step_generator(self.seed, index)
        return self.curriculum.batches(self.recipe.gaps_per_round, self.recipe.batch_size, rng)


class Trainer:
    def __init__(
        self,
        tracks: Sequence[Track],
        recipe: Recipe,
        seed: int = 0,
        device: str = "cpu",
        start: Path | None = None,
    ) -> None:
        """`start` is a model file whose weights take the place of random ones."""
        self.recipe, self._seed, self._device = recipe, seed, device
        self._curriculum = Curriculum(tracks, LAYOUTS[recipe.layout], recipe.mix)
        self._data = [zlib.crc32(track.trace.values.tobytes()) for track in tracks]
        torch.manual_seed(seed)
        self.example = self._curriculum.batches(16, 4, step_generator(seed, 0))[0].inputs
        self._network = Cair(recipe.size, self.example, CAUTION[tracks[0].signal])
        self._start = zlib.crc32(start.read_bytes()) if start else None
        if start:
            load_weights(self._network, start)
        self._network.to(device)
        decaying = get_ema_multi_avg_fn(recipe.average_decay)  # type: ignore[no-untyped-call]
        self._average = AveragedModel(self._network, multi_avg_fn=decaying)
        self._optimisers = _optimisers(self._network, recipe)

    @property
    def network(self) -> Cair:
        """The running average of the weights, which is what is served."""
        assert isinstance(self._average.module, Cair)
        return self._average.module

    def fit(
        self, path: Path, on_round: Callable[[int, float], None] = lambda *_: None, workers: int = 0
    ) -> None:
        """Train to the end, from the checkpoint at `path` if there is one.

        `workers` further processes hide the gaps of the rounds to come. They change no result.
        """
        parts: dict[str, Stateful] = {"network": self._network, "average": self._average}
        parts |= {f"optimiser {n}": optimiser for n, optimiser in enumerate(self._optimisers)}
        run = {**asdict(self.recipe), "seed": self._seed, "data": self._data, "start": self._start}
        checkpoint = Checkpoint(path, run, parts)
        saved_at = -math.inf
        left = range(checkpoint.resume(), self.recipe.rounds)
        rounds = _Rounds(self._curriculum, self.recipe, self._seed)
        loader = DataLoader(rounds, None, sampler=left, num_workers=workers, collate_fn=list)
        for index, batches in zip(left, loader, strict=True):
            with _coarse_products():
                loss = self._round(index, batches)
            if index + 1 == self.recipe.rounds or time.monotonic() - saved_at > _SAVE_EVERY_S:
                checkpoint.save(index + 1)
                saved_at = time.monotonic()
            on_round(index + 1, loss)

    def _round(self, index: int, batches: Sequence[Batch]) -> float:
        recipe, total = self.recipe, torch.zeros((), device=self._device)
        for number, batch in enumerate(batches):
            rate = _learning_rate((index + (number + 0.5) / len(batches)) / recipe.rounds, recipe)
            loss = self._loss(batch)
            self._network.zero_grad()
            (loss / recipe.batch_size).backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(self._network.parameters(), 1.0, foreach=True)
            for optimiser in self._optimisers:
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
            self._average.update_parameters(self._network)
            total += loss.detach()
        return total.item() / recipe.gaps_per_round

    def _loss(self, batch: Batch) -> Tensor:
        def tensor(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).to(self._device)

        stages, evidence = self._network.stages(*map(tensor, batch.inputs))
        targets, weights, scales, importance, causes = map(tensor, batch[1:])
        # Each gap trains the curve of its own cause.
        answers = torch.stack(stages).take_along_dim(causes[None, :, None, None, None], 3)[
            ..., 0, :
        ]
        errors = targets - answers[..., 0]
        squared = (weights * (errors * scales) ** 2).sum(-1)
        fit = 2 * _ROBUST_FROM**2 * (torch.sqrt(1 + squared / _ROBUST_FROM**2) - 1)
        # Pinball loss on each end of the interval. It does not pull on the value.
        widths = answers[..., 1:].clamp(max=WIDEST_LOG).exp()
        beyond = torch.stack([-errors, errors], -1).detach() - widths
        interval = (weights * (beyond.relu() - _TAIL * beyond).sum(-1)).sum(-1)
        by_stage = [self.recipe.base_loss_weight, *_PASS_WEIGHTS[self.recipe.size.passes]]
        curves = answers.new_tensor(by_stage) @ (fit + _INTERVAL_WEIGHT * interval) @ importance
        return curves + _CAUSE_WEIGHT * nn.functional.cross_entropy(
            evidence, causes, reduction="sum"
        )


@contextmanager
def _coarse_products() -> Iterator[None]:
    """Lets torch multiply matrices in bfloat16 or TF32 where the hardware is faster at those."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def _learning_rate(progress: float, recipe: Recipe) -> float:
    warmth = min(progress / _WARM_UP, 1)
    return recipe.learning_rate * warmth * (1 + math.cos(math.pi * progress)) / 2


def _optimisers(network: Cair, recipe: Recipe) -> list[torch.optim.Optimizer]:
    matrices: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for name, parameter in network.named_parameters():
        hidden = parameter.ndim == 2 and "head" not in name and "embed" not in name
        (matrices if recipe.muon and hidden else others).append(parameter)
    decay = recipe.weight_decay
    optimisers: list[torch.optim.Optimizer] = [
        torch.optim.AdamW(others, weight_decay=0 if recipe.muon else decay, fused=True)
    ]
    if matrices:
        muon = torch.optim.Muon(matrices, weight_decay=decay, adjust_lr_fn="match_rms_adamw")
        optimisers.append(muon)
    return optimisers
