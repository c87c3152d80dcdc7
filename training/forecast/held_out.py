"""Forecasts at every reading of some people, beside what followed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.forecast.features import Floats
from vitalmend.models.queries import (
    GAP_MINUTES,
    HORIZONS,
    Forecaster,
    Forecasts,
    Trace,
    after_readings,
)
from vitalmend.stream.clinical import low_soon
from vitalmend.stream.clinical.episodes import episodes_in
from vitalmend.stream.clinical.rules import rules_for
from vitalmend.stream.gaps.spacing import absent_points
from vitalmend.stream.history.points import Columns
from vitalmend.stream.offline.series import Series
from vitalmend.stream.signals import MISSING
from vitalmend.training.forecast.alarms import Lows
from vitalmend.training.forecast.outcomes import JITTER_MS, levels_after, watched_until

_UNBROKEN_MS = 30 * MINUTE_MS
_DAYS_APART = 9  # more than anything looks back


@dataclass
class HeldOut:
    """The series are laid end to end, whole days apart, so that one pass scores them all."""

    series: Sequence[Series]
    forecaster: Forecaster
    cadence: int  # only readings at this cadence are scored
    threshold: float = 70.0

    def __post_init__(self) -> None:
        days = [(one.times[0] // DAY_MS, one.times[-1] // DAY_MS) for one in self.series]
        places = np.cumsum([0, *(last - first + _DAYS_APART for first, last in days)])
        shifts = [(place - first) * DAY_MS for place, (first, _) in zip(places, days, strict=False)]
        self.trace = Trace(
            np.concatenate([o.times + shift for o, shift in zip(self.series, shifts, strict=True)]),
            np.concatenate([one.levels for one in self.series]),
            np.concatenate([one.utc_offsets for one in self.series]),
        )
        self.cadences = np.concatenate([one.cadences for one in self.series])
        self.scored = self.cadences == self.cadence
        absent = absent_points(np.diff(self.trace.times), self.cadences[1:].astype(np.int64))
        self._gaps = absent.nonzero()[0]

    @cached_property
    def forecasts(self) -> Forecasts:
        every = np.arange(len(self.cadences))
        return self.forecaster.forecast(after_readings(self.trace, every, self.threshold))

    @cached_property
    def later(self) -> Floats:
        """[reading, GAP_MINUTES]: what was then measured."""
        return np.where(self.scored[:, None], levels_after(self.trace, GAP_MINUTES), np.nan)

    @property
    def truth(self) -> Floats:
        """[reading, HORIZONS]"""
        return self.later[:, [GAP_MINUTES.index(minutes) for minutes in HORIZONS]]

    @cached_property
    def episodes(self) -> dict[str, NDArray[np.int64]]:
        """By kind, rows of when a measured low began and when it was known to be over."""
        times, levels, _ = self.trace
        kinds = np.concatenate([one.kinds for one in self.series])
        after = self._gaps + 1
        points = Columns(
            np.insert(times, after, times[self._gaps] + 1),
            np.insert(levels.astype(np.float64), after, 0),
            np.insert(kinds, after, MISSING),
            np.insert(self.cadences, after, self.cadences[after]),
            np.empty(0),
            np.empty(0),
        )
        rules = rules_for("glucose", thresholds={"hypo_l1": self.threshold})
        runs = list(episodes_in(points, rules))
        return {
            kind: np.array(
                [(run.start, run.closed_at) for run in runs if rules.rules[run.rule].kind == kind],
                np.int64,
            ).reshape(-1, 2)
            for kind in ("hypo_l1", "hypo_l2")
        }

    @cached_property
    def lows(self) -> Lows:
        times, (onsets, closes) = self.trace.times, self.episodes["hypo_l1"].T
        in_episode = onsets.searchsorted(times, "right") > closes.searchsorted(times, "right")
        watched = self.scored & (self.trace.values >= self.threshold) & ~in_episode
        resumed = times[np.r_[0, self._gaps + 1]]
        unbroken = onsets - resumed[resumed.searchsorted(onsets, "right") - 1]
        counts = (unbroken >= _UNBROKEN_MS - JITTER_MS) & self.scored[times.searchsorted(onsets)]
        days = self.scored.sum() * self.cadence * MINUTE_MS / DAY_MS
        return Lows(times, watched, onsets, onsets[counts], days)

    def warnings(self, setting: float) -> NDArray[np.int64]:
        """When `low_soon` would start."""
        chances, lows = low_soon.warning_chances(self.forecasts), self.lows
        begun = lows.onsets.searchsorted(lows.times, "right")
        warnings, last = [], None
        for place in np.flatnonzero(chances > setting):
            time = lows.times[place]
            if (
                last is None
                or begun[last] < begun[place]
                or low_soon.has_passed(lows.times[last], time)
            ):
                last = None
                history = Trace._make(column[: place + 1] for column in self.trace)
                if not lows.watched[place] or not low_soon.starts(
                    chances[place], setting, self.threshold, history
                ):
                    continue
                warnings.append(time)
            last = place
        return np.array(warnings, np.int64)

    def severe_events(self) -> NDArray[np.int64]:
        """The events that went on to a `hypo_l2` episode."""
        onsets = self.lows.onsets
        parents = onsets.searchsorted(self.episodes["hypo_l2"][:, 0], "right") - 1
        return np.intersect1d(self.lows.events, onsets[parents[parents >= 0]])

    def night_events(self) -> NDArray[np.int64]:
        """The events from midnight to 06:00."""
        events = self.lows.events
        offsets = self.trace.utc_offsets[self.trace.times.searchsorted(events)].astype(np.int64)
        return events[(events + offsets * MINUTE_MS) % DAY_MS < DAY_MS // 4]

    def low_began(self, minutes: int) -> NDArray[np.float64]:
        """By reading, whether an episode began within `minutes`. NaN where it is not scored."""
        times, onsets = self.trace.times, self.lows.onsets
        until = times + minutes * MINUTE_MS
        began = onsets.searchsorted(until + JITTER_MS) > onsets.searchsorted(times, "right")
        return np.where(self.lows.watched & (watched_until(times) >= until), began, np.nan)
