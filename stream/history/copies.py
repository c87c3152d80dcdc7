"""Readings that lie seconds apart: copies of one reading, or a feed faster than one a minute.

A crowd is a chain of readings, each within its signal's `close_ms` of the one before. A small crowd
is copies, and its earliest stands. A larger one is a burst: all of it is published, and its first
reading and then each clock minute's mean go into the history.
"""

import struct
from bisect import bisect_left
from typing import Self, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from vitalmend.models.queries import MINUTE_MS
from vitalmend.stream.signals import AVERAGED, MMOL_L, to_mg_dl

_MOST_COPIES = 5
_COPY = struct.Struct("<qHhd?B")  # time, microseconds, UTC offset, value, is mmol/L, kind

Ints = TypeVar("Ints", int, NDArray[np.int64])


def are_copies(count: Ints, span_ms: Ints) -> bool | NDArray[np.bool_]:
    return (count <= _MOST_COPIES) & (span_ms < MINUTE_MS)


class Sample(msgspec.Struct, gc=False):
    """A checked reading. `value` is in `unit`, as published; `level` in the default unit."""

    time: int
    microseconds: int  # beyond `time`, which is in whole ms
    utc_offset: int
    value: float
    unit: str
    level: float
    kind: int
    declared_cadence: int = 0


class Copies:
    """Readings that were taken for copies, packed. Later ones may show them to be a fast feed."""

    __slots__ = ("packed",)

    def __init__(self, packed: bytes = b"") -> None:
        self.packed = bytearray(packed)

    def add(self, sample: Sample) -> None:
        fields = sample.time, sample.microseconds, sample.utc_offset, sample.value
        at = self._find(sample.time)
        self.packed[at:at] = _COPY.pack(*fields, sample.unit == MMOL_L, sample.kind)

    def between(self, start: int, stop: int) -> bytes:
        return bytes(self.packed[self._find(start) : self._find(stop)])

    def samples(self, start: int, stop: int, unit: str) -> list[Sample]:
        return [
            Sample(time, micro, offset, value, MMOL_L, to_mg_dl(value), kind)
            if in_mmol
            else Sample(time, micro, offset, value, unit, value, kind)
            for time, micro, offset, value, in_mmol, kind in _COPY.iter_unpack(
                self.between(start, stop)
            )
        ]

    def remove(self, start: int, stop: int) -> None:
        del self.packed[self._find(start) : self._find(stop)]

    def _find(self, time: int) -> int:
        starts = range(0, len(self.packed), _COPY.size)
        return _COPY.size * bisect_left(
            starts, time, key=lambda at: _COPY.unpack_from(self.packed, at)[0]
        )


class Burst(msgspec.Struct, array_like=True, gc=False):
    """The span of a fast feed, and the minute of it that is being averaged."""

    first: int
    last: int
    minute: tuple[int, int, float, int] | None = None  # first, last, sum and count, so far
    utc_offset: int = 0

    @classmethod
    def starting_at(cls, time: int) -> Self:
        """With no sample yet, so that its span does not hold `time`."""
        return cls(time + 1, time - 1)

    def average(self, sample: Sample) -> list[Sample]:
        """Add to the current minute. Returns the mean of the minute that this ends, if any."""
        time = sample.time
        ended = self.minute is not None and self.minute[0] // MINUTE_MS != time // MINUTE_MS
        means = self.flush() if ended else []
        first, last, total, count = self.minute or (time, time, 0.0, 0)
        self.minute = (min(first, time), max(last, time), total + sample.level, count + 1)
        self.first, self.last = min(self.first, time), max(self.last, time)
        self.utc_offset = sample.utc_offset
        return means

    def flush(self) -> list[Sample]:
        if self.minute is None:
            return []
        first, last, total, count = self.minute
        self.minute = None
        mean = total / count
        return [Sample((first + last) // 2, 0, self.utc_offset, mean, "", mean, AVERAGED)]


def thin(
    times: NDArray[np.int64], levels: NDArray[np.float64], close_ms: int
) -> tuple[NDArray[np.bool_], NDArray[np.intp], NDArray[np.int64], NDArray[np.float64]]:
    """The same rule for a whole sorted recording with no two times equal.

    Returns which readings are published, then the history: each point's first reading, its time
    and its level.
    """
    opens = np.diff(times, prepend=times[:1] - close_ms - 1) > close_ms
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
