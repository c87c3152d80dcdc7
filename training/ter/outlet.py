"""Trains the outlet, without labels, on episodes that rehearse what subscribers do with vectors."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.ter.network import Ter
from training.ter import evidence
from training.ter.daily_evidence import Mask
from training.ter.directions import FORECASTS, fit_directions, usual_evidence
from training.ter.episodes import GROUP, People, Rows, apply_reader, ridge_reader
from training.ter.histories import Histories
from training.ter.stages import Encoded, on_device

_CALM_SD = 36.0  # mg/dL: the median day's SD is above this in type 1 cohorts, and below in others
_FEWEST_PEOPLE = 6  # in a group that episodes are drawn from
_LABEL_NOISE = 2.0  # variance, against a trait's 1
_FORECAST_ALPHA, _FORECAST_NOISE = 4.0, 0.15
# The terms of the loss. study: a reader fitted on noisy traits works on other people. view, period:
# the sparse view and the person's other period lie close. forecast: next week's burden can be
# read off. swinging, calm: the person's other week can be picked out, in such cohorts.
_WEIGHTS = {"study": 1, "view": 1, "period": 0.05, "forecast": 2, "swinging": 0.08, "calm": 0.07}


class OutletStage:
    def __init__(self, network: Ter, histories: Histories, encoded: Encoded) -> None:
        self._outlet, self._histories, self._count = network.outlet, histories, encoded.count
        self._descriptions, self._days = encoded.describe(network)
        self._usual = on_device(network, usual_evidence(histories))
        self.trained = nn.ModuleList([network.outlet])

        days, spread = histories.week.coverage.sum(axis=1), evidence.NAMES.index("sd.mean")
        everyone = np.ones(len(days), bool)
        weeks = self._enough([(days > 4) & (days[histories.partners] > 3)], everyone)[0]
        cohorts = [histories.cohorts == cohort for cohort in np.unique(histories.cohorts)]
        calm = [rows for rows in cohorts if np.median(histories.evidence[rows, spread]) < _CALM_SD]
        all_calm = np.any(calm, axis=0) & everyone
        # Studies are of one length too, or the vector would learn to say mostly how long it is.
        lengths = everyone, everyone, days > 4, days < 2.5
        studies = (rows & length for rows in [*calm, *[all_calm] * len(calm)] for length in lengths)
        self._studies = self._groups(studies, everyone)
        self._forecasts = self._groups([weeks, weeks & ~all_calm], weeks)
        self._swinging = self._groups([weeks & ~all_calm], weeks)
        self._calm = self._groups((weeks & rows for rows in calm), weeks)

        descriptions = self._descriptions.double().cpu().numpy()
        weight, bias = map(torch.from_numpy, fit_directions(descriptions, histories, weeks))
        self._outlet.project.load_state_dict({"weight": weight, "bias": bias})

    def loss(self, random: np.random.Generator) -> Tensor:
        study, forecast, swinging, calm = (
            groups[random.integers(len(groups))].episode(random)
            for groups in (self._studies, self._forecasts, self._swinging, self._calm)
        )
        partner = self._histories.partners
        parts = [study, study + self._count, partner[study], forecast]
        rows = np.concatenate([*parts, swinging, partner[swinging], calm, partner[calm]])
        vectors = self._outlet(self._descriptions[rows], self._days[rows]).split(2 * GROUP)
        dense, sparse, other, weeks = vectors[:4]
        forecasts = self._outlet.project(self._descriptions[forecast])[:, :FORECASTS]
        variance, by_cosine = dense.var(0) + 1e-8, random.random() < 0.5
        losses = {
            "study": _reader_error(dense, self._usual[study], 1.0, _LABEL_NOISE),
            "view": ((dense - sparse).square() / variance).mean(),
            "period": ((dense - other).square() / variance).mean(),
            "forecast": _reader_error(weeks, forecasts, _FORECAST_ALPHA, _FORECAST_NOISE),
            "swinging": self._mismatch(vectors[4], vectors[5], swinging, by_cosine),
            "calm": self._mismatch(vectors[6], vectors[7], calm, by_cosine),
        }
        return torch.stack([_WEIGHTS[name] * loss for name, loss in losses.items()]).sum()

    @torch.no_grad()
    def normalise(self) -> None:
        """Centre the vectors, and bring them all by one factor to a mean square of 1."""
        vectors = self._outlet(self._descriptions, self._days)
        centre = vectors.mean(0)
        scale = (vectors - centre).std()
        self._outlet.rotate.weight.div_(scale)
        self._outlet.rotate.bias.sub_(centre).div_(scale)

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


def _reader_error(vectors: Tensor, targets: Tensor, alpha: float, noise: float) -> Tensor:
    """A fresh reader's expected error, had it been fitted on targets with `noise` added."""
    targets = (targets - targets.mean(0)) / (targets.std(0) + 0.1)
    reader = ridge_reader(vectors[:GROUP], vectors[GROUP:], alpha)
    error = (apply_reader(reader, targets[:GROUP]) - targets[GROUP:]).square().mean()
    return error + noise * reader.square().sum(1).mean().to(error.dtype)
