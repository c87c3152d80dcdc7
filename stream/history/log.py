"""Seven days of one stream, as a log sorted by time, in eight bytes a point."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import DAY_MS, HOUR_MS, MINUTE_MS
from vitalmend.models.queries import HABIT_DAYS, HISTORY_MS, Trace
from vitalmend.stream.history.folding import folded, unfolded
from vitalmend.stream.history.points import (
    CADENCE_BITS,
    CADENCE_SHIFT,
    DECLARED,
    KIND,
    LEVEL_SHIFT,
    LOW_HALF,
    OFFSET_SHIFT,
    TIME_SHIFT,
    Columns,
    cadence_of,
    level_code,
    level_of,
    readings_in,
    unpack,
    utc_offset_of,
)
from vitalmend.stream.history.samples import NO_SOURCE, ON_TRACE, Sample, SampleLog
from vitalmend.stream.history.sources import Sources
from vitalmend.stream.signals import AVERAGED, FILLED, in_unit
from vitalmend.stream.time import FOREVER, NEVER

# The history is trimmed, and its changes are tracked, in stretches of this length.
CHUNK_MS = 3 * HOUR_MS
# A longer silence starts a new history, so that any history's span fits in 32 bits.
LONGEST_SILENCE_MS = 2 * HISTORY_MS

_FEWEST_RECENT = 16  # points before the time from which a folded history must stay readable
_WORTH_FOLDING = 128  # points
_USUAL_SAMPLES_A_MINUTE = 12
_MOST_ASIDE_BYTES = 250_000


def _search(log: "array[int]", entry: int) -> int:
    # Most searches end among the newest few entries, and the rest would miss the cache.
    near = len(log) - 16
    return bisect_left(log, entry, near if near > 0 and log[near] < entry else 0)


def _slice(log: "array[int]", low: int, high: int) -> bytes:
    return log[_search(log, low) : None if log[-1] < high else _search(log, high)].tobytes()


class History:
    """Readings, fills and the marks of gaps left missing.

    `intervals` holds each fill's distance down and up to its bounds, in tenths, and `microseconds`
    the rest of each time finer than a millisecond. Both are sorted by time, like `points`.
    `aside` holds the readings that are not on the trace, and the details of a fast feed's recent
    and eventful minutes.

    Once it is folded, `points` holds only the newest, and all methods see only those.
    """

    __slots__ = (
        "_past",
        "_past_points",
        "aside",
        "base",
        "habits",
        "habits_day",
        "intervals",
        "microseconds",
        "points",
        "scale",
        "sealed",
        "sources",
        "touched",
        "trimmed",
    )

    def __init__(self, scale: int) -> None:
        self.points = array("Q")
        self._past = b""  # the older points, compressed
        self._past_points: bytes | None = b""  # what that holds; None while they are folded away
        self.intervals = array("Q")
        self.microseconds = array("Q")
        self.aside: SampleLog | None = None
        self.sources: Sources | None = None  # until a reading names one
        self.base = 0
        self.scale = scale
        self.trimmed = False  # the stream's first reading is no longer here
        self.sealed = NEVER  # points up to this time are stored in chunks
        self.touched: set[int] | None = None  # chunks that differ from what is stored
        # The forecaster's summary of the days before `habits_day`, which is NEVER once they change.
        self.habits: bytes | bytearray = b""
        self.habits_day = NEVER

    def fold(self, keep_from: int) -> None:
        """Compress the points from well before that time, which are most of a stream's memory."""
        if (known := self._past_points) is None:
            return
        points, foldable = self.points, self.find(keep_from) - _FEWEST_RECENT
        if foldable < _WORTH_FOLDING:
            self._past = self._past_points = b""
            return
        count = len(known) // points.itemsize
        if not (0 <= foldable - count < _WORTH_FOLDING and points.tobytes().startswith(known)):
            count, self._past = foldable, folded(points[:foldable].tobytes())
        self.points, self._past_points = points[count:], None

    def unfold(self) -> None:
        if self._past_points is None:
            self._past_points = unfolded(self._past)
            self.points[:0] = array("Q", self._past_points)  # in place: callers may hold it

    def time_at(self, index: int) -> int:
        return (self.points[index] >> TIME_SHIFT) + self.base

    def level_at(self, index: int) -> float:
        return level_of(self.points[index], self.scale)

    def point_at(self, index: int) -> tuple[int, float, int]:
        """Its time, level and kind."""
        point = self.points[index]
        return (point >> TIME_SHIFT) + self.base, level_of(point, self.scale), point & KIND

    @property
    def has_several_sources(self) -> bool:
        return self.sources is not None and len(self.sources.known) > 1

    def source_at(self, time: int) -> int:
        return self.sources.leader_at(time) if self.sources else NO_SOURCE

    def register_source(self, name: str | None, time: int) -> int:
        if self.sources is None:
            if not name:
                return NO_SOURCE
            self.sources = Sources()
            if self.points or self.aside:
                self.sources.register(None, self.time_at(-1) if self.points else time)
        return self.sources.register(name, time)

    def sample_at(self, index: int, unit: str, in_other_unit: bool) -> Sample:
        """A reading of the trace, as if it had come in `unit`."""
        point, time, level = self.points[index], self.time_at(index), self.level_at(index)
        cadence = cadence_of(point)
        sample = Sample(
            time,
            self.microseconds_at(time) if self.microseconds else 0,
            utc_offset_of(point),
            in_unit(level, unit) if in_other_unit else level,
            in_other_unit,
            level,
            point & KIND,
            cadence if point & DECLARED else 0,
            self.source_at(time),
        )
        if sample.kind == AVERAGED:  # its details are gone, so it is taken for a whole minute
            sample.value = sample.lowest = sample.highest = level
            sample.count = _USUAL_SAMPLES_A_MINUTE
            sample.span_ms = 2 * min(time % MINUTE_MS, MINUTE_MS - 1 - time % MINUTE_MS)
        return sample

    def samples(self, start: int, stop: int, unit: str, in_other_unit: bool) -> list[Sample]:
        """Every reading from time `start` up to `stop`: those on the trace, then those aside."""
        aside = list(self.aside.samples(start, stop)) if self.aside else []
        detailed = {one.time for one in aside if one.role == ON_TRACE}
        return [
            self.sample_at(index, unit, in_other_unit)
            for index in range(self.find(start), self.find(stop))
            if self.points[index] & KIND < FILLED and self.time_at(index) not in detailed
        ] + aside

    def is_full_aside(self, time: int) -> bool:
        """Whether the part in which `time` is stored is as large as any feed should make it."""
        start = time // DAY_MS * DAY_MS
        span = (start, start + DAY_MS) if time <= self.sealed else (self.sealed + 1, FOREVER)
        return self.aside is not None and len(self.aside.between(*span)) > _MOST_ASIDE_BYTES

    def set_aside(self, start: int, stop: int, samples: Iterable[Sample]) -> list[int]:
        """Replace what is aside in a stretch. Returns the times at which that changed it."""
        aside = self.aside or SampleLog()
        times = aside.replace(start, stop, samples)
        self.aside = aside or None
        for time in times:
            self.touch(time)
        return times

    def find(self, time: int, log: "array[int] | None" = None) -> int:
        """The index of the first entry at or after `time`."""
        return _search(self.points if log is None else log, time - self.base << TIME_SHIFT)

    def stretch(self, start: int, stop: int) -> tuple[bytes, bytes, bytes]:
        """The points, intervals and microseconds from time `start` up to `stop`."""
        low, high = start - self.base << TIME_SHIFT, stop - self.base << TIME_SHIFT
        points, intervals, microseconds = self.points, self.intervals, self.microseconds
        return (
            _slice(points, low, high) if points else b"",
            _slice(intervals, low, high) if intervals and intervals[-1] >= low else b"",
            _slice(microseconds, low, high) if microseconds else b"",
        )

    def newest_points(self, span_ms: int, cadence: int) -> bytes:
        """At least those of the last `span_ms`. A search is needed only where they are crowded."""
        newest = self.points[-3 - span_ms // (cadence * MINUTE_MS) :]
        start = (newest[-1] >> TIME_SHIFT) - span_ms << TIME_SHIFT
        if newest[0] >= start:
            newest = self.points[bisect_left(self.points, start) :]
        return newest.tobytes()

    def chunks(self, start: int, stop: int) -> Iterator[int]:
        """The chunks that hold anything from time `start` up to `stop`."""
        while True:
            index = self.find(start)
            time = self.time_at(index) if index < len(self.points) else FOREVER
            if self.aside and (first_aside := self.aside.first_time(start)) is not None:
                time = min(time, first_aside)
            if time >= stop:
                return
            yield time // CHUNK_MS
            start = (time // CHUNK_MS + 1) * CHUNK_MS

    def index_of(self, time: int) -> int | None:
        index = self.find(time)
        return index if index < len(self.points) and self.time_at(index) == time else None

    def is_reading(self, time: int) -> bool:
        index = self.index_of(time)
        return index is not None and self.points[index] & KIND < FILLED

    def newest_intervals(self) -> Iterator[int]:
        """The times between the readings, from the newest back."""
        times = (point >> TIME_SHIFT for point in reversed(self.points) if point & KIND < FILLED)
        return (later - time for later, time in pairwise(times))

    def reading_from(self, index: int, step: int) -> int | None:
        """The nearest real reading at or beyond `index`, going the way of `step`."""
        points = self.points
        while 0 <= index < len(points):
            if points[index] & KIND < FILLED:
                return index
            index += step
        return None

    def interval_at(self, time: int, level: float) -> tuple[float, float]:
        entry = self.intervals[self.find(time, self.intervals)]
        return level - (entry & 0xFFFF) / 10, level + (entry >> 16 & 0xFFFF) / 10

    def microseconds_at(self, time: int) -> int:
        return int.from_bytes(self.stretch(time, time + 1)[2], "little") & LOW_HALF

    def pack(self, time: int, level: float, kind: int, cadence: int, utc_offset: int) -> int:
        """A point, ready for `points`."""
        if not self.points:
            self.base = time - HISTORY_MS - DAY_MS
        elif not 0 <= time - self.base <= LOW_HALF:
            self.unfold()
            earliest = min(self.time_at(0), time - HISTORY_MS - DAY_MS)
            self._rebase(time - DAY_MS if time < self.base else earliest)
        quarters = (utc_offset + 967) // 15
        return (
            time - self.base << TIME_SHIFT
            | level_code(level, self.scale) << LEVEL_SHIFT
            | (quarters if 0 <= quarters < 128 else 64) << OFFSET_SHIFT
            | CADENCE_BITS[cadence]
            | kind
        )

    def insert(self, point: int, microseconds: int = 0) -> int:
        time = (point >> TIME_SHIFT) + self.base
        index = self.find(time)
        self.points.insert(index, point)
        self._outdate_habits(time, time + 1)
        if microseconds:
            self._annotate(self.microseconds, time, microseconds)
        self.touch(time)
        return index

    def set_interval(self, time: int, down: float, up: float) -> None:
        self._annotate(self.intervals, time, round(down * 10) | round(up * 10) << 16)

    def remove(self, start: int, stop: int) -> None:
        """Remove the points from time `start` up to `stop`."""
        self._outdate_habits(start, stop)
        for chunk in self.chunks(start, min(stop, self.sealed + 1)):
            self.touch_chunk(chunk * CHUNK_MS)
        for log in (self.points, self.intervals, self.microseconds):
            del log[self.find(start, log) : self.find(stop, log)]

    def drop_before(self, time: int) -> None:
        self.remove(NEVER, time)
        self.trimmed = True
        if self.aside:
            self.set_aside(NEVER, time, ())
        if self.sources:
            self.sources.forget_before(time)

    def drop_minute_details(self, before: int, is_needed: Callable[[Sample], bool]) -> None:
        """A fast feed would otherwise take seven times the room of any other."""
        if self.aside and (np.frombuffer(self.points, "<u8") & KIND == AVERAGED).any():
            old = self.aside.samples(NEVER, before)
            kept = [one for one in old if one.role != ON_TRACE or is_needed(one)]
            self.set_aside(NEVER, before, kept)

    def drop_after(self, time: int) -> None:
        self.remove(time + 1, FOREVER)
        self.set_aside(time + 1, FOREVER, ())
        self.sealed = min(self.sealed, time)
        if self.sources:
            self.sources.lead(time + 1, ())

    def set_cadence(self, index: int, cadence: int) -> None:
        self.points[index] = self.points[index] & ~(0b111 << CADENCE_SHIFT) | CADENCE_BITS[cadence]
        self.touch(self.time_at(index))

    def touch(self, time: int) -> None:
        if time <= self.sealed:
            self.touch_chunk(time)

    def touch_chunk(self, time: int) -> None:
        if self.touched is None:
            self.touched = set()
        self.touched.add(time // CHUNK_MS)

    def columns(self, start: int = NEVER, stop: int = FOREVER) -> Columns:
        return unpack(*self.stretch(start, stop)[:2], self.scale, self.base)

    def readings(self) -> tuple[NDArray[np.bool_], NDArray[np.uint64]]:
        """Which points are real readings, and a copy of those."""
        points = np.frombuffer(self.points, "<u8")
        real = points.astype(np.uint8) & KIND < FILLED
        return real, points[real]

    def times_of(self, points: NDArray[np.uint64]) -> NDArray[np.int64]:
        times = (points >> TIME_SHIFT).view(np.int64)
        times += self.base
        return times

    def trace(self) -> Trace:
        return readings_in(self.points, self.scale, self.base)[1]

    def _outdate_habits(self, start: int, stop: int) -> None:
        if start // DAY_MS < self.habits_day and stop > (self.habits_day - HABIT_DAYS) * DAY_MS:
            self.habits_day = NEVER

    def _annotate(self, log: "array[int]", time: int, payload: int) -> None:
        log.insert(self.find(time, log), time - self.base << TIME_SHIFT | payload)

    def _rebase(self, base: int) -> None:
        shift = base - self.base << TIME_SHIFT
        for log in (self.points, self.intervals, self.microseconds):
            log[:] = array("Q", [entry - shift for entry in log])
        self.base = base
