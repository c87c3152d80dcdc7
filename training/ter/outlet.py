"""Trains the outlet, without labels, on episodes that rehearse what subscribers do with vectors."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.ter.daily import CODE
from models.ter.network import Ter
from training.ter import evidence
from training.ter.daily_evidence import Mask
from training.ter.directions import FORECASTS, fit_directions
from training.ter.episodes import GROUP, FreshReader, People, Rows, apply_reader, ridge_reader
from training.ter.histories import Histories
from training.ter.stages import Encoded, on_device, z_scores

_CALM_SD = 36.0  # mg/dL: the median day's SD is above this in type 1 cohorts, and below in others
_FEWEST_PEOPLE = 6  # in a group that episodes are drawn from
_FORECAST_ALPHA, _FORECAST_NOISE = 4.0, 0.15
# The terms of the loss. evidence: TER's own. view: a history's sparse view lies close to its dense
# one. forecast: next week's burden can be read off. person: among people with wide swings, each
# one's other week can be picked out.
_WEIGHTS = {"evidence": 1.0, "view": 1.0, "forecast": 1.0, "person": 0.05}


class OutletStage:
    def __init__(self, network: Ter, histories: Histories, encoded: Encoded) -> None:
        self._outlet, self._histories, self._count = network.outlet, histories, encoded.count
        self._descriptions, self._days = encoded.describe(network)
        self._targets = on_device(network, z_scores(histories.evidence))
        self.trained = nn.ModuleList([network.outlet])

        days, spread = histories.week.coverage.sum(axis=1), evidence.NAMES.index("sd.mean")
        everyone = np.ones(len(days), bool)
        weeks = self._enough([(days > 4) & (days[histories.partners] > 3)], everyone)[0]
        cohorts = [histories.cohorts == cohort for cohort in np.unique(histories.cohorts)]
        calm = [rows for rows in cohorts if np.median(histories.evidence[rows, spread]) < _CALM_SD]
        all_calm = np.any(calm, axis=0) & everyone
        self._readings = self._groups([everyone, everyone, all_calm, all_calm, *calm], everyone)
        self._forecasts = self._groups([weeks, weeks & ~all_calm], weeks)
        self._swinging = self._groups([weeks & ~all_calm], weeks)

        descriptions = self._descriptions.double().cpu().numpy()
        weight, bias = map(torch.from_numpy, fit_directions(descriptions, histories, weeks))
        self._outlet.project.load_state_dict({"weight": weight, "bias": bias})

    def loss(self, random: np.random.Generator) -> Tensor:
        read, forecast, swinging = (
            groups[random.integers(len(groups))].episode(random)
            for groups in (self._readings, self._forecasts, self._swinging)
        )
        partners = self._histories.partners[swinging]
        rows = np.concatenate([read, read + self._count, forecast, swinging, partners])
        vectors = self._outlet(self._descriptions[rows], self._days[rows]).split(2 * GROUP)
        dense, sparse, weeks, first, second = vectors
        forecasts = self._outlet.project(self._descriptions[forecast])[:, CODE : CODE + FORECASTS]
        losses = {
            "evidence": FreshReader()(dense, _standardised(self._targets[read])),
            "view": ((dense - sparse).square() / (dense.var(0) + 1e-8)).mean(),
            "forecast": _noisy_reader_error(weeks, _standardised(forecasts)),
            "person": self._mismatch(first, second, swinging, by_cosine=random.random() < 0.5),
        }
        return torch.stack([_WEIGHTS[name] * loss for name, loss in losses.items()]).sum()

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

    def _enough(self, groups: Iterable[Mask], otherwise: Mask) -> Sequence[Mask]:
        owners = self._histories.owners
        large = [rows for rows in groups if len(np.unique(owners[rows])) >= _FEWEST_PEOPLE]
        return large or [otherwise]

    def _groups(self, groups: Iterable[Mask], otherwise: Mask) -> list[People]:
        owners, weights = self._histories.owners, self._histories.weights
        return [People(owners, weights, rows) for rows in self._enough(groups, otherwise)]


def _standardised(targets: Tensor) -> Tensor:
    """Within the episode, so that the small differences among calm people count too."""
    return (targets - targets.mean(0)) / (targets.std(0) + 0.1)


def _noisy_reader_error(vectors: Tensor, targets: Tensor) -> Tensor:
    """A fresh reader's expected error, had it been fitted on targets with noise added."""
    reader = ridge_reader(vectors[:GROUP], vectors[GROUP:], _FORECAST_ALPHA)
    error = (apply_reader(reader, targets[:GROUP]) - targets[GROUP:]).square().mean()
    return error + _FORECAST_NOISE * reader.square().sum(1).mean().to(error.dtype)
