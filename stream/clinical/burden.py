"""Time in and beyond range, on measured data and with fills, for many stretches at once.

A fill counts by its predicted distribution, since a smooth best guess understates extremes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.distribution import Levels, share_below
from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.clinical.rules import Rules
from vitalmend.stream.gaps.spacing import duration_ms
from vitalmend.stream.history.points import Columns, is_filled
from vitalmend.stream.messages import Metrics
from vitalmend.stream.signals import FILLED, SIGNALS

SUFFICIENT_COVERAGE = 0.7

Floats = NDArray[np.float64]

_INTERVAL_IN_SDS = 3.29
_LONGEST_CUFF_INTERVAL_MS = 75 * MINUTE_MS  # hourly, and somewhat late


class Summary(NamedTuple):
    measured_minutes: float
    measured: Metrics
    with_fills: Metrics


def coverage(measured_minutes: float, span_ms: int) -> float:
    """The measured share of a period, from 0 to 1."""
    return min(measured_minutes * MINUTE_MS / span_ms, 1.0)


def summarise(points: Columns, starts: NDArray[np.intp], rules: Rules) -> list[Summary]:
    """One summary per stretch of `points`. Each starts at an index in `starts`, and has a point."""
    sums = _Sums(points, starts, rules.signal)
    with np.errstate(invalid="ignore", divide="ignore"):
        metrics = _glucose(sums, rules) if SIGNALS[rules.signal].cgm else _icu(sums, rules)
    table = np.stack(list(metrics.values()), axis=-1).round(2)
    if not (defined := np.isfinite(table)).all():
        table = table.astype(object)
        table[~defined] = None
    rows = table.tolist()
    return [
        Summary(
            minutes,
            dict(zip(metrics, measured, strict=True)),
            dict(zip(metrics, with_fills, strict=True)),
        )
        for minutes, measured, with_fills in zip(sums.minutes[0].tolist(), *rows, strict=True)
    ]


class _Sums:
    """Sums over each stretch, in value × minutes: row 0 measured, row 1 with fills."""

    def __init__(self, points: Columns, starts: NDArray[np.intp], signal: str) -> None:
        cadences = points.cadences.astype(np.int64) * MINUTE_MS
        elapsed = np.empty_like(cadences)
        np.subtract(points.times[1:], points.times[:-1], out=elapsed[1:])
        elapsed[starts] = cadences[starts]
        minutes = duration_ms(elapsed, cadences) / MINUTE_MS
        real = points.kinds < FILLED
        if SIGNALS[signal].spot:
            follows = np.roll(real, 1) & (elapsed <= _LONGEST_CUFF_INTERVAL_MS)
            minutes = np.where(follows, elapsed / MINUTE_MS, minutes)
        filled = is_filled(points.kinds).nonzero()[0]

        self.levels = points.levels.astype(np.float64, copy=False)
        self.fills = (self.levels[filled], points.lower, points.upper)
        self._starts = starts
        self._real_minutes = minutes * real
        self._fill_minutes = minutes[filled]
        self._fill_stretch = np.searchsorted(starts, filled, side="right") - 1
        self.minutes = self.total(1.0, 1.0)
        readings = np.add.reduceat(real, starts, dtype=np.int64)
        self.counts = np.stack(
            [readings, readings + np.bincount(self._fill_stretch, minlength=len(starts))]
        )

    def total(self, of_readings: NDArray[np.generic] | float, of_fills: Levels | float) -> Floats:
        measured = np.add.reduceat(self._real_minutes * of_readings, self._starts)  # type: ignore[operator]
        filled = np.bincount(self._fill_stretch, self._fill_minutes * of_fills, len(self._starts))
        return np.array([measured, measured + filled])

    def mean(self) -> Floats:
        return self.total(self.levels, self.fills[0]) / self.minutes

    def below(self, edge: float) -> Floats:
        return self.total(self.levels < edge, share_below(edge, *self.fills))

    def above(self, edge: float) -> Floats:
        return self.total(self.levels > edge, 1 - share_below(edge, *self.fills))


def _glucose(sums: _Sums, rules: Rules) -> dict[str, Floats]:
    value, lower, upper = sums.fills
    mean = sums.mean()
    spread = (upper - lower) / _INTERVAL_IN_SDS
    variance = sums.total(sums.levels**2, value**2 + spread**2) / sums.minutes - mean**2
    sd = np.sqrt(np.maximum(variance, 0) * sums.counts / (sums.counts - 1))

    percent = 100 / sums.minutes
    low, high = rules.edge("hypo_l1"), rules.edge("hyper_l1")
    below = {edge: sums.below(edge) * percent for edge in {54, 70, low}}
    above = {edge: sums.above(edge) * percent for edge in {180, 250, high}}
    risk = 0.6 * below[54] + 2.4 * below[70] + 0.8 * above[250] + 0.8 * above[180]
    return {
        "mean": mean,
        "cv": 100 * sd / mean,
        "gmi": 3.31 + 0.02392 * mean,
        "gri": np.minimum(risk, 100),
        "in_range": np.maximum(100 - below[low] - above[high], 0),
        "below_range": below[low],
        "above_range": above[high],
        "below_70": below[70],
        "below_54": below[54],
        "above_180": above[180],
        "above_250": above[250],
    }


def _icu(sums: _Sums, rules: Rules) -> dict[str, Floats]:
    metrics = {"mean": sums.mean(), "monitored_minutes": sums.minutes}
    for rule, edge in zip(rules.rules, rules.edges, strict=True):
        if rule.parent is None:
            name = "minutes_below" if rule.low else "minutes_above"
            metrics[name] = sums.below(edge) if rule.low else sums.above(edge)
        if rule.kind == "hypotension":
            # A fill's expected depth is its chance of lying under each mmHg, summed.
            slices = np.arange(edge - 0.5, 0, -1)[:, None]
            expected_depth = share_below(slices, *sums.fills).sum(axis=0)
            area = sums.total(np.maximum(edge - sums.levels, 0), expected_depth)
            metrics |= {"area_below": area, "time_weighted_below": area / sums.minutes}
    return metrics
