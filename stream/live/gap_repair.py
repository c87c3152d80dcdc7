"""Makes the points between a stream's readings what they should be: fills, or a missing mark."""

from collections.abc import Callable, Generator, Iterable, Mapping
from typing import NamedTuple, TypeVar

from vitalmend.models.queries import Fill, GapQuery, Trace
from vitalmend.stream.gaps.decision import is_fillable, is_too_long, mark_time
from vitalmend.stream.gaps.spacing import READINGS_TO_SETTLE, absent_points, fill_times
from vitalmend.stream.history.log import History
from vitalmend.stream.history.points import KIND, cadence_of, utc_offset_of
from vitalmend.stream.live.state import Stream
from vitalmend.stream.live.traces import TraceEdits
from vitalmend.stream.signals import FILLED, MISSING, PROVISIONAL, in_unit, publishable_fill
from vitalmend.stream.time import FOREVER, moment

Result = TypeVar("Result")

# Work that may stop to ask for fills. An answer is None where the model failed.
Answer = tuple[Fill, str] | None
Asking = Generator[list[GapQuery], list[Answer], Result]


class _Gap(NamedTuple):
    left: int  # the times of the readings on each side
    right: int
    cadence: int
    absent: int
    final: bool


def settled_gaps(stream: Stream) -> list[int]:
    """The times of the readings that end provisional fills with enough readings after them."""
    history, settled = stream.history, []
    if stream.provisional is None:
        return []
    first, stream.provisional = history.find(stream.provisional), None
    points = history.points
    for index in range(max(first, 1), len(points)):
        if points[index - 1] & KIND == PROVISIONAL and points[index] & KIND < FILLED:
            if _is_final(history, index):
                settled.append(history.time_at(index))
            else:
                stream.provisional = stream.provisional or history.time_at(index)
    return settled


def repair(
    stream: Stream,
    ends: Iterable[int],
    max_gap_minutes: float,
    companions: Callable[[Stream], Mapping[str, Trace]],
    edits: TraceEdits,
) -> Asking[int]:
    """Repair the intervals that end at these readings' times. Returns the first time changed."""
    signal = stream.policy.signal
    gaps = [gap for end in ends if (gap := _gap_before(stream.history, end))]
    fillable = [
        gap for gap in gaps if is_fillable(signal, gap.absent, gap.cadence, max_gap_minutes)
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
        edits.remove(gap.left + 1, gap.right)
        if answer := answers.get(gap):
            _fill(stream, gap, answer, edits)
        elif gap in answers or is_too_long(signal, gap.absent, gap.cadence, max_gap_minutes):
            history = stream.history
            offset = utc_offset_of(history.points[history.find(gap.left)])
            time = mark_time(gap.left, gap.cadence)
            history.insert(history.pack(time, 0, MISSING, gap.cadence, offset))
            edits.add_missing(gap.left, gap.right, gap.cadence, offset)
    return min((gap.left + 1 for gap in gaps), default=FOREVER)


def _gap_before(history: History, end: int) -> _Gap | None:
    """None where there neither is nor should be anything between the two readings."""
    right = history.find(end)
    left = history.reading_from(right - 1, -1)
    if left is None:
        return None
    cadence = cadence_of(history.points[right])
    count = absent_points(end - history.time_at(left), cadence)
    if not count and left == right - 1:
        return None
    return _Gap(history.time_at(left), end, cadence, count, _is_final(history, right))


def _is_final(history: History, right: int) -> bool:
    after: int | None = right
    for _ in range(READINGS_TO_SETTLE - 1):
        after = after and history.reading_from(after + 1, 1)
    return after is not None


def _fill(stream: Stream, gap: _Gap, answer: tuple[Fill, str], edits: TraceEdits) -> None:
    history, unit, (fill, model) = stream.history, stream.unit, answer
    left = history.find(gap.left)
    offsets = [utc_offset_of(history.points[index]) for index in (left, left + 1)]
    kind = FILLED if gap.final else PROVISIONAL
    if not gap.final:
        stream.provisional = min(stream.provisional or FOREVER, gap.right)
    times = fill_times(gap.left, gap.right, gap.absent)
    rows = publishable_fill(stream.policy.signal, fill).T.tolist()
    for time, (level, lower, upper) in zip(times, rows, strict=True):
        offset = offsets[2 * time > gap.left + gap.right]
        history.insert(history.pack(time, level, kind, gap.cadence, offset))
        history.set_interval(time, level - lower, upper - level)
        message = edits.add(moment(time), offset, "filled", in_unit(level, unit))
        message.lower, message.upper = in_unit(lower, unit), in_unit(upper, unit)
        message.gap_minutes = float(gap.absent * gap.cadence)
        message.final, message.model = gap.final, model
