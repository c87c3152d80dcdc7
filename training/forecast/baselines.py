"""Simple forecasts of glucose, at every reading of a trace."""

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import MINUTE_MS
from vitalmend.models.queries import Trace

_AR2_CENTRE = 140.0
_AR2_WEIGHTS = (-0.723, 1.716)  # Nightscout's, of the levels five minutes ago and now
_FRESH_MS = 30 * MINUTE_MS


def last_value(trace: Trace, minutes: int) -> NDArray[np.floating]:
    return trace.values


def straight_line(trace: Trace, minutes: int) -> NDArray[np.floating]:
    """Through the last 15 minutes."""
    return np.asarray(trace.values + (trace.values - _earlier(trace, 15)) * minutes / 15)


def nightscout_ar2(trace: Trace, minutes: int) -> NDArray[np.floating]:
    before, now = np.log(_earlier(trace, 5) / _AR2_CENTRE), np.log(trace.values / _AR2_CENTRE)
    for _ in range(minutes // 5):
        before, now = now, _AR2_WEIGHTS[0] * before + _AR2_WEIGHTS[1] * now
    return np.asarray(_AR2_CENTRE * np.exp(now))


def _earlier(trace: Trace, minutes: int) -> NDArray[np.floating]:
    """The level that long before each reading. After a long gap, the trace is taken as flat."""
    fresh = np.diff(trace.times, prepend=trace.times[0]) <= _FRESH_MS
    levels = np.interp(trace.times - minutes * MINUTE_MS, trace.times, trace.values)
    return np.where(fresh, levels, trace.values)


# With the minutes ahead at which each is read as a warning.
BASELINES = {
    "Last value": (last_value, 0),
    "Straight line": (straight_line, 15),
    "Nightscout's AR(2)": (nightscout_ar2, 20),
}
