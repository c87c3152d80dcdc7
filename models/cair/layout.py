"""What a model is given of each signal, and how a gap is cut into tokens."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Raise it whenever a model's inputs or outputs change their meaning.
FORMAT_VERSION = 2
WIDEST_LOG = 8  # of an interval's side, in units of the knot's scale

Floats = NDArray[np.floating[Any]]  # float32 throughout
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class SignalTraits:
    level: float  # a usual value and a usual spread, in the default unit
    spread: float
    smoothness: float  # the power of time by which interpolation error usually grows
    most_knots: int
    companions: tuple[str, ...] = ()
    daily: bool = False  # whether the same clock time on other days is looked at
    spiky: bool = True  # artefacts, such as a flushed arterial line, dwarf its usual changes


TRAITS = {
    # Glucose is smooth between knots. The others follow their companions point by point.
    "glucose": SignalTraits(130, 40, 1.0, 12, daily=True, spiky=False),
    "map": SignalTraits(80, 10, 0.3, 60, ("heart_rate", "resp_rate", "spo2")),
    "heart_rate": SignalTraits(80, 10, 0.3, 60, ("map", "resp_rate", "spo2", "activity"), True),
    "resp_rate": SignalTraits(19, 4, 0.2, 60, ("heart_rate", "map", "spo2")),
    "spo2": SignalTraits(97, 2, 0.25, 60, ("heart_rate", "resp_rate", "map")),
    "sbp": SignalTraits(120, 15, 0.3, 60, ("map", "dbp", "heart_rate")),
    "dbp": SignalTraits(60, 8, 0.3, 60, ("map", "sbp", "heart_rate")),
}


@dataclass(frozen=True)
class Bins:
    """Groups the steps on one side of a gap into tokens, counting away from the gap."""

    edges: tuple[int, ...]

    @cached_property
    def centres(self) -> Floats:
        return np.array([(a + b - 1) / 2 for a, b in pairwise(self.edges)], np.float32)

    @cached_property
    def _weights(self) -> Floats:
        steps = np.arange(self.edges[-1])
        columns = [((steps >= a) & (steps < b)) / (b - a) for a, b in pairwise(self.edges)]
        return np.stack(columns, 1).astype(np.float32)

    def means(self, steps: Floats | Flags) -> Floats:
        # Gap by gap: one large product would wake BLAS threads that then spin idle.
        means: Floats = steps[..., : self.edges[-1]].astype(np.float32) @ self._weights
        return means


# Single steps beside the gap, then ever wider means: 144 steps of context in 20 tokens.
WIDENING = Bins((0, 1, 2, 3, 4, 6, 9, 14, 22, 36, 72))


@dataclass(frozen=True)
class Window:
    """How many context tokens stand on each side of a gap's knots."""

    before: int
    knots: int
    after: int

    def hann_weights(self) -> Floats:
        """How much this window counts at each knot, where windows overlap."""
        weights = np.hanning(self.before + self.knots + self.after + 2)[1:]
        return weights[self.before : self.before + self.knots].astype(np.float32)


@dataclass(frozen=True)
class Layout:
    reach: int  # steps on each side that statistics are taken over
    bins: Bins
    knot_counts: tuple[int, ...]  # few sizes, so that a batch needs few calls
    stride: int | None = None  # between overlapping windows of `reach` steps, if there are any

    def knots_for(self, signal: str, count: int) -> int:
        wanted = count if self.stride else min(count, TRAITS[signal].most_knots)
        return next((n for n in self.knot_counts if n >= wanted), self.knot_counts[-1])

    def windows(self, knots: int) -> list[Window]:
        if self.stride is None:
            return [Window(len(self.bins.centres), knots, len(self.bins.centres))]
        room = self.reach - knots
        centres = range(self.stride // 2, self.reach, self.stride)
        befores = (min(max(centre - knots // 2, 1), room - 1) for centre in centres)
        return [Window(before, knots, room - before) for before in befores]


LAYOUTS = {
    "edge": Layout(576, WIDENING, (3, 12, 30, 60)),
    "paper": Layout(576, Bins(tuple(range(577))), (3, 12, 24, 48, 144), stride=144),
}


def knot_positions(counts: Ints, knots: int) -> Ints:
    """Which of each gap's points, counted from 1, the network answers for.

    A short gap repeats its points. A long one has its knots closest together near its edges,
    where the curve bends most.
    """
    along = np.arange(knots) / (knots - 1)
    counts = counts[:, None]
    crowded = np.arange(knots) + (counts - knots) * along**2 * (3 - 2 * along)
    return 1 + np.rint(np.where(counts > knots, crowded, (counts - 1) * along)).astype(np.int64)
