"""A stretch's figures, from the same sums and episode rules that the live engine uses."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from vitalmend.models.durations import MINUTE_MS
from vitalmend.models.queries import Fill, GapQuery
from vitalmend.stream.clinical.burden import Summary, summarise
from vitalmend.stream.clinical.episodes import Run, episodes_in
from vitalmend.stream.clinical.rules import Rules, rules_for
from vitalmend.stream.history.points import Columns, is_filled
from vitalmend.stream.messages import Metrics
from vitalmend.stream.offline.filling import fill_series
from vitalmend.stream.offline.series import Series
from vitalmend.stream.report.mage import LONGEST_BRIDGE_MS
from vitalmend.stream.report.variability import variability
from vitalmend.stream.signals import FILLED, MEASURED, MISSING, SIGNALS

TIGHT_RANGE = (70, 140)

# Readings 45 minutes apart have at most this many absent minutes between them.
_BRIDGED_MINUTES = LONGEST_BRIDGE_MS // MINUTE_MS - 1
_TIGHT_RULES = {"hypo_l1": TIGHT_RANGE[0], "hyper_l1": TIGHT_RANGE[1]}
_start = attrgetter("start")


class Figures(NamedTuple):
    """In the signal's default unit."""

    metrics: Metrics
    episodes: dict[str, int]


class Episodes(NamedTuple):
    """Each in the order of their starts."""

    measured: list[Run]
    with_fills: list[Run]


def sums(points: Columns, rules: Rules) -> Summary:
    if len(points.times):
        return summarise(points, np.zeros(1, np.intp), rules)[0]
    # A lone gap has every metric, each of them undefined or zero.
    one, none = np.ones(1, np.uint8), np.empty(0)
    return sums(Columns(np.zeros(1, np.int64), np.zeros(1), one * MISSING, one, none, none), rules)


def metrics_of(points: Columns, rules: Rules) -> Summary:
    """The burden that the agent publishes, and for glucose what only reports add."""
    summary = sums(points, rules)
    if SIGNALS[rules.signal].cgm:
        tight = sums(points, rules_for(rules.signal, "default", _TIGHT_RULES))
        summary.measured["in_tight_range"] = tight.measured["in_range"]
        summary.with_fills["in_tight_range"] = tight.with_fills["in_range"]
        for metrics, kinds_under in ((summary.measured, FILLED), (summary.with_fills, MISSING)):
            used = points.kinds < kinds_under
            metrics |= variability(points.times[used], points.levels[used], points.cadences[used])
    return summary


def episodes_of(series: Series, points: Columns, rules: Rules) -> Episodes:
    """`series` has the readings of `points`."""
    with_fills = sorted(episodes_in(points, rules), key=_start)
    if SIGNALS[series.signal].filled and (points.kinds >= FILLED).any():
        measured = episodes_in(_without_fills(series), rules)
        return Episodes(sorted(measured, key=_start), with_fills)
    return Episodes(with_fills, with_fills)


def counted(episodes: Sequence[Run], rules: Rules, start: int, end: int) -> dict[str, int]:
    """How many of each kind begin from `start` up to `end`."""
    first, stop = (bisect_left(episodes, time, key=_start) for time in (start, end))
    counts = Counter(run.rule for run in episodes[first:stop])
    return {rule.kind: counts[place] for place, rule in enumerate(rules.rules)}


def readings_between(series: Series, start: int, end: int) -> Series:
    kept = slice(*series.times.searchsorted([start, end]))
    return replace(
        series,
        times=series.times[kept],
        levels=series.levels[kept],
        kinds=series.kinds[kept],
        cadences=series.cadences[kept],
        utc_offsets=series.utc_offsets[kept],
    )


def points_between(points: Columns, start: int, end: int) -> Columns:
    first, stop = points.times.searchsorted([start, end])
    fills_before = np.count_nonzero(is_filled(points.kinds[:first]))
    fills = slice(
        fills_before, fills_before + np.count_nonzero(is_filled(points.kinds[first:stop]))
    )
    return Columns(
        points.times[first:stop],
        points.levels[first:stop],
        points.kinds[first:stop],
        points.cadences[first:stop],
        points.lower[fills],
        points.upper[fills],
    )


def _without_fills(series: Series) -> Columns:
    """The points that `measured` episodes are found in. Only glucose has its gaps bridged."""
    longest = _BRIDGED_MINUTES if SIGNALS[series.signal].cgm else 0
    (points,) = fill_series([series], _StraightLines(), longest)
    kinds = np.where(points.kinds == FILLED, np.uint8(MEASURED), points.kinds)
    return points._replace(kinds=kinds, lower=points.lower[:0], upper=points.upper[:0])


class _StraightLines:
    def model_name(self, signal: str) -> str:
        return "linear"

    def companions(self, signal: str) -> Sequence[str]:
        return ()

    def fill(self, queries: Sequence[GapQuery]) -> list[Fill]:
        fills = []
        for query in queries:
            left, right = query.trace.values[query.left : query.left + 2]
            shares = np.arange(1, query.count + 1, dtype=np.float32) / (query.count + 1)
            line = left + (right - left) * shares
            fills.append(Fill(line, line, line))
        return fills
