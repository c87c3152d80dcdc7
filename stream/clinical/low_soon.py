"""What a forecast calls for: a `low_soon` warning, or an urgent `no_data`.

docs/forecasts.md has the rates that these figures give. They were chosen on `val` people.
"""

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import HOUR_MS, MINUTE_MS
from vitalmend.models.queries import GAP_MINUTES, HISTORY_MS, ONSET_MINUTES, Forecasts, Trace

WARNING_MINUTES = 30
DEFAULT_CHANCE = 0.3  # of a low within WARNING_MINUTES, over which to warn; 1 never warns
URGENT_GAP_CHANCE = 0.4
MISSED_READINGS = 2  # before a gap can be urgent

_CALM_MS = 30 * MINUTE_MS + 30_000  # with an allowance for jitter
# Without diabetes, glucose often rests near the threshold, and seldom falls far under it.
_STEADY_SD = 27.0
_STEADY_AFTER_MS = 12 * HOUR_MS
_STEADY_ODDS = 10  # how much likelier a low must then be

Chances = NDArray[np.float32]


def warning_chances(forecasts: Forecasts) -> Chances:
    """For each forecast, the chance that the warning rests on."""
    return forecasts.p_onset[:, ONSET_MINUTES.index(WARNING_MINUTES)]


def starts(chance: float, setting: float, threshold: float, history: Trace) -> bool:
    """Whether a warning starts at the newest reading of `history`, outside a `hypo_l1` episode.

    It never does unless `chance > setting`, which is the cheaper thing to ask first.
    """
    if history.values[-1] < threshold:
        return False
    if _is_steady(history):
        setting = _STEADY_ODDS * setting / (1 + (_STEADY_ODDS - 1) * setting)
    return chance > setting


def has_passed(last_likely: int, time: int) -> bool:
    """Whether a warning is over at `time`, if its chance was last over the setting then."""
    return time - last_likely > _CALM_MS


def expected_minutes(p_onset: Chances) -> int:
    """How soon the low begins, if it does within the hour: the median, from one forecast."""
    minutes = np.interp(p_onset[-1] / 2, [0, *p_onset], [0, *ONSET_MINUTES])
    return max(round(minutes), 1)


def chance_low_now(p_below: Chances, minutes: float) -> float | None:
    """That glucose is under the threshold, `minutes` after the last reading, from its forecast.

    None once the gap is longer than the forecast reaches.
    """
    return float(np.interp(minutes, GAP_MINUTES, p_below)) if minutes <= GAP_MINUTES[-1] else None


def urgent_gap_minutes(p_below: Chances, cadences: NDArray[np.integer]) -> NDArray[np.int64]:
    """For each forecast, how long a silence after it is urgent. 0 where none is.

    That is from when two readings have been missed and a low is likely. The caller adds its
    allowance for a late reading.
    """
    urgent = np.zeros(len(p_below), np.int64)
    for row in np.flatnonzero(p_below.max(axis=1, initial=0) >= URGENT_GAP_CHANCE):
        minutes = np.arange(MISSED_READINGS * int(cadences[row]), GAP_MINUTES[-1] + 1)
        likely = minutes[np.interp(minutes, GAP_MINUTES, p_below[row]) >= URGENT_GAP_CHANCE]
        urgent[row] = likely[:1].sum()
    return urgent


def _is_steady(history: Trace) -> bool:
    """Whether the last week's glucose has varied as little as it does without diabetes."""
    first = history.times.searchsorted(history.times[-1] - HISTORY_MS)
    span = history.times[-1] - history.times[first]
    return bool(span >= _STEADY_AFTER_MS and history.values[first:].std() < _STEADY_SD)
