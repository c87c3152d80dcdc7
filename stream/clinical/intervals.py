"""90% intervals for a period's glucose figures, with all its missing time.

A model gives the distribution of what each gap holds. Those are added up with a fixed table of
draws, so the same readings always give the same interval.
"""

from collections.abc import Sequence
from functools import cache
from operator import itemgetter
from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vitalmend.models.missing_time import Contents, Floats, Gaps, share_of, shipped_model
from vitalmend.stream.clinical.burden import Summary, summarise
from vitalmend.stream.clinical.missing_time import Measured, find_gaps, measured_in
from vitalmend.stream.clinical.rules import Rules
from vitalmend.stream.history.points import Columns
from vitalmend.stream.signals import GLUCOSE

METRICS = ("mean", "in_range", "below_54", "below_70", "above_180")

Interval = dict[str, tuple[float, float]]

_DRAWS = 150
# Places among the sorted draws. Many draws tie, at none or all of a gap, so on `val` people the
# middle 86% holds the truth 90% of the time.
_TAILS = [10, _DRAWS - 11]
_ORDERS = 128
_Z_95 = NormalDist().inv_cdf(0.95)
_SURE = 3.5  # standard deviations, beyond which a gap's share is not drawn
_GAPS_AT_ONCE = 2048


def period_interval(points: Columns, start: int, end: int, rules: Rules) -> Interval | None:
    """For the time from `start` to `end`, in ms, of which `points` holds all that is known."""
    if not len(points.times):
        return None
    starts = np.zeros(1, np.intp)
    summaries = summarise(points, starts, rules)
    return intervals(points, starts, np.array([[start, end]]), summaries, rules)[0]


def intervals(
    points: Columns,
    starts: NDArray[np.intp],
    periods: NDArray[np.int64],
    summaries: Sequence[Summary],
    rules: Rules,
) -> list[Interval | None]:
    """One for each stretch that `summarise` gave; None with no reading, or for another signal.

    `periods` has a row for each: its start and end, on the same axis as its points' times.
    """
    if rules.signal != GLUCOSE.name:
        return [None] * len(summaries)
    measured = measured_in(summaries, rules)
    gaps, stretches, _ = find_gaps(points, starts, periods, measured)
    figures = itemgetter(*METRICS)
    with_fills = np.array([figures(summary.with_fills) for summary in summaries], np.float64)
    bounds = np.repeat(with_fills[..., None], 2, axis=-1)
    if len(stretches):
        gapped, stretches = np.unique(stretches, return_inverse=True)
        lower, upper = _bounds(gaps, stretches, measured.of(gapped), rules)
        # The figure that is shown beside an interval never lies outside it.
        bounds[gapped, :, 0] = np.minimum(lower, with_fills[gapped])
        bounds[gapped, :, 1] = np.maximum(upper, with_fills[gapped])
    return [
        dict(zip(METRICS, map(tuple, rows), strict=True)) if minutes else None
        for minutes, rows in zip(measured.minutes.tolist(), bounds.tolist(), strict=True)
    ]


def _bounds(gaps: Gaps, stretches: NDArray[np.intp], measured: Measured, rules: Rules) -> Floats:
    """[lower and upper, stretch, metric], where every stretch has a gap."""
    contents = shipped_model().contents(gaps, measured.thresholds)
    missing = np.bincount(stretches, gaps.minutes)
    whole = measured.minutes + missing
    # What is unknown of the person is the same in each gap. It counts for more in a long one.
    common = gaps.minutes / (gaps.minutes + gaps.measured_minutes)

    totals = np.exp(contents.log_mean + contents.log_mean_sd**2 / 2) * gaps.minutes
    sds = totals * contents.log_mean_sd
    variance = np.bincount(stretches, sds**2 * (1 - common))
    variance += np.bincount(stretches, sds * np.sqrt(common)) ** 2
    expected = np.bincount(stretches, totals)
    spread = np.sqrt(variance) / expected
    hidden = expected * np.exp(np.array([[-_Z_95], [_Z_95]]) * spread - spread**2 / 2)
    mean = (measured.mean * measured.minutes + hidden) / whole

    draws = _minutes_under(gaps, stretches, contents, common)
    under = dict(zip(measured.thresholds.tolist(), draws, strict=True))
    seen = dict(zip(under, measured.shares * measured.minutes, strict=True))

    def between(low: float, high: float) -> Floats:
        drawn = under.get(high, missing[:, None]) - under.get(low, 0)
        tails = np.sort(drawn)[:, _TAILS].T.clip(0, missing)
        minutes: Floats = seen.get(high, measured.minutes) - seen.get(low, 0) + tails
        return 100 * minutes / whole

    in_range = between(rules.edge("hypo_l1"), rules.edge("hyper_l1"))
    shares = [in_range, between(-np.inf, 54), between(-np.inf, 70), between(180, np.inf)]
    return np.stack([mean.round(2), *map(_rounded_outwards, shares)], axis=-1)


def _rounded_outwards(percents: Floats) -> Floats:
    """A bound is often met exactly, and the measured figure in it was itself rounded."""
    inside = abs(percents - 50) < 49.999
    widened: Floats = percents + inside * np.array([[-0.0099], [0.0099]])
    return widened.clip(0, 100).round(2)


def _minutes_under(
    gaps: Gaps, stretches: NDArray[np.intp], contents: Contents, common: Floats
) -> NDArray[np.float32]:
    """[threshold, stretch, draw]: the missing minutes that were under the threshold."""
    count, table = stretches[-1] + 1, _normal_draws()
    nth = np.arange(len(stretches)) - stretches.searchsorted(stretches) + 1
    minutes, own, shared = np.array([gaps.minutes, (1 - common) ** 0.5, common**0.5], np.float32)
    under = np.empty((len(contents.logit), count, _DRAWS), np.float32)
    for place, (total, logit, sd) in enumerate(zip(under, *contents[2:], strict=True)):
        # Time under one threshold says little of time over another, so each has its own draws.
        turns = nth // _ORDERS + place * _DRAWS // len(under)
        least = share_of(logit - _SURE * sd)
        sure = least == share_of(logit + _SURE * sd)
        total[:] = np.bincount(stretches, least * sure * minutes, count)[:, None]
        unsure = (~sure).nonzero()[0]
        for first in range(0, len(unsure), _GAPS_AT_ONCE):
            rows = unsure[first : first + _GAPS_AT_ONCE]
            draws = table[nth[rows] % _ORDERS, turns[rows] % _DRAWS] * own[rows, None]
            draws += table[0, place] * shared[rows, None]
            drawn = share_of(logit[rows, None] + sd[rows, None] * draws) * minutes[rows, None]
            places, firsts = np.unique(stretches[rows], return_index=True)
            total[places] += np.add.reduceat(drawn, firsts)
    return under


@cache
def _normal_draws() -> NDArray[np.float32]:
    """[order, turn, draw]: the same normal quantiles in many orders, each turned by any number."""
    quantiles = [NormalDist().inv_cdf((n + 0.5) / _DRAWS) for n in range(_DRAWS)]
    random = np.random.RandomState(0)  # its numbers are the same in every version of NumPy
    orders = np.array([random.permutation(quantiles) for _ in range(_ORDERS)], np.float32)
    return sliding_window_view(np.tile(orders, 2), _DRAWS, axis=1)
