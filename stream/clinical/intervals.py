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
_HELD = 137  # of the draws: a little over 90%, since the narrowest run of so few is partly luck
_ORDERS = 128
_Z_95 = NormalDist().inv_cdf(0.95)
_SURE = 3.5  # standard deviations, beyond which a gap's share is not drawn
_GAPS_AT_ONCE = 2048
_DAY_MINUTES = 1440
# The usual level drifts, so no amount of readings tells more of it than this much would.
_DRIFT_MINUTES = 7 * _DAY_MINUTES
_DAILY_SHARE = 0.3  # of a long gap's variance, that is the person's habit at that time of day
_EDGE_MINUTES = 90  # a gap much shorter than this follows its edges, whatever the time of day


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
    own, shared = _loadings(gaps)

    totals = np.exp(contents.log_mean + contents.log_mean_sd**2 / 2) * gaps.minutes
    sds = totals * contents.log_mean_sd
    variance = np.bincount(stretches, (sds * own) ** 2)
    variance += sum(np.bincount(stretches, each) ** 2 for each in sds * shared)
    expected = np.bincount(stretches, totals)
    spread = np.sqrt(variance) / expected
    hidden = expected * np.exp(np.array([[-_Z_95], [_Z_95]]) * spread - spread**2 / 2)
    mean = (measured.mean * measured.minutes + hidden) / whole

    draws = _minutes_under(gaps, stretches, contents, own, shared)
    under = dict(zip(measured.thresholds.tolist(), draws, strict=True))
    seen = dict(zip(under, measured.shares * measured.minutes, strict=True))

    def between(low: float, high: float) -> Floats:
        drawn = under.get(high, missing[:, None]) - under.get(low, 0)
        tails = _narrowest(drawn).clip(0, missing)
        minutes: Floats = seen.get(high, measured.minutes) - seen.get(low, 0) + tails
        return 100 * minutes / whole

    in_range = between(rules.edge("hypo_l1"), rules.edge("hyper_l1"))
    shares = [in_range, between(-np.inf, 54), between(-np.inf, 70), between(180, np.inf)]
    return np.stack([mean.round(2), *map(_rounded_outwards, shares)], axis=-1)


def _loadings(gaps: Gaps) -> tuple[Floats, Floats]:
    """How each gap's error divides into its own part, [gap], and shared ones, [cause, gap].

    Shared errors do not average out, so they are most of the doubt in a long period. One cause is
    the person's usual level. The other two are the phases of their daily rhythm: a phone that is
    out of reach each night hides the same hours again and again.
    """
    telling = 1 / (1 / gaps.measured_minutes + 1 / _DRIFT_MINUTES)
    level = gaps.minutes / (gaps.minutes + telling)
    daily = np.sqrt(_DAILY_SHARE * (1 - level) * gaps.minutes / (gaps.minutes + _EDGE_MINUTES))
    daily *= np.sinc(gaps.minutes / _DAY_MINUTES)  # a sine's mean over the gap
    angle = 2 * np.pi / _DAY_MINUTES * gaps.middles
    shared = np.array([np.sqrt(level), daily * np.cos(angle), daily * np.sin(angle)])
    return np.sqrt(1 - level - daily**2), shared


def _narrowest(draws: Floats) -> Floats:
    """[lower and upper, stretch]: the narrowest run of sorted draws that holds enough of them.

    Draws often tie at none or all of the missing time, where equal tails would hold 95%.
    """
    ordered = np.sort(draws)
    firsts = (ordered[:, _HELD - 1 :] - ordered[:, : 1 - _HELD]).argmin(axis=1)
    return ordered[np.arange(len(ordered)), [firsts, firsts + _HELD - 1]]


def _rounded_outwards(percents: Floats) -> Floats:
    """A bound is often met exactly, and the measured figure in it was itself rounded."""
    inside = abs(percents - 50) < 49.999
    widened: Floats = percents + inside * np.array([[-0.0099], [0.0099]])
    return widened.clip(0, 100).round(2)


def _minutes_under(
    gaps: Gaps, stretches: NDArray[np.intp], contents: Contents, own: Floats, shared: Floats
) -> NDArray[np.float32]:
    """[threshold, stretch, draw]: the missing minutes that were under the threshold."""
    count, table = stretches[-1] + 1, _normal_draws()
    nth = np.arange(len(stretches)) - stretches.searchsorted(stretches) + len(shared)
    minutes, own, shared = (each.astype(np.float32) for each in (gaps.minutes, own, shared))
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
            for cause, loading in enumerate(shared):
                draws += table[cause, place] * loading[rows, None]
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
