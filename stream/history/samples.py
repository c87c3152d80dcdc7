"""A checked reading, and a log of those that need more than a point of the trace can hold."""

import struct
from bisect import bisect_left
from collections.abc import Iterable, Iterator

import msgspec

# What a reading is to its stream. Roles from NEAR_COPY up are off the trace, but can raise alerts.
(
    ON_TRACE,
    COPY,  # of a reading seconds before it, with the very same level
    CORRECTED,  # no reading, but a mark that keeps a replaced one from coming back
    NEAR_COPY,
    RIVAL,  # another value at the time of a reading from the same source
    STANDBY,  # from a source that does not lead
) = range(6)

NO_SOURCE = 0


class Sample(msgspec.Struct, gc=False):
    """One reading, or with the kind AVERAGED one minute of a fast feed."""

    time: int
    microseconds: int  # beyond `time`, which is in whole ms
    utc_offset: int
    value: float  # as published; of a minute, its newest level
    in_other_unit: bool
    level: float  # in the default unit; of a minute, its mean
    kind: int
    declared_cadence: int = 0
    source: int = NO_SOURCE
    role: int = ON_TRACE
    cadence: int = 0  # of a source on standby

    # Of a minute. Its `time` is in the middle of its span.
    count: int = 1
    span_ms: int = 0
    lowest: float = 0.0
    highest: float = 0.0

    # Of a reading that is yet to be merged. With the role CORRECTED, it is a withdrawal.
    corrects: bool = False
    ticket: int = -1  # from 0: the number by which the caller knows it

    @property
    def first(self) -> int:
        return self.time - self.span_ms // 2

    @property
    def last(self) -> int:
        return self.first + self.span_ms


_ROW = struct.Struct("<qHhd?dBBIBBIHff")  # the fields up to `highest`
_STORED_FIELDS = Sample.__struct_fields__.index("corrects")
_TIME = struct.Struct("<q")


class SampleLog:
    """Samples sorted by time, packed. Each range runs from time `start` up to `stop`."""

    __slots__ = ("packed",)

    def __init__(self, packed: bytes = b"") -> None:
        self.packed = bytearray(packed)

    def __bool__(self) -> bool:
        return bool(self.packed)

    @property
    def newest(self) -> int:
        return self._time(len(self.packed) - _ROW.size)

    def first_time(self, start: int) -> int | None:
        at = self._find(start)
        return self._time(at) if at < len(self.packed) else None

    def between(self, start: int, stop: int) -> bytes:
        return bytes(self.packed[self._find(start) : self._find(stop)])

    def samples(self, start: int, stop: int) -> Iterator[Sample]:
        for at in range(self._find(start), self._find(stop), _ROW.size):
            yield Sample(*_ROW.unpack_from(self.packed, at))

    def replace(self, start: int, stop: int, samples: Iterable[Sample]) -> list[int]:
        """Returns the times at which the log is now different."""
        place = slice(self._find(start), self._find(stop))
        old = bytes(self.packed[place])
        rows = [_ROW.pack(*msgspec.structs.astuple(one)[:_STORED_FIELDS]) for one in samples]
        self.packed[place] = b"".join(rows)
        old_rows = {old[at : at + _ROW.size] for at in range(0, len(old), _ROW.size)}
        return [_TIME.unpack_from(row)[0] for row in old_rows.symmetric_difference(rows)]

    def _time(self, at: int) -> int:
        time: int = _TIME.unpack_from(self.packed, at)[0]
        return time

    def _find(self, time: int) -> int:
        if not self.packed or time > self.newest:
            return len(self.packed)
        return _ROW.size * bisect_left(range(0, len(self.packed), _ROW.size), time, key=self._time)
