"""Puts checked readings into their history, wherever they belong, and repairs what that changes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from vitalmend.models.durations import MINUTE_MS
from vitalmend.models.queries import Trace
from vitalmend.stream.config import Counters, EngineConfig
from vitalmend.stream.history.arrangement import Arrangement, arrange
from vitalmend.stream.history.cadence import EVIDENCE_MS, learn_cadences, may_change
from vitalmend.stream.history.copies import CLUSTER_REACH_MS
from vitalmend.stream.history.points import DECLARED, cadences_of
from vitalmend.stream.history.samples import ON_TRACE, STANDBY, Sample
from vitalmend.stream.history.sources import LEAD_REACH_MS
from vitalmend.stream.live.follow_up import FollowUp, Revised
from vitalmend.stream.live.gap_repair import Asking, repair, settled_gaps
from vitalmend.stream.live.paging import OLDEST_PAGED_MS
from vitalmend.stream.live.state import Stream
from vitalmend.stream.live.traces import TraceEdits
from vitalmend.stream.messages import TracePoint
from vitalmend.stream.signals import AVERAGED
from vitalmend.stream.time import FOREVER, NEVER

_LAG_STEP_MS = 5 * MINUTE_MS
_MOST_STEPS_BACK = 6


@dataclass(slots=True)
class _Moves:
    """What new readings do to the trace's own."""

    added: list[Sample] = field(default_factory=list)
    removed: list[int] = field(default_factory=list)  # times
    aside: list[int] = field(default_factory=list)  # the times at which that changed
    conflicts: list[Sample] = field(default_factory=list)
    corrected: bool = False
    beside_another: int | None = None  # the newest that may be a second sensor's


@dataclass(slots=True)
class Placement:
    """The work of one batch."""

    config: EngineConfig
    counters: Counters
    companions: Callable[[Stream], Mapping[str, Trace]]
    follow_up: FollowUp
    traces: list[TracePoint]
    now: int | None

    def place(self, stream: Stream, new: list[Sample]) -> Asking[list[Sample]]:
        """Take one reading or a whole backfill. Returns those that met another value."""
        edits = TraceEdits(stream)
        newest, history = max(one.time for one in new), stream.history
        is_beside = newest - stream.latest <= stream.cadence * MINUTE_MS // 2
        if len(new) == 1 and _stands_alone(stream, new[0]):
            moves = _Moves(added=new)
            edits.add_reading(new[0])
        else:
            moves = self._rearrange(stream, new, edits)
        is_fast = any(one.kind == AVERAGED for one in moves.added)
        if history.has_several_sources or (is_beside and not is_fast):
            moves.beside_another = newest
        moves.corrected = any(one.corrects for one in new)
        yield from self._apply(stream, moves, edits)
        return moves.conflicts

    def drop_after(self, stream: Stream, time: int) -> Asking[None]:
        """Forget the readings after `time`. They stay published, but what lay between goes."""
        history, edits = stream.history, TraceEdits(stream)
        for index in range(len(history.points) - 1, history.find(time + 1) - 1, -1):
            if history.reading_from(index, -1) != index:
                edits.remove(history.time_at(index), history.time_at(index) + 1)
        history.drop_after(time)
        stream.episodes.checkpoint = min(stream.episodes.checkpoint, time)
        stream.forecast_at = NEVER
        stream.mark_notes_changed()
        yield from self._apply(stream, _Moves(removed=[time + 1], corrected=True), edits)

    def _rearrange(self, stream: Stream, new: list[Sample], edits: TraceEdits) -> _Moves:
        history, (start, stop) = stream.history, _window(stream, new)
        known = stream.samples(start, stop)
        was_on = {one.time: one for one in known if one.role == ON_TRACE}
        earlier = _readings_before(stream, start) if history.has_several_sources else []
        result = arrange(stream.policy.signal, known, new, earlier)
        self.counters.duplicates += result.duplicates
        is_on = {one.time: one for one in result.samples if one.role == ON_TRACE}

        moves = _Moves(conflicts=result.conflicts)
        averaged = {id(one) for one, _ in result.averaged}
        for time, one in was_on.items():
            if is_on.get(time) is not one:
                moves.removed.append(time)
                if one.kind != AVERAGED and id(one) not in averaged:
                    edits.retract(time, one.utc_offset, one.microseconds)
        moves.added = [one for time, one in is_on.items() if was_on.get(time) is not one]
        for one in moves.added:
            if one.kind != AVERAGED:
                edits.add_reading(one)
        _edit_fast_feed(result, was_on, edits)

        aside = [one for one in result.samples if one.role != ON_TRACE or one.kind == AVERAGED]
        if aside or history.aside:
            moves.aside = history.set_aside(start, stop, aside)
        if history.sources and (history.has_several_sources or not history.sources.leaders):
            history.sources.lead(start, list(is_on.values()))
            if self.now is not None and not stream.timed_by_arrival:
                _learn_lags(stream, result.samples)
        elif (
            history.sources and moves.added and moves.added[0].time < history.sources.leaders[0][0]
        ):
            history.sources.lead(NEVER, moves.added[:1])
        return moves

    def _apply(self, stream: Stream, moves: _Moves, edits: TraceEdits) -> Asking[None]:
        history, latest_before = stream.history, stream.latest
        changed, burden_since = list(moves.aside), None
        if moves.added or moves.removed:
            burden_since, ends = _revise_trace(stream, moves, edits)
            ends.update(settled_gaps(stream))
            max_gap = self.config.max_gap_minutes
            repaired = yield from repair(stream, sorted(ends), max_gap, self.companions, edits)
            changed += [*moves.removed, *ends, *([repaired] if repaired != FOREVER else [])]
            if moves.removed:  # fills before them may have gone too
                changed.append(min(burden_since, *moves.removed))
        self.traces += edits.messages()
        if not changed:
            return
        stream.refresh()
        until = FOREVER if history.has_several_sources and moves.aside else max(changed)
        revised = Revised(
            min(changed), until, burden_since, latest_before, moves.corrected, moves.beside_another
        )
        self.follow_up.after_revision(stream, revised)
        stream.next_revision()


def _revise_trace(stream: Stream, moves: _Moves, edits: TraceEdits) -> tuple[int, set[int]]:
    """Move the readings, and learn the cadence again.

    Returns the time from which burden has changed, and the ends of the intervals that have.
    """
    history, newest_before = stream.history, stream.newest
    _move_readings(stream, moves, edits)
    times = [*moves.removed, *(one.time for one in moves.added)]
    at_end = len(moves.added) == 1 and moves.removed in ([], [newest_before])
    at_end = at_end and history.time_at(-1) == times[-1] and not moves.corrected
    moved = []
    if history.points and not (at_end and _keeps_cadence(stream, moves.added[0])):
        moved = _relearn_cadence(stream, min(times))
    if at_end and not moved:
        return newest_before + 1, {times[-1]}

    ends = {time for time in times if history.is_reading(time)}.union(moved)
    for time in times:
        if (index := history.reading_from(history.find(time + 1), 1)) is not None:
            ends.add(history.time_at(index))
    first = min(times + moved)
    left = history.reading_from(history.find(first) - 1, -1)
    return (first if left is None else history.time_at(left) + 1), ends


def _stands_alone(stream: Stream, sample: Sample) -> bool:
    """Whether a reading comes after all the rest, from the leader, and near none of them."""
    history = stream.history
    if sample.corrects or not history.points or sample.source != history.source_at(stream.newest):
        return False
    reach = LEAD_REACH_MS if history.has_several_sources else CLUSTER_REACH_MS
    if history.aside and history.aside.newest > stream.newest - reach:
        return False
    return sample.time - stream.newest > stream.policy.signal.close_ms


def _window(stream: Stream, new: list[Sample]) -> tuple[int, int]:
    """The stretch in which these readings can change anything."""
    history, times = stream.history, [one.time for one in new]
    start = min(times) - CLUSTER_REACH_MS
    if not history.has_several_sources:
        return start, max(times) + CLUSTER_REACH_MS
    anchor = history.reading_from(history.find(start) - 1, -1)
    if anchor is None:
        return NEVER, FOREVER
    start = history.time_at(anchor) - LEAD_REACH_MS
    # The reading before the window says who leads, so it must not be a borrowed one.
    for _ in range(_MOST_STEPS_BACK):
        earlier = _readings_before(stream, start)
        if len({one.source for one in earlier}) < 2:
            break
        start = earlier[-1].time
    return start, FOREVER


def _readings_before(stream: Stream, time: int) -> list[Sample]:
    history = stream.history
    last = history.reading_from(history.find(time) - 1, -1)
    previous = None if last is None else history.reading_from(last - 1, -1)
    indices = [index for index in (previous, last) if index is not None]
    return [history.sample_at(index, stream.unit, False) for index in indices]


def _edit_fast_feed(result: Arrangement, was_on: dict[int, Sample], edits: TraceEdits) -> None:
    """Each reading of a fast feed is published, though the history keeps only its minute."""
    for one, minute in result.averaged:
        if minute.role == ON_TRACE and was_on.get(one.time) is not one:
            edits.add_reading(one)
    for one in result.withdrawn:
        if any(m.kind == AVERAGED and m.first <= one.time <= m.last for m in was_on.values()):
            edits.retract(one.time, one.utc_offset, one.microseconds)


def _learn_lags(stream: Stream, samples: list[Sample]) -> None:
    """A source whose feed runs behind the others must not be taken for one that fell silent."""
    sources = stream.history.sources
    readings = [one for one in samples if one.role in (ON_TRACE, STANDBY)]
    for one in {one.source: one for one in readings}.values():
        if sources and (one.ticket >= 0 or one.kind == AVERAGED):
            lag = readings[-1].time - one.time
            is_usual = lag < _LAG_STEP_MS or lag >= OLDEST_PAGED_MS
            sources.set_lag(one.source, 0 if is_usual else lag - lag % _LAG_STEP_MS + _LAG_STEP_MS)


def _move_readings(stream: Stream, moves: _Moves, edits: TraceEdits) -> None:
    history, signal = stream.history, stream.policy.signal
    for time in moves.removed:
        history.remove(time, time + 1)
    for one in moves.added:
        if one.time < stream.newest and history.index_of(one.time) is not None:
            edits.remove(one.time, one.time + 1)
        cadence = one.declared_cadence or stream.cadence
        point = history.pack(one.time, one.level, one.kind, cadence, one.utc_offset)
        history.insert(point | (DECLARED if one.declared_cadence else 0), one.microseconds)
    if moves.added and moves.added[-1].time == history.time_at(-1):
        stream.unit = (moves.added[-1].in_other_unit and signal.other_unit) or signal.unit
    if moves.removed and history.points:  # a fill needs a reading on each side
        first, last = history.reading_from(0, 1), history.reading_from(len(history.points) - 1, -1)
        start, stop = (FOREVER if i is None else history.time_at(i) for i in (first, last))
        edits.remove(stop + 1, FOREVER + 1)
        edits.remove(NEVER, start)


def _keeps_cadence(stream: Stream, newest: Sample) -> bool:
    """Whether a reading at the end of the trace is sure to leave every cadence as it is."""
    if stream.is_opening or newest.declared_cadence not in (0, stream.cadence):
        return False
    return not may_change(stream.history.newest_intervals(), stream.cadence)


def _relearn_cadence(stream: Stream, since: int) -> list[int]:
    """Returns the times of the readings whose cadence moved."""
    history = stream.history
    real, points = history.readings()
    times, stored = history.times_of(points), cadences_of(points.astype(np.uint8))
    earlier = int(stored[0]) if history.trimmed and len(stored) else 0
    declared = np.where(points & DECLARED, stored, 0)
    learnt = learn_cadences(times, declared, stream.policy.signal.usual_cadence, earlier)
    differs = learnt != stored
    if history.trimmed:  # the evidence for its oldest cadences may be gone
        differs &= times > since - EVIDENCE_MS
    moved = differs.nonzero()[0]
    for place, cadence in zip(
        real.nonzero()[0][moved].tolist(), learnt[moved].tolist(), strict=True
    ):
        history.set_cadence(place, cadence)
    moved_times: list[int] = times[moved].tolist()
    return moved_times
