"""Builds the reports of one subject: each signal over a period, by day, and the weekly review."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta, timezone

import numpy as np

from vitalmend.models.durations import DAY_MS
from vitalmend.models.queries import HISTORY_MS, Filler
from vitalmend.stream.clinical.burden import SUFFICIENT_COVERAGE, coverage
from vitalmend.stream.clinical.intervals import period_interval
from vitalmend.stream.clinical.review import WEEK_MS, Intervals, Reason, Week, review
from vitalmend.stream.clinical.rules import Profile, Rules, rules_for
from vitalmend.stream.history.points import Columns, is_filled
from vitalmend.stream.offline.filling import fill_series
from vitalmend.stream.offline.series import Series
from vitalmend.stream.offline.zones import utc_offsets_at
from vitalmend.stream.report.charts import Charts, charts_of
from vitalmend.stream.report.figures import (
    Episodes,
    Figures,
    counted,
    episodes_of,
    metrics_of,
    points_between,
    readings_between,
    sums,
)
from vitalmend.stream.report.period import Period
from vitalmend.stream.signals import SIGNALS, Signal
from vitalmend.stream.time import moment

SUFFICIENT_DAYS = 14

_CONTEXT_MS = HISTORY_MS + DAY_MS  # more than a fill looks at


@dataclass(frozen=True)
class Report:
    """One subject's signal over one period. It holds no reading, so it is small."""

    subject: str
    profile: Profile
    rules: Rules
    start: int
    end: int
    utc_offsets: tuple[int, int]  # minutes that the local clock is ahead, at each end
    measured_minutes: float
    filled_minutes: int
    measured: Figures
    with_fills: Figures
    interval: Intervals | None
    unit: str  # in which to show it
    review: Sequence[Reason] = ()
    skipped: Mapping[str, int] = field(default_factory=dict)  # the subject's rows, by reason
    charts: Charts | None = None
    by_day: "Sequence[Report]" = ()
    day: date | None = None  # set in the reports of `by_day`

    @property
    def signal(self) -> Signal:
        return SIGNALS[self.rules.signal]

    @property
    def days(self) -> float:
        return (self.end - self.start) / DAY_MS

    @property
    def coverage(self) -> float:
        return coverage(self.measured_minutes, self.end - self.start)

    @property
    def sufficient(self) -> bool:
        # Rounded, because warming up takes an hour or two out of a 14-day sensor.
        too_short = self.signal.cgm and not self.day and round(self.days) < SUFFICIENT_DAYS
        return not too_short and self.coverage >= SUFFICIENT_COVERAGE

    def local(self, time: int) -> datetime:
        """On the clock of the period's nearer end."""
        offset = self.utc_offsets[time - self.start > self.end - time]
        return moment(time).astimezone(timezone(timedelta(minutes=offset)))


@dataclass(frozen=True)
class Reporter:
    filler: Filler
    max_gap_minutes: float
    period: Period
    profile: Profile
    thresholds: Mapping[str, float]
    by_day: bool = False
    with_charts: bool = False

    def reports(self, series: Sequence[Series], first: int, last: int) -> list[Report]:
        """One for each of a subject's signals that has a reading in the period.

        `first` and `last` are the times of the subject's first and last row, usable or not.
        """
        start, end = self.period.bounds(series, first, last)
        present = [one for one in series if len(readings_between(one, start, end).times)]
        cut = [readings_between(one, start - _CONTEXT_MS, end + _CONTEXT_MS) for one in present]
        filled = fill_series(cut, self.filler, self.max_gap_minutes) if cut else []
        return [
            self._whole(one, points, start, end)
            for one, points in zip(cut, filled, strict=True)
            if not SIGNALS[one.signal].context_only
        ]

    def _whole(self, series: Series, context: Columns, start: int, end: int) -> Report:
        rules = rules_for(series.signal, self.profile, self.thresholds)
        points = points_between(context, start, end)
        episodes = episodes_of(readings_between(series, start, end), points, rules)
        report = self._stretch(series, rules, context, episodes, start, end)
        if series.on_standby:
            report = replace(report, skipped={"second_sensor": series.on_standby})
        if report.signal.cgm:
            report = replace(report, review=_review(report, context, episodes))
        if self.with_charts:
            charts = charts_of(points, utc_offsets_at(series, points.times), rules)
            report = replace(report, charts=charts)
        if self.by_day:
            days = [
                replace(self._stretch(series, rules, context, episodes, since, until), day=day)
                for day, since, until in self.period.days(series, start, end)
            ]
            report = replace(report, by_day=days)
        return report

    def _stretch(
        self, series: Series, rules: Rules, context: Columns, runs: Episodes, start: int, end: int
    ) -> Report:
        points = points_between(context, start, end)
        minutes, measured, with_fills = metrics_of(points, rules)
        first_offset, last_offset = utc_offsets_at(series, np.array([start, end]))
        return Report(
            series.subject,
            self.profile,
            rules,
            start,
            end,
            (int(first_offset), int(last_offset)),
            minutes,
            int(points.cadences[is_filled(points.kinds)].sum()),
            Figures(measured, counted(runs.measured, rules, start, end)),
            Figures(with_fills, counted(runs.with_fills, rules, start, end)),
            period_interval(points, start, end, rules) if SIGNALS[series.signal].cgm else None,
            series.unit,
        )


def _review(report: Report, context: Columns, episodes: Episodes) -> list[Reason]:
    def week(start: int, end: int) -> Week:
        minutes, metrics, _ = sums(points_between(context, start, end), report.rules)
        return Week(metrics, coverage(minutes, end - start))

    start, end = max(report.start, report.end - WEEK_MS), report.end
    # A low that began before the week and ran into it counts too.
    lows = [run for run in episodes.measured if run.end > start]
    level_2_lows = counted(lows, report.rules, report.start, end)["hypo_l2"]
    interval = period_interval(points_between(context, start, end), start, end, report.rules)
    latest = week(start, end)._replace(level_2_lows=level_2_lows, interval=interval)
    return review(latest, report.rules, week(start - WEEK_MS, start))
