"""Reads many traces at chosen times, at a cost that does not grow with their length."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from vitalmend.models.cair.layout import Flags, Floats, Ints
from vitalmend.models.queries import HOUR_MS, Trace

_LONGEST_BRIDGE_MS = 13 * HOUR_MS
_NEVER = -(2**60)
ON_TIME = 0.3  # a reading this close to a time, in steps, stands for it


class Samples(NamedTuple):
    values: Floats  # linear across a gap; elsewhere, and in long breaks, the nearest reading
    seen: Flags  # the trace was running at that time
    in_gap: Flags  # it was not, but has readings on both sides


def sample(traces: Sequence[Trace | None], times: Ints, step_ms: Floats) -> Samples:
    """Row `i` of `times` is read from `traces[i]`, whose readings are `step_ms[i]` apart."""
    shape = times.shape
    times = times.reshape(len(traces), -1)
    around = np.empty((2, *times.shape), np.int64)
    levels = np.empty((2, *times.shape), np.float32)
    start = 0
    for _, run in groupby(traces, id):
        trace, rows = traces[start], slice(start, start := start + len(list(run)))
        if trace is None or not len(trace.times):
            around[:, rows], levels[:, rows] = _NEVER, 0
            continue
        following = trace.times.searchsorted(times[rows])
        for side, index in enumerate((following - 1, following)):
            trace.times.take(index, mode="clip", out=around[side, rows])
            levels[side, rows] = trace.values.take(index, mode="clip")

    around -= times
    earlier, later = around.astype(np.float32)
    span = later - earlier
    step_ms = step_ms[:, None]
    bridged = (span > 0) & (span <= _LONGEST_BRIDGE_MS)
    weight = np.where(bridged, earlier / np.minimum(-span, -1), later < -earlier)
    seen = np.minimum(np.abs(earlier), np.abs(later)) <= ON_TIME * step_ms
    seen |= bridged & (span <= 1.5 * step_ms)
    # Blending two readings would smooth a sensor whose clock drifts against the steps.
    np.rint(weight, out=weight, where=seen)
    values = levels[0] + weight * (levels[1] - levels[0])
    return Samples(values.reshape(shape), seen.reshape(shape), (bridged & ~seen).reshape(shape))
