"""Where a batch of gaps lies, and how each signal behaves around its gap."""

from collections.abc import Sequence

import numpy as np

from vitalmend.models.cair.layout import TRAITS, Flags, Floats, Layout, knot_positions
from vitalmend.models.cair.sampling import sample
from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.queries import GapQuery

AWAY = np.array([[-1], [1]])  # the direction of time on each side, going away from the gap
_FURTHEST_MS = 3 * DAY_MS  # well inside what a live stream keeps, at any cadence
_LAGS = 2 ** np.arange(7)
_PRIOR_READINGS = 3  # how much the usual roughness counts against what was seen


class Surroundings:
    """Arrays are [gap], [gap, knot], [gap, side] or [gap, side, steps away from the gap]."""

    def __init__(self, queries: Sequence[GapQuery], layout: Layout, knots: int) -> None:
        self.traits = TRAITS[queries[0].signal]
        self.traces = [query.trace for query in queries]
        facts = np.array(
            [
                (trace.times[left], trace.times[left + 1], trace.utc_offsets[left], count, cadence)
                for _, trace, left, count, cadence, _ in queries
            ],
            np.int64,
        )
        self.edge_times, self.utc_offsets, counts = facts[:, :2], facts[:, 2], facts[:, 3]
        step_ms = facts[:, 4] * MINUTE_MS
        self.step_ms = step_ms.astype(np.float32)
        self.steps_across = (counts[:, None] + 1).astype(np.float32)

        self.positions = knot_positions(counts, knots)
        self.elapsed_ms = facts[:, 1:2] - facts[:, :1]
        since_left = self.elapsed_ms * self.positions // (counts[:, None] + 1)
        self.knot_times = np.add(facts[:, :1], since_left, dtype=np.int64)
        self.along = self.positions.astype(np.float32) / self.steps_across
        away = step_ms[:, None, None] * np.arange(layout.reach)
        self.times = self.edge_times[:, :, None] + AWAY * np.minimum(away, _FURTHEST_MS)
        self.values, seen, in_gap = sample(self.traces, self.times, self.step_ms)
        self.seen, self.in_gap = seen & (away <= _FURTHEST_MS), in_gap & (away <= _FURTHEST_MS)

        self.changes = np.diff(self.values)
        self.changes_seen = self.seen[..., 1:] & self.seen[..., :-1]
        self.edges = self.values[:, :, 0]
        self.line = chord(self.edges, self.along)
        self.mean = masked_mean(self.values, self.seen)
        self.centred = self.values - self.mean[:, None, None]
        variance = masked_mean(self.centred**2, self.seen, self.traits.spread**2 / 4, 1)
        self.spread = np.sqrt(variance) + np.float32(self.traits.spread / 50)

        self.log_roughness = self._log_roughness()
        self.finest_roughness = np.exp(self.log_roughness[:, :1, None])
        self.gap_scale = self.roughness_at(self.steps_across / 2)
        self.scale = self.roughness_at(2 * self.along * (1 - self.along) * self.steps_across)

    def roughness_at(self, steps: Floats) -> Floats:
        """This trace's usual error of linear interpolation, `steps` away from a reading."""
        place = np.minimum(np.log2(np.maximum(steps, 1)), len(_LAGS) - 1)[..., None]
        weights = np.maximum(1 - np.abs(place - np.arange(len(_LAGS), dtype=np.float32)), 0)
        roughness: Floats = np.exp((weights @ self.log_roughness[:, :, None])[..., 0])
        return roughness

    def _log_roughness(self) -> Floats:
        totals = np.empty((2, len(self.values), len(_LAGS)), np.float32)
        for column, lag in enumerate(_LAGS.tolist()):
            bends, known = bend(self.values, self.seen, lag)
            totals[:, :, column] = weighted_sums(bends, known)
        hours = self.step_ms[:, None] * _LAGS.astype(np.float32) / (60 * MINUTE_MS)
        usual = 0.4 * self.traits.spread * np.minimum(hours, 1) ** self.traits.smoothness
        roughness = (totals[0] + _PRIOR_READINGS * usual) / (totals[1] + _PRIOR_READINGS)
        # The floor keeps a flat trace from making every later change look enormous.
        logarithm: Floats = np.log(roughness + 0.05 * usual)
        return logarithm


def bend(values: Floats, seen: Flags, lag: int) -> tuple[Floats, Flags]:
    """How far each value is from the line between those `lag` steps to either side."""
    first, middle, last = slice(None, -2 * lag), slice(lag, -lag), slice(2 * lag, None)
    distance = np.abs(0.5 * (values[..., first] + values[..., last]) - values[..., middle])
    return distance, seen[..., first] & seen[..., middle] & seen[..., last]


def chord(edges: Floats, along: Floats) -> Floats:
    return edges[..., :1] + along * (edges[..., 1:] - edges[..., :1])


def weighted_sums(values: Floats, known: Flags) -> tuple[Floats, Floats]:
    """Over both sides of a gap: the sum of the known values, and their number."""
    weights = known.reshape(*known.shape[:-2], -1).astype(np.float32)
    return np.vecdot(values.reshape(weights.shape), weights), np.vecdot(weights, weights)


def masked_mean(values: Floats, known: Flags, prior: float = 0, weight: float = 1e-6) -> Floats:
    total, count = weighted_sums(values, known)
    return (total + prior * weight) / (count + weight)
