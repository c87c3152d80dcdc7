"""Readings that lie seconds apart: copies of one reading, or a feed faster than one a minute.

A burst is a chain of readings, each close to the one before. A short burst is copies, and its
earliest stands. A longer one is all published; its first reading and then each clock minute's
mean go into the history.
"""

from typing import TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from models.queries import MINUTE_MS
from stream.signals import AVERAGED

CLOSE_MS = 30_000
_MOST_COPIES = 5

Ints = TypeVar("Ints", int, NDArray[np.int64])


def are_copies(count: Ints, span_ms: Ints) -> bool | NDArray[np.bool_]:
    return (count <= _MOST_COPIES) & (span_ms < MINUTE_MS)


class Sample(msgspec.Struct, array_like=True, gc=False):
    """A checked reading. `value` is in `unit`, as published; `level` in the default unit."""

    time: int
    microseconds: int  # beyond `time`, which is in whole ms
    utc_offset: int
    value: float
    unit: str
    level: float
    kind: int
    declared_cadence: int


class Burst(msgspec.Struct, array_like=True, gc=False):
    first: int
    last: int
    copies: list[Sample]  # earliest first; empty once the burst has proved to be a fast feed
    minute: tuple[int, int, float, int] | None = None  # first, last, sum and count, so far
    utc_offset: int = 0

    def reaches(self, time: int) -> bool:
        return self.first - CLOSE_MS <= time <= self.last + CLOSE_MS

    def average(self, sample: Sample) -> list[Sample]:
        """Add to the current minute. Returns the mean of the minute that this ends, if any."""
        time = sample.time
        ended = self.minute is not None and self.minute[0] // MINUTE_MS != time // MINUTE_MS
        means = self.flush() if ended else []
        first, last, total, count = self.minute or (time, time, 0.0, 0)
        self.minute = (min(first, time), max(last, time), total + sample.level, count + 1)
        self.utc_offset = sample.utc_offset
        return means

    def flush(self) -> list[Sample]:
        if self.minute is None:
            return []
        first, last, total, count = self.minute
        self.minute = None
        mean = total / count
        return [Sample((first + last) // 2, 0, self.utc_offset, mean, "", mean, AVERAGED, 0)]


def thin(
    times: NDArray[np.int64], levels: NDArray[np.float64]
) -> tuple[NDArray[np.bool_], NDArray[np.intp], NDArray[np.int64], NDArray[np.float64]]:
    """The same rule for a whole sorted recording with no two times equal.

    Returns which readings are published, then the history: each point's first reading, its time
    and its level.
    """
    opens = np.diff(times, prepend=times[:1] - CLOSE_MS - 1) > CLOSE_MS
    starts = np.flatnonzero(opens)
    counts = np.diff(starts, append=len(times))
    copies = are_copies(counts, times[starts + counts - 1] - times[starts])
    published = opens | ~np.repeat(copies, counts)

    kept = np.flatnonzero(published)
    new_minute = np.diff(times[kept] // MINUTE_MS, prepend=0) != 0
    firsts = np.flatnonzero(opens[kept] | np.roll(opens[kept], 1) | new_minute)
    sizes = np.diff(firsts, append=len(kept))
    middles = (times[kept[firsts]] + times[kept[firsts + sizes - 1]]) // 2
    return published, kept[firsts], middles, np.add.reduceat(levels[kept], firsts) / sizes
