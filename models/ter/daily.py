"""Stage A's network: one day of readings, with its mask, as a code."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from vitalmend.models.ter.features import DAY_SLOTS

CELL_SLOTS = 3  # a cell is 15 minutes, which every sensor resolves
CELLS = DAY_SLOTS // CELL_SLOTS
HOURS = 24
HARMONICS = 4

RHYTHM = 4 * HARMONICS  # level and rise, against each harmonic's cosine and sine
EDGES = (69.99, 79.99, 180.0)  # mg/dL; a reading of 70 or 80 itself is not low
MOMENTS = 2 + len(EDGES)  # the readings' mean and mean square, and their share over each edge

_THRESHOLDS = 16
_PATCH_CELLS = 3 * CELLS // HOURS
_PATCH_FEATURES = 48


@dataclass(frozen=True)
class Size:
    """How many values of a day's code describe each thing."""

    shape: int  # what dense and sparse views agree on
    scale: int  # the physical level
    detail: int  # what only a dense view shows

    @property
    def common(self) -> int:
        return self.shape + self.scale

    @property
    def code(self) -> int:
        return self.common + self.detail

    @property
    def record(self) -> int:
        """A day's record is its code, its rhythm, its moments, and the share that was seen."""
        return self.code + RHYTHM + MOMENTS + 1


def to_log_scale(levels: Tensor) -> Tensor:
    """About -3 to 3. Sensors' limits differ, so all are held to the narrowest."""
    return 2.5 * torch.log(levels.clamp(40.0, 400.0) / 120.0)


def split_cells(levels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each cell's mean, whether it holds a reading, and its readings' signed departures."""
    by_cell = levels.reshape(-1, CELLS, CELL_SLOTS)
    mask = by_cell.sign()
    values = to_log_scale(by_cell) * mask
    ones = levels.new_ones(CELL_SLOTS, 1)
    counts = mask @ ones
    means = (values @ ones) / counts.clamp(min=1.0)
    departures = (values - means @ ones.T) * mask
    return means.squeeze(2), counts.squeeze(2).sign(), departures


def _moments(levels: Tensor) -> Tensor:
    """Unlike a code's values, these can be averaged over days to give the week's own."""
    edges = levels.new_tensor([0, *EDGES])[:, None]
    counts = (levels[:, None] > edges).to(levels.dtype).sum(2)
    read, over = torch.split(counts, [1, len(EDGES)], dim=1)
    hundreds = levels / 100
    sums = [hundreds.sum(1, keepdim=True), (hundreds * hundreds).sum(1, keepdim=True), over]
    return torch.cat(sums, dim=1) / read.clamp(min=1.0)


def _three_hour_patches(cells: Tensor) -> Tensor:
    """(days, CELLS) to (days, HOURS, cells of the hour before, the hour, and the hour after)."""
    hour = CELLS // HOURS
    padded = functional.pad(cells, (hour, hour))
    shifted = [padded[:, start : start + CELLS] for start in (0, hour, 2 * hour)]
    return torch.cat([part.reshape(-1, HOURS, hour) for part in shifted], dim=2)


class DailyEncoder(nn.Module):
    neighbours: Tensor
    waves: Tensor
    orders: Tensor
    hours: Tensor

    def __init__(self, size: Size) -> None:
        super().__init__()
        cells = torch.arange(CELLS)
        distance = (cells[:, None] - cells).abs()
        neighbours = torch.tensor([1.0, 0.1, 0.002, 0.0])[distance.clamp(max=3)]
        orders = 2 * math.pi * torch.arange(1.0, HARMONICS + 1)
        angles = (cells[:, None] + 0.5) / CELLS * orders
        hours = 2 * math.pi * (torch.arange(HOURS) + 0.5) / HOURS
        self.register_buffer("neighbours", neighbours, persistent=False)
        self.register_buffer("waves", torch.cat([angles.cos(), angles.sin()], 1), persistent=False)
        self.register_buffer("orders", orders, persistent=False)
        self.register_buffer("hours", hours, persistent=False)

        self.thresholds = nn.Parameter(torch.linspace(-2.1, 2.1, _THRESHOLDS)[:, None])
        self.scale = nn.Linear(_THRESHOLDS + 2, size.scale)
        self.patch = nn.Sequential(
            nn.Linear(2 * _PATCH_CELLS + 4, 64),
            nn.ReLU(),
            nn.Linear(64, _PATCH_FEATURES),
            nn.ReLU(),
        )
        self.sequence = nn.Sequential(nn.Linear(3 * _PATCH_FEATURES, _PATCH_FEATURES), nn.ReLU())
        self.shape = nn.Sequential(
            nn.Linear(2 * _PATCH_FEATURES + _THRESHOLDS + 2 + 2 * HARMONICS, 128),
            nn.SiLU(),
            nn.Linear(128, size.shape),
        )
        self.detail = nn.Linear(CELL_SLOTS, size.detail, bias=False)

    def forward(self, levels: Tensor, clocks: Tensor) -> Tensor:
        """(days, DAY_SLOTS) in mg/dL and (days,) starting times of day, to (days, record)."""
        means, present, departures = split_cells(levels)
        # A cell beside a reading counts as seen, so scattered losses barely move the code.
        reach = present @ self.neighbours
        seen = (reach > 0.05).to(levels.dtype)
        cells = (means @ self.neighbours) / reach.clamp(min=1e-3)
        seen_cells = seen.sum(1, keepdim=True)
        weights = seen / seen_cells.clamp(min=1.0)

        level = (cells * weights).sum(1, keepdim=True)
        centred = (cells - level) * seen
        spread = ((centred * centred * weights).sum(1, keepdim=True) + 1e-3).sqrt()
        above = torch.sigmoid(16 * cells[:, None] - 16 * self.thresholds)
        shares = (above @ weights[:, :, None]).squeeze(2)
        physical = torch.cat([4 * shares - 2, level, 3 * spread], dim=1)

        # No change is taken across a cell without a reading.
        steps = (means[:, 1:] - means[:, :-1]) * present[:, 1:] * present[:, :-1]
        rises = functional.pad(steps.relu(), (1, 0))
        level_waves = self._against_clock(3 * centred * weights, clocks)
        rise_waves = self._against_clock(20 * rises * weights, clocks)

        patches = self._pool_patches(centred, seen, level, clocks)
        shape = self.shape(torch.cat([patches, physical, level_waves], dim=1))
        detail = (weights[:, None] @ self.detail(30 * departures).relu()).squeeze(1)
        parts = [shape, self.scale(physical), detail, level_waves, rise_waves, _moments(levels)]
        return torch.cat([*parts, seen_cells / CELLS], dim=1)

    def _against_clock(self, cells: Tensor, clocks: Tensor) -> Tensor:
        """Sums against each harmonic's cosine and sine, turned from the day's start to midnight."""
        real, imaginary = torch.split(cells @ self.waves, HARMONICS, dim=1)
        turn = clocks[:, None] * self.orders
        cos, sin = turn.cos(), turn.sin()
        return torch.cat([real * cos - imaginary * sin, real * sin + imaginary * cos], dim=1)

    def _pool_patches(self, centred: Tensor, seen: Tensor, level: Tensor, clocks: Tensor) -> Tensor:
        values, mask = _three_hour_patches(centred), _three_hour_patches(seen)
        ones = centred.new_ones(_PATCH_CELLS, 1)
        counts = mask @ ones
        read = counts.sign()
        local = (values @ ones) / counts.clamp(min=1.0)
        angle = (2 * math.pi * clocks[:, None] + self.hours)[:, :, None]
        outline = 4 * (values - local @ ones.T) * mask
        inputs = [outline, 1 - mask, 2 * local, local + level[:, None], angle.cos(), angle.sin()]
        features = self.patch(torch.cat(inputs, dim=2))
        # With the patches two hours to each side, it sees a whole meal: rise, peak and return.
        padded = functional.pad(features * read, (0, 0, 2, 2))
        around = torch.cat([padded[:, :-4], features, padded[:, 4:]], dim=2)
        features = features + self.sequence(around)
        weights = counts.transpose(1, 2)
        mean = (weights @ features).squeeze(1) / weights.sum(2).clamp(min=1.0)
        return torch.cat([2 * mean, (features * read).amax(1)], dim=1)
