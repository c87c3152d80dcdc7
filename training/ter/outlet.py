"""Trains the outlet, without labels, on episodes that rehearse what subscribers do with vectors."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vitalmend.models.ter.network import Ter
from vitalmend.training.ter.daily_evidence import Mask
from vitalmend.training.ter.episodes import (
    GROUP,
    FreshReader,
    People,
    Rows,
    apply_reader,
    ridge_reader,
)
from vitalmend.training.ter.histories import Histories
from vitalmend.training.ter.recipe import Recipe
from vitalmend.training.ter.stages import history_targets, on_device

_FORECAST_ALPHA, _FORECAST_NOISE = 50.0, 0.6
_EMPHASIS = (1.7, 0.7, 1.3)  # of each forecast: time above range is the easiest to read anyway
_CALM_MATCHES = 0.4  # the share of the `person` episodes that are among calm people
# The terms of the loss. evidence: TER's own. view: a history's sparse view lies close to its dense
# one. forecast: next week's burden can be read off. person: each one's other week can be picked out
# from among people like them.
_WEIGHTS = {"evidence": 1.0, "forecast": 1.5}  # the recipe has the other two


class OutletStage:
    def __init__(
        self, network: Ter, histories: Histories, recipe: Recipe, descriptions: Tensor
    ) -> None:
        """`descriptions` holds every dense view, then every sparse one."""
        outlet = network.outlet
        assert outlet is not None
        self._weights = _WEIGHTS | {"view": recipe.view_weight, "person": recipe.person_weight}
        self._outlet, self._histories, self._count = outlet, histories, len(histories.owners)
        state, self._forecasts, summary, traits = outlet.parts(descriptions)
        self._inputs = state, self._forecasts, summary, traits
        self._targets = on_device(network, history_targets(histories, recipe))
        self.trained = nn.ModuleList([outlet.from_state, outlet.from_traits])

        weeks, calm = histories.whole_weeks, histories.calm
        everyone = np.ones_like(calm)
        cohorts = [histories.cohorts == cohort for cohort in np.unique(histories.cohorts[calm])]
        self._readings = self._groups([everyone, everyone, calm, calm, *cohorts], everyone)
        self._weeks = self._groups([weeks, weeks & ~calm], weeks)
        self._calm, self._swinging = (
            self._groups([weeks & kind], weeks)[0] for kind in (calm, ~calm)
        )

    def loss(self, random: np.random.Generator) -> Tensor:
        read, forecast = (
            groups[random.integers(len(groups))].episode(random)
            for groups in (self._readings, self._weeks)
        )
        alike = (self._calm if random.random() < _CALM_MATCHES else self._swinging).episode(random)
        partners = self._histories.partners[alike]
        rows = np.concatenate([read, read + self._count, forecast, alike, partners])
        vectors = self._outlet.mix(*(part[rows] for part in self._inputs))
        dense, sparse, weeks, first, second = torch.split(vectors, 2 * GROUP)
        forecasts = _standardised(self._forecasts[forecast]) * weeks.new_tensor(_EMPHASIS)
        losses = {
            "evidence": FreshReader()(dense, _standardised(self._targets[read])),
            "view": ((dense - sparse).square() / (dense.var(0) + 1e-8)).mean(),
            "forecast": _noisy_reader_error(weeks, forecasts),
            "person": self._mismatch(first, second, alike, by_cosine=random.random() < 0.5),
        }
        return torch.stack([self._weights[name] * loss for name, loss in losses.items()]).sum()

    def _mismatch(self, first: Tensor, second: Tensor, rows: Rows, by_cosine: bool) -> Tensor:
        """The cross-entropy of picking each history's other period out from other people's."""
        centre, scale = first.mean(0), (first.var(0) + 1e-8).sqrt()
        first, second = (first - centre) / scale, (second - centre) / scale
        if by_cosine:
            scores = functional.normalize(first) @ functional.normalize(second).T / 0.15
        else:
            squares = first.square().sum(1, keepdim=True) + second.square().sum(1)
            scores = -3 * torch.log((squares - 2 * first @ second.T) / first.shape[1] + 0.01)
        owners = self._histories.owners[rows]
        namesakes = (owners[:, None] == owners) & ~np.eye(len(rows), dtype=bool)
        scores = scores.masked_fill(torch.from_numpy(namesakes).to(scores.device), -1e4)
        return functional.cross_entropy(scores, torch.arange(len(rows), device=scores.device))

    def _groups(self, groups: Iterable[Mask], otherwise: Mask) -> list[People]:
        histories = self._histories
        large = [rows for rows in groups if histories.has_enough_people(rows)] or [otherwise]
        return [People(histories.owners, histories.weights, rows) for rows in large]


def _standardised(targets: Tensor) -> Tensor:
    """Within the episode, so that the small differences among calm people count too."""
    return (targets - targets.mean(0)) / (targets.std(0) + 0.1)


def _noisy_reader_error(vectors: Tensor, targets: Tensor) -> Tensor:
    """A fresh reader's expected error, had it been fitted on targets with noise added."""
    reader = ridge_reader(vectors[:GROUP], vectors[GROUP:], _FORECAST_ALPHA)
    error = (apply_reader(reader, targets[:GROUP]) - targets[GROUP:]).square().mean()
    return error + _FORECAST_NOISE * reader.square().sum(1).mean().to(error.dtype)
