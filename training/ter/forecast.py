"""Trains the outlet's forecast of a person's time below range, time above range and CV."""

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from vitalmend.models.ter.features import Floats
from vitalmend.models.ter.network import Ter
from vitalmend.training.ter.histories import Histories
from vitalmend.training.ter.stages import on_device, z_scores

_BATCH = 192
# The other week's share of each target. Lows come and go with the sensor, so they get none.
_OTHER_WEEK = np.array([0.0, 0.6, 0.9], np.float32)
_CALM_REPEATS = 5  # few calm people wore a sensor for two weeks
_VIEW_WEIGHT = 3.0


class ForecastStage:
    """The forecast is not linear: a calm week is followed by another, where a wild one settles."""

    def __init__(self, network: Ter, histories: Histories, descriptions: Tensor) -> None:
        """`descriptions` holds every dense view, then every sparse one."""
        assert network.outlet is not None
        self._forecast, self._count = network.outlet.forecast, len(histories.owners)
        self._scales = network.outlet.parts(descriptions)[1]
        weeks, burdens = histories.whole_weeks, burden(histories.grids.levels)
        scores = z_scores(burdens, burdens[weeks])
        self._targets = on_device(
            network, scores + _OTHER_WEEK * (scores[histories.partners] - scores)
        )
        self._rows = np.flatnonzero(weeks).repeat(np.where(histories.calm[weeks], _CALM_REPEATS, 1))
        self.trained = nn.ModuleList([self._forecast])

    def loss(self, random: np.random.Generator) -> Tensor:
        rows = random.choice(self._rows, _BATCH)
        dense, sparse = self._forecast(self._scales[np.r_[rows, rows + self._count]]).split(_BATCH)
        error = 2 * functional.huber_loss(dense, self._targets[rows], delta=0.5)
        return error + _VIEW_WEIGHT * functional.mse_loss(dense, sparse)


def burden(levels: Floats) -> Floats:
    """The time below range, time above range and CV of each row of slots."""
    count = np.count_nonzero(levels, axis=1)
    mean = levels.sum(axis=1) / count
    variance = np.maximum(np.einsum("ij,ij->i", levels, levels) / count - mean**2, 0)
    below, above = ((levels > 0) & (levels < 70)).sum(axis=1), (levels > 180).sum(axis=1)
    return np.stack([below / count, above / count, np.sqrt(variance) / mean], 1).astype(np.float32)
