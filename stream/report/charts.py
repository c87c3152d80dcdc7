"""The geometry of the page's charts, as SVG paths: x is the local minute, y the level in tenths."""

import math
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.clinical.rules import Rules
from vitalmend.stream.gaps.spacing import absent_points
from vitalmend.stream.history.points import Columns, is_filled
from vitalmend.stream.signals import ABOVE_RANGE, BELOW_RANGE, FILLED, MISSING, SIGNALS, Signal

DAY = 1440  # minutes
TENTHS = 10

_PROFILE_STEP, _PROFILE_POOL = 15, 4  # an hour of readings, every quarter of an hour
_PROFILE_FEWEST = 3
_PERCENTILES = np.array([5, 25, 50, 75, 95])

Ints = NDArray[np.int64]


class Profile(NamedTuple):
    outer: str  # the 5th to the 95th percentile
    inner: str  # the 25th to the 75th
    median: str
    top: float


@dataclass(frozen=True)
class Day:
    date: date
    measured: str
    limits: str  # readings of Low and High
    fills: str
    intervals: str
    filled_spans: str  # the whole height of the chart
    missing_spans: str
    filled_minutes: int


class Charts(NamedTuple):
    axis: tuple[int, int]
    profile: Profile | None  # of glucose
    days: list[Day]


def charts_of(points: Columns, utc_offsets: Ints, rules: Rules) -> Charts:
    """`utc_offsets` has the minutes that the local clock is ahead, at each point."""
    signal, minutes = SIGNALS[rules.signal], points.times // MINUTE_MS + utc_offsets
    profile = _profile(points, minutes) if signal.cgm else None
    return Charts(
        _axis(points, signal, rules), profile, _days(points, minutes, utc_offsets, signal)
    )


def _axis(points: Columns, signal: Signal, rules: Rules) -> tuple[int, int]:
    """The lowest and highest level of the daily charts."""
    bottom, top, step = signal.axis
    levels = points.levels[points.kinds != MISSING]
    # Flushing an arterial line gives spikes that would flatten the rest.
    highest = np.percentile(levels, 99 if signal.spiky else 100)
    thresholds = [rule.threshold for rule in rules.rules]
    return (
        min(bottom, math.floor(min([levels.min(), *thresholds]) / step) * step),
        max(top, math.ceil(max([highest, *thresholds]) / step) * step),
    )


def _profile(points: Columns, minutes: Ints) -> Profile:
    """Percentiles by time of day, of readings alone."""
    real = points.kinds < FILLED
    steps = DAY // _PROFILE_STEP
    nearby = np.arange(_PROFILE_POOL)[:, None] + 1 - _PROFILE_POOL // 2
    pools = ((minutes[real] // _PROFILE_STEP + nearby) % steps).ravel()
    levels = np.tile(_tenths(points.levels[real]), _PROFILE_POOL)
    apart = levels.max() + 1
    ordered = np.sort(pools * apart + levels) % apart
    counts = np.bincount(pools, minlength=steps)
    ranks = (counts.cumsum() - counts) + (counts - 1) * _PERCENTILES[:, None] / 100
    curves = np.interp(ranks, np.arange(len(ordered)), ordered).round().astype(np.int64)

    drawn = np.flatnonzero(np.append(counts, counts[0]) >= _PROFILE_FEWEST)
    outer = inner = median = ""
    for run in _runs(drawn, np.diff(drawn) > 1):
        x, (p5, p25, p50, p75, p95) = run * _PROFILE_STEP, curves[:, run % steps]
        outer += _band(x, p5, p95)
        inner += _band(x, p25, p75)
        median += _line(x, p50)
    return Profile(outer, inner, median, curves[-1, drawn % steps].max(initial=0) / TENTHS)


def _days(points: Columns, minutes: Ints, utc_offsets: Ints, signal: Signal) -> list[Day]:
    """Each local day that has a point."""
    filled, y = is_filled(points.kinds), _tenths(points.levels)
    lower, upper = y.copy(), y.copy()
    lower[filled], upper[filled] = _tenths(points.lower), _tenths(points.upper)
    # No line crosses a gap or a change of the clock.
    joined = absent_points(np.diff(points.times), points.cadences[1:].astype(np.int64)) == 0
    joined &= np.diff(utc_offsets) == 0
    joined &= (points.kinds[1:] != MISSING) & (points.kinds[:-1] != MISSING)
    continuous = not signal.spot  # a cuff's readings stand alone
    joined = np.append(joined & continuous, False)  # to the next point
    at_limit = np.isin(points.kinds, (BELOW_RANGE, ABOVE_RANGE))

    shown = np.flatnonzero(points.kinds != MISSING)
    shown = shown[np.argsort(minutes[shown] // DAY, kind="stable")]
    charts = []
    for own in _runs(shown, np.diff(minutes[shown] // DAY) != 0):
        number = int(minutes[own[0]] // DAY)
        midnight = number * DAY
        readings, fills = (
            _runs(indices, (np.diff(indices) > 1) | ~joined[indices[:-1]])
            for indices in (own[~filled[own]], own[filled[own]])
        )
        # A fill's line and interval start and end at the readings beside it.
        fills = [np.arange(r[0] - joined[r[0] - 1], r[-1] + 1 + joined[r[-1]]) for r in fills]
        fill_x = [minutes[run] - midnight for run in fills]
        limits = own[at_limit[own]]
        charts.append(
            Day(
                date(1970, 1, 1) + timedelta(number),
                "".join(_line(minutes[run] - midnight, y[run]) for run in readings),
                "".join(f"M{minutes[index] - midnight} {y[index]}h0" for index in limits),
                "".join(_line(x, y[run]) for x, run in zip(fill_x, fills, strict=True)),
                "".join(_band(x, lower[r], upper[r]) for x, r in zip(fill_x, fills, strict=True)),
                "".join(_span(x[0], x[-1]) for x in fill_x),
                _uncovered(minutes[own] - midnight, points.cadences[own]) if continuous else "",
                int(points.cadences[own[filled[own]]].sum()),
            )
        )
    return charts


def _uncovered(x: Ints, cadences: NDArray[np.uint8]) -> str:
    """The parts of a day that are more than a reading away from any point."""
    order = x.argsort()
    x, reach = np.r_[0, x[order], DAY], np.r_[cadences[order], cadences[order[-1]]]
    return "".join(_span(x[at], x[at + 1]) for at in np.flatnonzero(np.diff(x) > 1.5 * reach + 0.5))


def _tenths(levels: NDArray[np.floating]) -> Ints:
    return (levels * TENTHS).round().astype(np.int64)


def _runs(indices: Ints, breaks: NDArray[np.bool_]) -> list[Ints]:
    cuts = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(indices)]
    return [indices[first:stop] for first, stop in pairwise(cuts) if first < stop]


def _line(x: Ints, y: Ints) -> str:
    """In steps, which are short to write. A lone point is a step of nothing, drawn as a dot."""
    points = np.array([x, y]).T
    steps = (points[1:] - points[:-1]).ravel().tolist() or [0, 0]
    return f"M{x[0]} {y[0]}l" + ("%d%+d " * (len(steps) // 2) % tuple(steps)).rstrip()


def _band(x: Ints, lower: Ints, upper: Ints) -> str:
    return _line(np.concatenate([x, x[::-1]]), np.concatenate([lower, upper[::-1]])) + "z"


def _span(first: int, last: int) -> str:
    return f"M{first} 0H{last}v12000H{first}z"
