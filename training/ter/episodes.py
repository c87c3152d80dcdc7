"""Episodes: a ridge reader fitted on one half of the people, and judged on the other."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vitalmend.training.ter.daily_evidence import Mask
from vitalmend.training.ter.evidence import CURRENT, NAMES

GROUP = 64  # examples drawn from each half
RIDGE_ALPHA = 1.0

Rows = NDArray[np.int64]


class People:
    """Draws rows of a table by person, so that a long recording counts no more than a short one."""

    def __init__(
        self, owners: Rows, weights: NDArray[np.float64], among: Mask | None = None
    ) -> None:
        """`owners` gives each row's person, and `weights` each person's chance."""
        self._rows = np.argsort(owners, kind="stable")
        if among is not None:
            self._rows = self._rows[among[self._rows]]
        present, self._starts, self._counts = np.unique(
            owners[self._rows], return_index=True, return_counts=True
        )
        self._weights = weights[present]

    def episode(self, random: np.random.Generator) -> Rows:
        """GROUP rows to fit on, then GROUP rows of other people."""
        halves = np.array_split(random.permutation(len(self._weights)), 2)
        return self._rows_of(np.concatenate([self._draw(half, random) for half in halves]), random)

    def fitted_group(self, random: np.random.Generator) -> Rows:
        """GROUP rows to fit on, of anyone."""
        return self._rows_of(self._draw(np.arange(len(self._weights)), random), random)

    def _rows_of(self, people: Rows, random: np.random.Generator) -> Rows:
        rows: Rows = self._rows[self._starts[people] + random.integers(self._counts[people])]
        return rows

    def _draw(self, half: Rows, random: np.random.Generator) -> Rows:
        return random.choice(half, GROUP, p=self._weights[half] / self._weights[half].sum())


def cohort_weights(cohorts: Sequence[str] | NDArray[np.str_]) -> NDArray[np.float64]:
    """Each person's chance, such that a cohort counts as the square root of its size."""
    _, cohort, sizes = np.unique(cohorts, return_inverse=True, return_counts=True)
    weights: NDArray[np.float64] = np.power(sizes[cohort], -0.5)
    return weights / float(weights.sum())


def read_across(fit: Tensor, targets: Tensor, transfer: Tensor) -> Tensor:
    """Predict `transfer`'s targets with a ridge reader of `fit`. Gradients pass through the fit."""
    return apply_reader(ridge_reader(fit, transfer), targets)


def ridge_reader(fit: Tensor, transfer: Tensor, alpha: float = RIDGE_ALPHA) -> Tensor:
    """Ridge regression in its dual form: how much each fitted row counts in each prediction.

    Both sides are standardised on `fit`. The cost is the same however many targets there are.
    """
    fit, transfer = fit.double(), transfer.double()
    centre = fit.mean(0)
    scale = ((fit - centre).square().mean(0) + 1e-6).sqrt()
    fit, transfer = (fit - centre) / scale, (transfer - centre) / scale
    gram = fit @ fit.T + alpha * torch.eye(len(fit), dtype=fit.dtype, device=fit.device)
    reader: Tensor = torch.linalg.solve(gram, fit @ transfer.T).T
    return reader


def apply_reader(reader: Tensor, targets: Tensor) -> Tensor:
    known = targets.double()
    intercept = known.mean(0)
    return (reader @ (known - intercept) + intercept).to(targets.dtype)


def evidence_error(predicted: Tensor, targets: Tensor) -> Tensor:
    """The latest day's mean squared error, plus that of each group of targets that follows it."""
    squares = (predicted - targets).square()
    groups = squares.tensor_split([CURRENT, len(NAMES)], dim=1)
    return torch.stack([group.mean() for group in groups if group.numel()]).sum()


class FreshReader(nn.Module):
    """TER's loss on an episode. The reader lasts for one call, so this has no parameters."""

    def forward(self, states: Tensor, targets: Tensor) -> Tensor:
        predicted = read_across(states[:GROUP], targets[:GROUP], states[GROUP:])
        return evidence_error(predicted, targets[GROUP:])


class PersistentReader(nn.Module):
    """The control: one linear head, trained along with the encoder on everybody."""

    def __init__(self, width: int, targets: int) -> None:
        super().__init__()
        self.head = nn.Linear(width, targets)

    def forward(self, states: Tensor, targets: Tensor) -> Tensor:
        return evidence_error(self.head(states), targets)
