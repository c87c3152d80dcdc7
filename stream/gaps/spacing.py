"""Where the absent points lie between two readings, and how long each point lasts."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import MINUTE_MS

LONGEST_FILL_MINUTES = 12 * 60
READINGS_TO_SETTLE = 3  # to the right of a gap; more do not sharpen its fill

Ints = TypeVar("Ints", int, NDArray[np.int64])


def absent_points(elapsed_ms: Ints, cadence_minutes: Ints) -> Ints:
    """How many readings are absent from an interval. Half a cadence is allowed for jitter."""
    if isinstance(cadence_minutes, np.ndarray):
        cadence_minutes = cadence_minutes.astype(np.int64)
    step = cadence_minutes * MINUTE_MS
    steps = (elapsed_ms + step // 2) // step
    return steps - (steps > 0)


def fill_time(left_ms: Ints, right_ms: Ints, count: Ints, nth: Ints) -> Ints:
    """The time of the `nth` of `count` absent points, from 1: evenly spaced, to the second."""
    return left_ms + ((right_ms - left_ms) * nth // (count + 1) + 500) // 1000 * 1000


def fill_times(left_ms: int, right_ms: int, count: int) -> list[int]:
    return [fill_time(left_ms, right_ms, count, nth) for nth in range(1, count + 1)]


def duration_ms(elapsed_ms: Ints, cadence_ms: Ints) -> Ints:
    """The time that a point stands for: that since the one before, or after a gap its cadence.

    An interval within a tenth of the cadence counts as exactly that, so steady minutes are whole.
    """
    excess = elapsed_ms - cadence_ms
    return cadence_ms + excess * ((abs(excess) > cadence_ms // 10) & (excess < cadence_ms // 2))
