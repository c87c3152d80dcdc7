"""What followed each reading of a recording. NaN where the readings do not say."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import MINUTE_MS
from vitalmend.models.forecast.features import Floats
from vitalmend.models.queries import ONSET_MINUTES, Trace

EPISODE_MINUTES = 15  # under the threshold, for `hypo_l1`
JITTER_MS = 90_000
_LONGEST_STEP_MS = 20 * MINUTE_MS  # a low could hide in a longer one


def levels_after(trace: Trace, minutes: Sequence[int]) -> Floats:
    """[reading, lead]: the reading taken that much later."""
    wanted = trace.times + np.array(minutes)[:, None] * MINUTE_MS
    found = trace.times.searchsorted(wanted - JITTER_MS).clip(max=len(trace.times) - 1)
    on_time = abs(trace.times[found] - wanted) <= JITTER_MS
    return np.where(on_time, trace.values[found], np.float32("nan")).T


def watched_until(times: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each reading, the time of the last one before the next long gap."""
    lasts = np.append(np.flatnonzero(np.diff(times) > _LONGEST_STEP_MS), len(times) - 1)
    return np.repeat(times[lasts], np.diff(lasts, prepend=-1))


def lowest_held(trace: Trace, cadences: NDArray[np.uint8]) -> Floats:
    """[reading, ONSET_MINUTES]: the lowest level that glucose stays at or under for 15 minutes.

    The 15 minutes may include the reading, or begin up to that much later. So a low begins by
    then, or is under way, at every threshold over this level.
    """
    times, places = trace.times, np.arange(len(trace.times))
    # A reading stands for one cadence, and the last one needed may come a little early.
    span = (EPISODE_MINUTES - 1.4 * cadences).clip(min=0) * MINUTE_MS
    lasts = np.maximum.accumulate(times.searchsorted(times + span.astype(np.int64)))
    held = _over_ranges(np.maximum, np.append(trace.values, np.inf), places, lasts + 1)
    firsts, watched = lasts.searchsorted(places), watched_until(times)
    columns = []
    for minutes in ONSET_MINUTES:
        until = times + minutes * MINUTE_MS
        lowest = _over_ranges(np.minimum, held, firsts, times.searchsorted(until + JITTER_MS))
        columns.append(np.where(watched >= until + span, lowest, np.nan))
    return np.stack(columns, axis=1, dtype=np.float32)


def _over_ranges(
    extreme: np.ufunc,
    values: NDArray[np.floating],
    starts: NDArray[np.intp],
    ends: NDArray[np.intp],
) -> NDArray[np.floating]:
    return extreme.reduceat(np.append(values, np.nan), np.stack([starts, ends], 1).ravel())[::2]
