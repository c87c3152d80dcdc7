"""A report's figures, from the same sums and episode rules that the live engine uses."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.queries import DAY_MS, HISTORY_MS, MINUTE_MS, Fill, Filler, GapQuery
from vitalmend.stream.clinical.burden import SUFFICIENT_COVERAGE, summarise
from vitalmend.stream.clinical.episodes import episodes_in
from vitalmend.stream.clinical.rules import Profile, Rules, rules_for
from vitalmend.stream.history.log import Columns, is_filled
from vitalmend.stream.messages import Metrics
from vitalmend.stream.offline.filling import fill_series
from vitalmend.stream.offline.series import Series
from vitalmend.stream.report.mage import LONGEST_BRIDGE_MS, mage
from vitalmend.stream.report.period import Period
from vitalmend.stream.signals import FILLED, MEASURED, MISSING, SIGNALS
from vitalmend.stream.time import moment

SUFFICIENT_DAYS = 14

# Readings 45 minutes apart have at most this many absent minutes between them.
_BRIDGED_MINUTES = LONGEST_BRIDGE_MS // MINUTE_MS - 1
_CONTEXT_MS = HISTORY_MS + DAY_MS  # more than a fill looks at


class Figures(NamedTuple):
    """In the signal's default unit."""

    metrics: Metrics
    episodes: dict[str, int]


@dataclass(frozen=True)
class Report:
    """One subject's signal over one period."""

    series: Series  # reaches beyond the period
    profile: Profile
    rules: Rules
    start: int
    end: int
    points: Columns  # within the period
    measured_minutes: float
    measured: Figures
    with_fills: Figures

    @property
    def days(self) -> float:
        return (self.end - self.start) / DAY_MS

    @property
    def coverage(self) -> float:
        return min(self.measured_minutes * MINUTE_MS / (self.end - self.start), 1.0)

    @property
    def filled_minutes(self) -> int:
        return int(self.points.cadences[is_filled(self.points.kinds)].sum())

    @property
    def sufficient(self) -> bool:
        # Rounded, because warming up takes an hour or two out of a 14-day sensor.
        long_enough = self.series.signal != "glucose" or round(self.days) >= SUFFICIENT_DAYS
        return long_enough and self.coverage >= SUFFICIENT_COVERAGE

    def utc_offsets(self, times: NDArray[np.int64]) -> NDArray[np.int64]:
        """Minutes that the local clock is ahead: as at the last reading by each time."""
        before = np.maximum(self.series.times.searchsorted(times, "right") - 1, 0)
        return self.series.utc_offsets[before].astype(np.int64)

    def local(self, time: int) -> datetime:
        offset = timedelta(minutes=int(self.utc_offsets(np.array([time]))[0]))
        return moment(time).astimezone(timezone(offset))


def build_reports(
    series: Sequence[Series],
    filler: Filler,
    max_gap_minutes: float,
    period: Period,
    profile: Profile,
    thresholds: Mapping[str, float],
) -> list[Report]:
    """One report for each series that has a reading in the period, context signals aside."""
    cut, bounds = [], []
    for one in series:
        start, end = period.bounds(one)
        if np.any((one.times >= start) & (one.times < end)):
            cut.append(_slice(one, start - _CONTEXT_MS, end + _CONTEXT_MS))
            bounds.append((start, end))

    reports = []
    filled = fill_series(cut, filler, max_gap_minutes)
    for one, (start, end), whole in zip(cut, bounds, filled, strict=True):
        if SIGNALS[one.signal].context_only:
            continue
        rules, points = rules_for(one.signal, profile, thresholds), _between(whole, start, end)
        minutes, measured, with_fills = summarise(points, np.zeros(1, np.intp), rules)[0]
        if one.signal == "glucose":
            measured["mage"] = _mage(points, points.kinds < FILLED)
            with_fills["mage"] = _mage(points, points.kinds != MISSING)
        episodes = measured_episodes = _count_episodes(points, rules)
        if SIGNALS[one.signal].filled and (points.kinds >= FILLED).any():
            measured_episodes = _count_episodes(_without_fills(_slice(one, start, end)), rules)
        figures = Figures(measured, measured_episodes), Figures(with_fills, episodes)
        reports.append(Report(one, profile, rules, start, end, points, minutes, *figures))
    return reports


def _slice(series: Series, start: int, end: int) -> Series:
    kept = slice(*series.times.searchsorted([start, end]))
    return replace(
        series,
        times=series.times[kept],
        levels=series.levels[kept],
        kinds=series.kinds[kept],
        cadences=series.cadences[kept],
        utc_offsets=series.utc_offsets[kept],
    )


def _between(points: Columns, start: int, end: int) -> Columns:
    inside = (points.times >= start) & (points.times < end)
    fills = inside[is_filled(points.kinds)]
    return Columns(
        points.times[inside],
        points.levels[inside],
        points.kinds[inside],
        points.cadences[inside],
        points.lower[fills],
        points.upper[fills],
    )


def _mage(points: Columns, used: NDArray[np.bool_]) -> float | None:
    amplitude = mage(points.times[used], points.levels[used])
    return amplitude and round(amplitude, 2)


def _count_episodes(points: Columns, rules: Rules) -> dict[str, int]:
    counts = Counter(run.rule for run in episodes_in(points, rules))
    return {rule.kind: counts[place] for place, rule in enumerate(rules.rules)}


def _without_fills(series: Series) -> Columns:
    """The points that `measured` episodes are found in. Only glucose has its gaps bridged."""
    longest = _BRIDGED_MINUTES if series.signal == "glucose" else 0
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
