"""Scores a number at each reading as a warning of lows.

A warning starts at a watched reading whose score is over the threshold, where no such reading has
been for 30 minutes. It catches a low that starts 10 to 60 minutes later, and is false if none
starts within 60.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import HOUR_MS, MINUTE_MS

_QUIET_MS = 30 * MINUTE_MS
_JITTER_MS = 30_000
_LEAST_LEAD_MS = 10 * MINUTE_MS - _JITTER_MS
_MOST_LEAD_MS = HOUR_MS + _JITTER_MS
_THRESHOLDS = 400


class Lows(NamedTuple):
    """Recordings laid end to end on one rising axis of time, with their lows."""

    times: NDArray[np.int64]  # of the readings
    watched: NDArray[np.bool_]  # by reading: not under the threshold, nor in an episode
    onsets: NDArray[np.int64]  # the start of every episode
    events: NDArray[np.int64]  # those that count: they have 30 unbroken minutes before them
    days: float


class Tally(NamedTuple):
    caught: float  # a share of the events
    false_a_day: float
    lead_minutes: float  # the median, of those caught


def warning_times(lows: Lows, raised: NDArray[np.bool_]) -> NDArray[np.int64]:
    times = lows.times[raised & lows.watched]
    return times[np.diff(times, prepend=times[:1] - 2 * _QUIET_MS) > _QUIET_MS + _JITTER_MS]


def tally(lows: Lows, warnings: NDArray[np.int64]) -> Tally:
    following = lows.onsets.searchsorted(warnings + _MOST_LEAD_MS, "right")
    false = following == lows.onsets.searchsorted(warnings)
    first = warnings.searchsorted(lows.events - _MOST_LEAD_MS)
    caught = first < warnings.searchsorted(lows.events - _LEAST_LEAD_MS, "right")
    leads = (lows.events[caught] - warnings[first[caught]]) / MINUTE_MS
    return Tally(
        float(caught.mean()) if len(caught) else np.nan,
        float(false.sum() / lows.days),
        float(np.median(leads)) if len(leads) else np.nan,
    )


def tally_over(lows: Lows, scores: NDArray[np.floating], threshold: float) -> Tally:
    return tally(lows, warning_times(lows, scores > threshold))


def best_thresholds(
    lows: Lows, scores: NDArray[np.floating], budgets: tuple[float, ...]
) -> list[float]:
    """For each budget of false warnings a day, the highest threshold that catches the most."""
    # Far lower thresholds are over for days on end, and so would seem to warn seldom.
    shares = np.geomspace(1e-4, 0.25, _THRESHOLDS)
    thresholds = np.r_[np.inf, np.unique(np.quantile(scores[lows.watched], 1 - shares))[::-1]]
    caught, false_a_day, _ = np.array([tally_over(lows, scores, each) for each in thresholds]).T
    return [thresholds[np.where(false_a_day <= most, caught, -1).argmax()] for most in budgets]
