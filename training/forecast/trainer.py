"""Fits the network."""

import math
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
import torch
from torch import Tensor

from vitalmend.models.forecast.network import Network
from vitalmend.models.queries import GAP_MINUTES, HORIZONS
from vitalmend.training.forecast.examples import Cohorts, draw
from vitalmend.training.forecast.recipe import USUAL_THRESHOLD, Recipe

_TYPICAL_ERRORS = (13.0, 22.0, 35.0)  # mg/dL, by HORIZONS
_AT_HORIZONS = [GAP_MINUTES.index(minutes) for minutes in HORIZONS]
_WARM_UP = 0.03


def new_network(recipe: Recipe) -> Network:
    torch.manual_seed(recipe.seed)
    return Network(recipe.width, recipe.depth)


def fit(network: Network, cohorts: Cohorts, recipe: Recipe, device: str = "cpu") -> Iterator[float]:
    """Train `network` in place, and yield each step's loss."""
    torch.manual_seed(recipe.seed)
    network.to(device).train()
    optimiser = torch.optim.AdamW(
        network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )
    batches = _batches(cohorts, recipe, device)
    for step, batch in zip(range(recipe.steps), batches, strict=False):
        done = (step + 1) / recipe.steps
        rate = min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * step / recipe.steps)) / 2
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * rate
        loss = _loss(network, batch, recipe)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        yield loss.item()
    network.cpu().eval()


def _batches(cohorts: Cohorts, recipe: Recipe, device: str) -> Iterator[list[Tensor]]:
    for epoch in count():
        random = np.random.default_rng([recipe.seed, epoch])
        columns = [torch.from_numpy(each).to(device) for each in draw(cohorts, recipe, random)]
        order = torch.from_numpy(random.permutation(len(columns[0]))).to(device)
        for rows in order.tensor_split(max(len(order) // recipe.batch, 1)):
            yield [column.index_select(0, rows) for column in columns]


def _loss(network: Network, batch: Sequence[Tensor], recipe: Recipe) -> Tensor:
    levels, density, clock, habits, lowest, later = batch
    hidden, newest = network.encode(levels, density, clock, habits), levels[:, -1:]

    truth = later[:, _AT_HORIZONS]
    weight = truth.isfinite() / truth.new_tensor(_TYPICAL_ERRORS)
    miss, under, over = (
        (truth.nan_to_num() - level) * weight for level in network.interval(hidden, newest)
    )
    pinball = torch.maximum(0.05 * under, -0.95 * under) + torch.maximum(0.95 * over, -0.05 * over)
    loss = miss.square().mean() + pinball.mean()

    # The usual threshold matters most. The others teach the rest of each distribution.
    outcomes, mixture = torch.cat([lowest, later], dim=1), network.chances(hidden)
    known = outcomes.isfinite().float()
    thresholds = (
        (torch.full_like(newest, USUAL_THRESHOLD), recipe.low_weight),
        ((50 + 55 * torch.rand_like(newest)).round(), recipe.low_weight / 2),
        (newest * (0.2 * torch.randn_like(newest) - 0.1).exp(), 0.5),
    )
    for threshold, importance in thresholds:
        chance = network.chance_under(mixture, newest, threshold).clamp(1e-6, 1 - 1e-6)
        surprise = torch.nn.functional.binary_cross_entropy(
            chance, (outcomes < threshold).float(), known
        )
        loss = loss + importance * surprise
    return loss
