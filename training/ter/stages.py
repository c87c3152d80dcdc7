"""The paper's three stages: what each trains, and its loss on one episode."""

from typing import Protocol

import numpy as np
import torch
from scipy.stats import norm, rankdata
from torch import Tensor, nn

from vitalmend.models.ter import features
from vitalmend.models.ter.daily import split_cells
from vitalmend.models.ter.features import DAYS, Floats, Grids
from vitalmend.models.ter.network import Ter, split_records
from vitalmend.training.ter.episodes import FreshReader, People, PersistentReader, Rows
from vitalmend.training.ter.histories import Histories, thin
from vitalmend.training.ter.recipe import Recipe

_CHUNK = 256
_TRAINED_COVERAGE = 0.2  # a day with less is too noisy a target


class Stage(Protocol):
    trained: nn.ModuleList

    def loss(self, random: np.random.Generator) -> Tensor: ...


def z_scores(values: Floats) -> Floats:
    """Held to 6 SDs, since one very rare event would otherwise be most of an episode's loss."""
    centre, scale = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
    scores: Floats = ((values - centre) / np.maximum(scale, 1e-3)).clip(-6, 6).astype(np.float32)
    return scores


def normal_scores(values: Floats) -> Floats:
    """By rank, which spreads out the healthy range."""
    scores: Floats = norm.ppf(rankdata(values, axis=0) / (len(values) + 1)).astype(np.float32)
    return scores


def history_targets(histories: Histories, recipe: Recipe) -> Floats:
    targets = z_scores(histories.evidence)
    if not recipe.meals_and_nights:
        return targets
    coverage = histories.week.coverage[:, :, None]
    usual = (histories.daily_meals_and_nights * coverage).sum(axis=1) / coverage.sum(axis=1)
    return np.concatenate([targets, normal_scores(usual)], axis=1)


def _reader(recipe: Recipe, width: int, targets: int) -> nn.Module:
    return FreshReader() if recipe.reader == "fresh" else PersistentReader(width, targets)


def on_device(network: Ter, values: Floats) -> Tensor:
    return torch.from_numpy(values).to(network.daily.thresholds.device)


class DailyStage:
    """A: the day's evidence from either view, agreement between views, and the dense detail."""

    def __init__(self, network: Ter, histories: Histories, recipe: Recipe) -> None:
        self._network, self._histories = network, histories
        self._history, self._day = (histories.week.coverage >= _TRAINED_COVERAGE).nonzero()
        self._people = People(histories.owners[self._history], histories.weights)
        targets = z_scores(histories.week.evidence[self._history, self._day])
        if recipe.meals_and_nights:
            further = histories.daily_meals_and_nights[self._history, self._day]
            targets = np.concatenate([targets, normal_scores(further)], axis=1)
        self._targets = on_device(network, targets)
        self._reader = _reader(recipe, network.size.common, targets.shape[1])
        self._detail_reader = _reader(recipe, network.size.detail, 2)
        self.trained = nn.ModuleList([network.daily, self._reader, self._detail_reader])

    def loss(self, random: np.random.Generator) -> Tensor:
        rows = self._people.episode(random)
        history, week = self._history[rows], self._histories.week
        dense = week.levels[history, self._day[rows]]
        # Every other day is also seen sparsely, and the reader gets that view of it.
        sparse = thin(dense[1::2], self._histories.cadences[history[1::2]], random)
        levels = on_device(self._network, np.concatenate([dense, sparse]))
        clocks = on_device(self._network, week.clocks[np.concatenate([history, history[1::2]])])
        records, size = self._network.daily(levels, clocks), self._network.size
        common, thinned = records[:, : size.common].split(len(rows))

        mixed = torch.stack([common[::2], thinned], dim=1).flatten(0, 1)
        disagreement = (common[1::2] - thinned).square() / (common.var(0) + 1e-6)
        departures = 10 * split_cells(levels[: len(rows)])[2].flatten(1)
        tails = departures.sort(1).values[:, [14, -15]]  # the signed 5th and 95th percentiles
        loss: Tensor = self._reader(mixed, self._targets[rows]) + disagreement.mean()
        detail: Tensor = self._detail_reader(records[: len(rows), size.common : size.code], tails)
        return loss + 0.1 * detail


class Encoded:
    """Histories through the frozen daily encoder: every dense view, then every sparse one."""

    def __init__(self, network: Ter, histories: Histories, random: np.random.Generator) -> None:
        grids, self.count = histories.grids, len(histories.owners)
        parts = []
        for sparse in (False, True):
            for start in range(0, self.count, _CHUNK):
                rows = slice(start, start + _CHUNK)
                levels = grids.levels[rows]
                if sparse:
                    levels = thin(levels, histories.cadences[rows], random)
                parts.append(_encode(network, Grids(levels, grids.ends[rows])))
        self.records, self.shares, self.ages = map(torch.cat, zip(*parts, strict=True))

    @torch.no_grad()
    def describe(self, network: Ter) -> Tensor:
        parts = (torch.split(tensor, _CHUNK) for tensor in (self.records, self.shares, self.ages))
        return torch.cat([network.describe(*chunk) for chunk in zip(*parts, strict=True)])


@torch.no_grad()
def _encode(network: Ter, grids: Grids) -> tuple[Tensor, Tensor, Tensor]:
    levels, clocks, shares, ages = (on_device(network, part) for part in features.to_days(grids))
    held = levels.amax(2) > 0
    records = levels.new_zeros(len(levels), DAYS, network.size.record)
    records[held] = network.daily(levels[held], clocks[held])
    return records, shares, ages


class HistoryStage:
    """B trains the context on frozen day codes. C trains the memory on the frozen context."""

    def __init__(
        self, network: Ter, histories: Histories, encoded: Encoded, recipe: Recipe, memory: bool
    ) -> None:
        self._network, self._encoded, self._memory = network, encoded, memory
        self._people = People(histories.owners, histories.weights)
        self._targets = on_device(network, history_targets(histories, recipe))
        self._reader = _reader(recipe, network.size.code, self._targets.shape[1])
        with torch.no_grad():
            chunks = np.array_split(np.arange(2 * encoded.count), -(-2 * encoded.count // _CHUNK))
            self._frozen = torch.cat([self._part(not memory, views) for views in chunks])
        self.trained = nn.ModuleList([network.memory if memory else network.context, self._reader])

    def loss(self, random: np.random.Generator) -> Tensor:
        rows = self._people.episode(random)
        views = rows + self._encoded.count * (random.random(len(rows)) < 0.3)
        states = self._frozen[views] + self._part(self._memory, views)
        loss: Tensor = self._reader(states, self._targets[rows])
        return loss

    def _part(self, memory: bool, views: Rows) -> Tensor:
        """A state is the context's part plus the memory's, which starts at zero."""
        encoded = self._encoded
        codes, rhythms, support = split_records(encoded.records[views], encoded.shares[views])
        module, days = (self._network.memory, rhythms) if memory else (self._network.context, codes)
        part: Tensor = module(days, support, encoded.ages[views])
        return part
