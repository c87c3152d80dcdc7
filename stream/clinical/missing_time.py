"""Finds the time that no reading covers in stretches of glucose, and what lies around it."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import MINUTE_MS
from vitalmend.models.missing_time import Floats, Gaps
from vitalmend.stream.clinical.burden import Summary
from vitalmend.stream.clinical.rules import Rules
from vitalmend.stream.history.points import Columns
from vitalmend.stream.signals import FILLED

_TREND_MS = 5 * MINUTE_MS


class Measured(NamedTuple):
    """What the readings of each stretch come to."""

    minutes: Floats
    mean: Floats
    cv: Floats
    shares: Floats  # [threshold, stretch]: under each of `thresholds`
    thresholds: Floats  # rising

    def of(self, stretches: NDArray[np.intp]) -> "Measured":
        minutes, mean, cv, shares = (figure[..., stretches] for figure in self[:-1])
        return Measured(minutes, mean, cv, shares, self.thresholds)


def measured_in(summaries: Sequence[Summary], rules: Rules) -> Measured:
    metric_at = {54.0: "below_54", 70.0: "below_70", 180.0: "above_180"}
    metric_at |= {rules.edge("hypo_l1"): "below_range", rules.edge("hyper_l1"): "above_range"}
    thresholds = sorted(metric_at)
    metrics = [metric_at[threshold] for threshold in thresholds]
    pick = itemgetter("mean", "cv", *metrics)
    rows = [(summary.measured_minutes, *pick(summary.measured)) for summary in summaries]
    minutes, mean, cv, *percents = np.nan_to_num(np.array(rows, np.float64).T)
    above = np.array([[metric.startswith("above")] for metric in metrics])
    shares = np.where(above, 100 - np.array(percents), percents) / 100
    return Measured(minutes, mean, cv / 100, shares, np.array(thresholds))


def find_gaps(
    points: Columns, starts: NDArray[np.intp], periods: NDArray[np.int64], measured: Measured
) -> tuple[Gaps, NDArray[np.intp], NDArray[np.intp]]:
    """The gaps in order, the stretch of each, and how many readings come before each.

    A fill is part of its gap.
    """
    real = points.kinds < FILLED
    times, levels = points.times[real], points.levels[real]
    steps = points.cadences[real].astype(np.int64) * MINUTE_MS
    counts = np.add.reduceat(real, starts, dtype=np.intp)
    ends = counts.cumsum()
    read = counts.nonzero()[0]
    firsts, lasts = (ends - counts)[read], ends[read] - 1

    absent = np.diff(times, prepend=0) - steps
    absent[firsts] = 0
    rights = (absent >= steps // 2).nonzero()[0]
    # A reading stands for one step, so the two ends have that much to spare between them.
    margins = np.maximum([times[firsts] - periods[read, 0], periods[read, 1] - times[lasts]], 1)
    outside = margins * (1 - steps[lasts] / margins.sum(axis=0))
    early, late = outside >= steps[lasts] // 2

    lengths = np.concatenate([outside[0, early], absent[rights], outside[1, late]])
    lefts = np.concatenate([firsts[early] - 1, rights - 1, lasts[late]])
    stretches = np.concatenate([read[early], ends.searchsorted(rights, "right"), read[late]])
    order = stretches.argsort(kind="stable")
    stretches, sides = stretches[order], np.array([lefts[order], lefts[order] + 1])

    own = ends[stretches] - counts[stretches], ends[stretches] - 1
    near, far = sides.clip(*own), (2 * sides - sides[::-1]).clip(*own)
    apart = np.maximum(abs(times[near] - times[far]), _TREND_MS)
    known = near == sides
    trends = np.log(levels[near] / levels[far]) * _TREND_MS / apart * known
    edges = np.where(known, levels[near], np.nan)
    minutes = lengths[order] / MINUTE_MS
    begins = known[0] * (times[near[0]] - periods[stretches, 0]) / MINUTE_MS
    around = measured.of(stretches)[:-1]
    return Gaps(minutes, begins + minutes / 2, edges, trends, *around), stretches, sides[1]
