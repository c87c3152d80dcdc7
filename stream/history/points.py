"""A point of a trace in eight bytes, and many of them as arrays."""

from array import array
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.queries import Trace
from vitalmend.stream.history.cadence import CADENCES
from vitalmend.stream.signals import FILLED, MISSING

# A point, from its lowest bit: kind (3), place in CADENCES (3), cadence was declared (1),
# no episode under way (1), UTC offset in quarter hours + 64 (7), level (17), ms since `base` (32).
KIND = 0b111
CADENCE_SHIFT = 3
DECLARED = 1 << 6
QUIET = 1 << 7
OFFSET_SHIFT = 8
LEVEL_SHIFT = 15
LEVEL_MASK = (1 << 17) - 1
TIME_SHIFT = 32
LOW_HALF = (1 << TIME_SHIFT) - 1

# Levels of up to this many steps are exact. Above it, which only activity counts reach, each code
# stands for many steps, so that a million fits.
_FINE_CODES = 100_000
_COARSE_STEPS = 160


CADENCE_BITS = {minutes: place << CADENCE_SHIFT for place, minutes in enumerate(CADENCES)}
_CADENCE_OF = np.array(CADENCES, np.uint8)


class Columns(NamedTuple):
    """Points as arrays. `lower` and `upper` have one entry per filled point."""

    times: NDArray[np.int64]
    levels: NDArray[np.floating]
    kinds: NDArray[np.uint8]
    cadences: NDArray[np.uint8]
    lower: NDArray[np.floating]
    upper: NDArray[np.floating]


def level_code(level: float, scale: int) -> int:
    steps = round(level * scale)
    return steps if steps <= _FINE_CODES else _FINE_CODES + (steps - _FINE_CODES) // _COARSE_STEPS


def level_of(point: int, scale: int) -> float:
    code = point >> LEVEL_SHIFT & LEVEL_MASK
    if code > _FINE_CODES:
        code += (code - _FINE_CODES) * (_COARSE_STEPS - 1)
    return code / scale


def _levels_of(
    codes: NDArray[np.integer], scale: int, kind: type[np.floating]
) -> NDArray[np.floating]:
    levels = codes.view(np.int32).astype(kind)
    if scale < 100:
        levels += np.maximum(levels - _FINE_CODES, 0) * (_COARSE_STEPS - 1)
    levels /= scale
    return levels


def cadence_of(point: int) -> int:
    return CADENCES[point >> CADENCE_SHIFT & 0b111]


def cadences_of(flags: NDArray[np.unsignedinteger]) -> NDArray[np.uint8]:
    return _CADENCE_OF.take(flags >> CADENCE_SHIFT & 0b111)


def utc_offset_of(point: int) -> int:
    return ((point >> OFFSET_SHIFT & 0x7F) - 64) * 15


def is_filled(kinds: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return np.greater_equal(kinds, FILLED) & np.not_equal(kinds, MISSING)


def unpack(points: bytes, intervals: bytes, scale: int, base: int = 0) -> Columns:
    halves = np.frombuffer(points, "<u4")
    low = halves[::2].copy()
    flags = low.astype(np.uint8)
    kinds = flags & np.uint8(KIND)
    levels = _levels_of(low >> LEVEL_SHIFT, scale, np.float64)
    widths = np.frombuffer(intervals, "<u2").reshape(-1, 4) / 10
    filled = levels[is_filled(kinds)]
    return Columns(
        halves[1::2].astype(np.int64) + base,
        levels,
        kinds,
        cadences_of(flags),
        filled - widths[:, 0],
        filled + widths[:, 1],
    )


def readings_in(
    points: "bytes | array[int]", scale: int, base: int | NDArray[np.int64]
) -> tuple[NDArray[np.bool_], Trace]:
    """Which of these points are real readings, and those as a trace. `base` may be one each."""
    packed = np.frombuffer(points, "<u8")
    real = packed.astype(np.uint8) & KIND < FILLED
    packed = packed[real]
    times = (packed >> TIME_SHIFT).view(np.int64)
    times += base[real] if isinstance(base, np.ndarray) else base
    low = packed.astype(np.uint32)
    offsets = low.astype(np.int16) >> OFFSET_SHIFT & 0x7F
    offsets *= 15
    offsets -= 64 * 15
    levels = _levels_of(low >> LEVEL_SHIFT, scale, np.float32)
    return real, Trace(times, levels, offsets)


def readings_in_each(
    stretches: Sequence[bytes], scale: int, bases: Sequence[int]
) -> tuple[NDArray[np.intp], Trace]:
    """How many real readings each stretch holds, and all of them in turn. None may be empty."""
    sizes = [len(points) // 8 for points in stretches]
    real, trace = readings_in(b"".join(stretches), scale, np.repeat(bases, sizes))
    return np.add.reduceat(real, [0, *accumulate(sizes[:-1])], dtype=np.intp), trace
