"""Reads many traces at chosen times, at a cost that does not grow with their length."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from vitalmend.models.cair.layout import Flags, Floats, Ints
from vitalmend.models.durations import HOUR_MS
from vitalmend.models.queries import Trace

_LONGEST_BRIDGE_MS = 13 * HOUR_MS
_NEVER = 2**60
_MANY_TIMES = 4096
ON_TIME = 0.3  # a reading this close to a time, in steps, stands for it


class Samples(NamedTuple):
    values: Floats  # linear across a gap; elsewhere, and in long breaks, the nearest reading
    seen: Flags  # the trace was running at that time
    in_gap: Flags  # it was not, but has readings on both sides


def sample(traces: Sequence[Trace | None], times: Ints, step_ms: Floats) -> Samples:
    """Row `i` of `times` is read from `traces[i]`, whose readings are `step_ms[i]` apart."""
    shape = times.shape
    times = times.reshape(len(traces), -1)
    since, until, before, after = np.empty((4, *times.shape), np.float32)
    start = 0
    for _, run in groupby(traces, id):
        trace, rows = traces[start], slice(start, start := start + len(list(run)))
        if trace is None or not len(trace.times):
            since[rows], until[rows], before[rows], after[rows] = _NEVER, -_NEVER, 0, 0
            continue
        index = _following(trace.times, times[rows])
        until[rows] = trace.times.take(index, mode="clip") - times[rows]
        after[rows] = trace.values.take(index, mode="clip")
        index -= 1
        since[rows] = times[rows] - trace.times.take(index, mode="clip")
        before[rows] = trace.values.take(index, mode="clip")

    # Beyond a trace's end both readings are its last, so the span is 0.
    span, step_ms = since + until, step_ms[:, None]
    bridged = (span > 0) & (span <= _LONGEST_BRIDGE_MS)
    is_later_nearer = until < since
    seen = np.abs(np.minimum(since, until)) <= ON_TIME * step_ms
    seen |= bridged & (span <= 1.5 * step_ms)
    # Blending two readings would smooth a sensor whose clock drifts against the steps.
    in_gap = bridged & ~seen
    weight = np.divide(since, span, out=is_later_nearer.astype(np.float32), where=in_gap)
    values = before + weight * (after - before)
    return Samples(values.reshape(shape), seen.reshape(shape), in_gap.reshape(shape))


def _following(known: Ints, times: Ints) -> Ints:
    """As `known.searchsorted(times)`. For many neighbouring times, `interp` is far quicker."""
    if times.size < len(known) or times.size < _MANY_TIMES:
        return known.searchsorted(times)
    places = np.interp(times, known, np.arange(len(known)), right=len(known))
    return np.ceil(places, out=places).astype(np.int64)
