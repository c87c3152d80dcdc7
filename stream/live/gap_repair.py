"""Makes the points between a stream's readings what they should be: fills, or a missing mark."""

from collections.abc import Callable, Generator, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from vitalmend.models.queries import MINUTE_MS, Fill, GapQuery, Trace
from vitalmend.stream.gaps.spacing import READINGS_TO_SETTLE, absent_points, fill_times
from vitalmend.stream.history.cadence import OPENING, STEADY, learn_cadences
from vitalmend.stream.history.log import DECLARED, KIND, cadence_of, cadences_of, utc_offset_of
from vitalmend.stream.live import traces
from vitalmend.stream.live.state import Stream
from vitalmend.stream.messages import TracePoint
from vitalmend.stream.signals import FILLED, MISSING, PROVISIONAL, in_unit, publishable_fill
from vitalmend.stream.time import moment

# Work that may stop to ask for fills. An answer is None where the model failed.
Answer = tuple[Fill, str] | None
Asking = Generator[list[GapQuery], list[Answer], None]


class _Gap(NamedTuple):
    left: int  # the times of the readings on each side
    right: int
    cadence: int
    absent: int
    final: bool


def relearn_cadence(stream: Stream, index: int, declared: int) -> list[int]:
    """Account for the new reading at `index`. Returns the times of readings whose cadence moved."""
    history = stream.history
    past_opening = history.trimmed or index - len(history.intervals) > 2 * OPENING
    if past_opening and index == len(history.points) - 1 and declared in (0, stream.cadence):
        elapsed = history.time_at(index) - stream.newest
        if not any(a <= elapsed < b for c, (a, b) in STEADY.items() if c != stream.cadence):
            return []
    real, points = history.readings()
    times, stored = history.times_of(points), cadences_of(points.astype(np.uint8))
    earlier = int(stored[0]) if history.trimmed else 0
    given = np.where(points & DECLARED, stored, 0)
    learnt = learn_cadences(times, given, stream.policy.signal.usual_cadence, earlier)
    moved = (learnt != stored).nonzero()[0]
    places = real.nonzero()[0][moved]
    for place, cadence in zip(places.tolist(), learnt[moved].tolist(), strict=True):
        history.set_cadence(place, cadence)
    return [history.time_at(place) for place in places.tolist()]


def settled_gaps(stream: Stream) -> list[int]:
    """The times of the readings that end provisional fills with enough readings after them."""
    history, settled = stream.history, []
    stream.provisional = False
    right: int | None = len(history.points) - 1
    for readings_after in range(1, READINGS_TO_SETTLE + 2):
        if not right:
            break
        if history.points[right - 1] & KIND == PROVISIONAL:
            if readings_after >= READINGS_TO_SETTLE:
                settled.append(history.time_at(right))
            else:
                stream.provisional = True
        right = history.reading_from(right - 1, -1)
    return settled


def mend(
    stream: Stream,
    ends: Iterable[int],
    max_gap_minutes: float,
    companions: Callable[[Stream], Mapping[str, Trace]],
    out: list[TracePoint],
) -> Asking:
    """Mend the intervals that end at the readings with these times."""
    gaps = [gap for end in ends if (gap := _gap_before(stream, end))]
    fillable = [
        gap
        for gap in gaps
        if stream.policy.signal.filled and 0 < gap.absent * gap.cadence <= max_gap_minutes
    ]
    answers: dict[_Gap, Answer] = {}
    if fillable:
        trace, others = stream.history.trace(), companions(stream)
        lefts = trace.times.searchsorted([gap.left for gap in fillable]).tolist()
        queries = [
            GapQuery(stream.signal, trace, left, gap.absent, gap.cadence, others)
            for gap, left in zip(fillable, lefts, strict=True)
        ]
        answers = dict(zip(fillable, (yield queries), strict=True))
    for gap in gaps:
        answer = answers.get(gap)
        missing = answer is None and (gap in answers or gap.absent * gap.cadence > max_gap_minutes)
        _rewrite(stream, gap, answer, missing, out)


def missing_mark(stream: Stream, left: int, right: int, cadence: int, offset: int) -> TracePoint:
    time = moment(left + cadence * MINUTE_MS)
    message = traces.point(stream, time, offset, "missing")
    message.until = moment(right)
    return message


def _gap_before(stream: Stream, end: int) -> _Gap | None:
    """None where there neither is nor should be anything between the two readings."""
    history = stream.history
    right = history.find(end)
    left = history.reading_from(right - 1, -1)
    if left is None:
        return None
    cadence = cadence_of(history.points[right])
    count = absent_points(end - history.time_at(left), cadence)
    if not count and left == right - 1:
        return None
    after: int | None = right
    for _ in range(READINGS_TO_SETTLE - 1):
        after = after and history.reading_from(after + 1, 1)
    return _Gap(history.time_at(left), end, cadence, count, after is not None)


def _rewrite(
    stream: Stream, gap: _Gap, answer: Answer, missing: bool, out: list[TracePoint]
) -> None:
    history = stream.history
    first, stop = history.find(gap.left + 1), history.find(gap.right)
    offsets = [utc_offset_of(history.points[index]) for index in (first - 1, stop)]
    stale = {
        history.time_at(index): traces.retracted(stream, index) for index in range(first, stop)
    }
    history.remove(gap.left + 1, gap.right)

    # A fast feed's newest samples are published, though not yet in the history.
    def is_free(time: int) -> bool:
        return not any(b.first <= time <= b.last for b in stream.bursts or ())

    if missing and is_free(time := gap.left + gap.cadence * MINUTE_MS):
        history.insert(history.pack(time, 0, MISSING, gap.cadence, offsets[0]))
        out.append(missing_mark(stream, gap.left, gap.right, gap.cadence, offsets[0]))
        stale.pop(time, None)
    elif answer is not None:
        fill, model = answer
        kind = FILLED if gap.final else PROVISIONAL
        stream.provisional |= not gap.final
        times = fill_times(gap.left, gap.right, gap.absent)
        rows = publishable_fill(stream.policy.signal, fill).T.tolist()
        for time, (level, lower, upper) in zip(times, rows, strict=True):
            if not is_free(time):
                continue
            offset = offsets[2 * time > gap.left + gap.right]
            history.insert(history.pack(time, level, kind, gap.cadence, offset))
            history.set_interval(time, level - lower, upper - level)
            unit = stream.unit
            message = traces.point(stream, moment(time), offset, "filled", in_unit(level, unit))
            message.lower, message.upper = in_unit(lower, unit), in_unit(upper, unit)
            message.gap_minutes = float(gap.absent * gap.cadence)
            message.final, message.model = gap.final, model
            out.append(message)
            stale.pop(time, None)
    out += stale.values()
