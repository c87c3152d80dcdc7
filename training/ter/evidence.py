"""A history's 336 targets: its latest day, each daily summary over the days, and its events."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vitalmend.models.ter.features import DAY_SLOTS, GRID_SLOTS, Floats, Grids
from vitalmend.training.ter import daily_evidence as daily

WEEK = 7
CURRENT = len(daily.NAMES)
_EVENT_FACTS = ("share", "days", "both", "onset", "offset", "today", "burden_mean", "burden_sd")
NAMES = (
    *daily.NAMES,
    *(f"{name}.{how}" for how in ("mean", "sd", "extreme", "trend") for name in daily.NAMES),
    *(f"{side}_days.{fact}" for side in ("low", "high") for fact in _EVENT_FACTS),
)

_COVERAGE = daily.NAMES.index("coverage")
_SUPPORTED = 0.5  # the coverage from which an earlier day counts in extremes, trends and events
_LOWER_IS_EXTREME = np.isin(daily.NAMES, ("p5", "p10", "p25", "in_range", "minimum", "low_tail"))
_CHUNK = 512


class Week(NamedTuple):
    """Histories as seven days exactly 1,440 minutes apart, the latest first."""

    levels: Floats  # (histories, WEEK, DAY_SLOTS)
    clocks: Floats  # (histories,)
    evidence: Floats  # (histories, WEEK, CURRENT); zero for a day with no reading

    @property
    def coverage(self) -> Floats:
        return self.evidence[:, :, _COVERAGE]


def to_weeks(grids: Grids, cadences: NDArray[np.int64]) -> Week:
    starts = grids.ends[:, None] - DAY_SLOTS * np.arange(1, WEEK + 1)
    windows = sliding_window_view(grids.levels, DAY_SLOTS, axis=1)
    levels = windows[np.arange(len(starts))[:, None], starts]
    clocks = ((grids.ends - GRID_SLOTS) / DAY_SLOTS + 1).astype(np.float32)
    evidence = np.zeros((len(levels), WEEK, CURRENT), np.float32)
    histories, days = levels.any(axis=2).nonzero()
    for start in range(0, len(days), _CHUNK):
        history, day = histories[start : start + _CHUNK], days[start : start + _CHUNK]
        evidence[history, day] = daily.daily_evidence(
            levels[history, day], clocks[history], cadences[history]
        )
    return Week(levels, clocks, evidence)


def history_evidence(week: Week) -> Floats:
    """(histories, 336), in the order of `NAMES`."""
    days, latest = week.evidence, week.evidence[:, 0]
    weights = (week.coverage / week.coverage.sum(axis=1, keepdims=True))[:, :, None]
    mean = (weights * days).sum(axis=1)
    spread = np.sqrt((weights * (days - mean[:, None]) ** 2).sum(axis=1))

    supported = week.coverage >= _SUPPORTED
    supported[:, 0] = True
    sign = np.where(_LOWER_IS_EXTREME, np.float32(-1), np.float32(1))
    extreme = sign * np.where(supported[:, :, None], sign * days, -np.inf).max(axis=1)
    oldest = WEEK - 1 - supported[:, ::-1].argmax(axis=1)
    trend = latest - days[np.arange(len(days)), oldest]

    events = []
    adjacent = supported[:, :-1] & supported[:, 1:]
    pairs = np.maximum(adjacent.sum(axis=1), 1)
    for column in (daily.NAMES.index("low"), daily.NAMES.index("high")):
        affected = (days[:, :, column] > 0) & supported
        later, earlier = affected[:, :-1], affected[:, 1:]
        changes = (later & earlier, later & ~earlier, ~later & earlier)
        events += [affected.sum(axis=1) / supported.sum(axis=1), affected.sum(axis=1)]
        events += [(change & adjacent).sum(axis=1) / pairs for change in changes]
        events += [affected[:, 0], mean[:, column], spread[:, column]]
    parts = [latest, mean, spread, extreme, trend, np.stack(events, axis=1)]
    return np.concatenate(parts, axis=1).astype(np.float32)
