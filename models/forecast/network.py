"""The forecaster's network: a small perceptron over the grid of lags and the person's habits.

Each chance is the distribution function of a level, read at the subject's threshold. So one model
serves every threshold, and a higher threshold never gives a lower chance.
"""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from vitalmend.models.forecast.features import LAGS
from vitalmend.models.forecast.habits import HABITS_READ, TYPICAL_LEVEL
from vitalmend.models.queries import GAP_MINUTES, HORIZONS, ONSET_MINUTES

_LEADS = (*ONSET_MINUTES, *GAP_MINUTES)
_FINE = int((LAGS < 60).sum())  # the steps of five minutes
_FEATURES = 3 * len(LAGS) - 2 + 9 + HABITS_READ
_LEVELS = 3 * len(HORIZONS)
_MIXTURE = 5  # two logistics' centres and sharpnesses, and the first one's weight


def _typical_change(minutes: object) -> Tensor:
    """Roughly how far log glucose moves in that time. It keeps inputs and outputs near one."""
    return torch.tensor(0.045 * (np.asarray(minutes) / 5) ** 0.7, dtype=torch.float32)


class Network(nn.Module):
    step_scale: Tensor
    horizon_scale: Tensor
    lead_scale: Tensor

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        sizes = [_FEATURES, *[width] * depth]
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.levels = nn.Linear(width, _LEVELS)
        self.chances = nn.Linear(width, _MIXTURE * len(_LEADS))
        scales = {"step": -np.diff(LAGS), "horizon": HORIZONS, "lead": _LEADS}
        for name, minutes in scales.items():
            self.register_buffer(f"{name}_scale", _typical_change(minutes), persistent=False)

    def forward(
        self, levels: Tensor, density: Tensor, clock: Tensor, habits: Tensor, threshold: Tensor
    ) -> tuple[Tensor, ...]:
        """The value, lower and upper bounds, and the chances of an onset and of being below."""
        hidden, newest = self.encode(levels, density, clock, habits), levels[:, -1:]
        chances = self.chance_under(self.chances(hidden), newest, threshold[:, None])
        widths = [len(ONSET_MINUTES), len(GAP_MINUTES)]
        return *self.interval(hidden, newest), *torch.split(chances, widths, dim=1)

    def encode(self, levels: Tensor, density: Tensor, clock: Tensor, habits: Tensor) -> Tensor:
        logs = (levels / TYPICAL_LEVEL).log()
        steps = (logs[:, 1:] - logs[:, :-1]) / self.step_scale
        bends = steps[:, 1 - _FINE :] - steps[:, -_FINE:-1]
        angle = 2 * math.pi * clock[:, None]
        angles = torch.cat([angle, 2 * angle], dim=1)
        features = [
            2 * logs,
            # A jump, as when a sensor is changed, must not be carried on in proportion.
            4 * (steps / 4).tanh(),
            density - 1,
            angles.sin(),
            angles.cos(),
            2 * logs.amin(1, keepdim=True),
            2 * logs.amax(1, keepdim=True),
            steps.abs().mean(1, keepdim=True),
            (bends.abs().mean(1, keepdim=True) + 0.05).log() + 1,  # how noisy the sensor is
            (6 * logs[:, -1:] + 3).tanh(),  # a closer view of the levels near a low
            habits,
        ]
        hidden: Tensor = self.layers[0](torch.cat(features, dim=1)).relu()
        for layer in self.layers[1:]:
            hidden = hidden + layer(hidden).relu()
        return hidden

    def interval(self, hidden: Tensor, newest: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        change, down, up = self.levels(hidden).split(len(HORIZONS), dim=1)
        value = newest * (change * self.horizon_scale).exp()
        lower = value * (-nn.functional.softplus(down + 1) * self.horizon_scale).exp()
        upper = value * (nn.functional.softplus(up + 1) * self.horizon_scale).exp()
        return value, lower, upper

    def chance_under(self, mixture: Tensor, newest: Tensor, threshold: Tensor) -> Tensor:
        """At each lead, from the output of `self.chances`."""
        centre, sharp, far_centre, far_sharp, weight = torch.split(mixture, len(_LEADS), dim=1)
        distance = (threshold / newest).log() / self.lead_scale
        near = ((distance - centre) * (sharp + 1.5).exp()).sigmoid()
        far = ((distance - far_centre) * (far_sharp + 0.5).exp()).sigmoid()
        return far + weight.sigmoid() * (near - far)
