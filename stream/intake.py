"""Takes one checked reading into its stream, wherever in the history it belongs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from models.queries import MINUTE_MS, Trace
from stream import alerts, traces
from stream.clock import FOREVER, NEVER
from stream.config import Counters, EngineConfig
from stream.crowding import CLOSE_MS, Burst, Sample, are_copies
from stream.history import DECLARED, KIND, LONGEST_SILENCE_MS, History, utc_offset_of
from stream.hourly import Hourly
from stream.mending import Asking, mend, missing_mark, relearn_cadence, settled_gaps
from stream.messages import Output
from stream.readings import UnusableError
from stream.signals import AVERAGED, FILLED, in_unit
from stream.state import Stream

_MOST_BURSTS = 3  # a live feed and a backfill can each be in one


@dataclass(slots=True)
class Intake:
    """The work of one batch."""

    config: EngineConfig
    counters: Counters
    companions: Callable[[Stream], Mapping[str, Trace]]
    hourly: Hourly
    out: Output
    now: int | None

    def is_fresh(self, stream: Stream, time: int) -> bool:
        if self.now is None:
            return time >= stream.newest
        return -self.config.max_skew_ms <= self.now - time <= stream.care.fresh_ms(stream.cadence)

    def take(self, stream: Stream, sample: Sample, recorded: bool) -> Asking:
        """Raises UnusableError, before any change, if the reading contradicts a known one."""
        burst = next((burst for burst in stream.bursts or () if burst.reaches(sample.time)), None)
        burst = burst or _burst_around(stream, sample.time)
        if burst is not None and self._is_repeat(stream, burst, sample):
            return
        if sample.time > stream.newest:
            stream.heard_at = self.now or stream.heard_at
        if burst is not None:
            yield from self._take_crowded(stream, burst, sample)
        else:
            if stream.bursts and sample.time > stream.newest:
                yield from self._leave_bursts(stream, keep=0)
            if stream.history.points and (recorded or self.now is None):
                self._note_silence(stream, sample.time)
            yield from self._place(stream, sample)
        stream.refresh()

    def _is_repeat(self, stream: Stream, burst: Burst, sample: Sample) -> bool:
        for copy in burst.copies:
            if copy.time == sample.time:
                if abs(copy.level - sample.level) * stream.history.scale > 1:
                    raise UnusableError("conflict", "another value already stands at this time")
                self.counters.duplicates += 1
                return True
        return False

    def _take_crowded(self, stream: Stream, burst: Burst, sample: Sample) -> Asking:
        stream.bursts = [*(other for other in stream.bursts or () if other is not burst), burst]
        extends = not burst.first <= sample.time <= burst.last
        burst.first, burst.last = min(burst.first, sample.time), max(burst.last, sample.time)
        samples = [sample]
        if burst.copies:
            standing = burst.copies[0]
            burst.copies = sorted([*burst.copies, sample], key=lambda copy: copy.time)
            if sample.time < standing.time:
                yield from self._place(stream, sample, replaces=standing.time)
            if are_copies(len(burst.copies), burst.last - burst.first):
                self.counters.duplicates += 1
                samples = []
            else:
                samples, burst.copies, extends = burst.copies[1:], [], True
                stream.revision += 1
        means = []
        for passing in samples:
            self._publish(stream, passing)
            if extends:  # a sample inside the span may be a repeat, which must not count twice
                means += burst.average(passing)
        # Nothing else would end the last minute of a backfill.
        for other in stream.bursts[:-1]:
            if other.reaches(sample.time) or (means and sample.time > stream.newest):
                means += other.flush()
        for mean in means:
            yield from self._place(stream, mean)
        yield from self._leave_bursts(stream, keep=_MOST_BURSTS)

    def _leave_bursts(self, stream: Stream, keep: int) -> Asking:
        while stream.bursts and len(stream.bursts) > keep:
            for mean in stream.bursts.pop(0).flush():
                yield from self._place(stream, mean)
        stream.bursts = stream.bursts or None

    def _publish(self, stream: Stream, sample: Sample) -> None:
        """Publish a sample, and make room for it: it supersedes a fill at its very time."""
        history = stream.history
        index = history.index_of(sample.time)
        if index is not None and history.points[index] & KIND >= FILLED:
            if sample.microseconds or sample.kind == AVERAGED:
                self.out.traces.append(traces.retracted(stream, index))
            history.remove(sample.time, sample.time + 1)
        if sample.kind != AVERAGED:
            self.out.traces.append(traces.measured(stream, sample))

    def _note_silence(self, stream: Stream, time: int) -> None:
        """A recording has no timer, so its own gaps raise `no_data`."""
        noticed = stream.newest + stream.care.silence_ms(stream.cadence)
        if time > noticed and stream.care.expects_data:
            self.out.alerts += alerts.raise_no_data(stream, noticed, live=self.now is None)
            stream.revision += 1

    def _place(self, stream: Stream, sample: Sample, replaces: int | None = None) -> Asking:
        history, time, before = stream.history, sample.time, stream.newest
        if sample.kind == AVERAGED and _has_mean(history, time):
            return
        if history.points and time - before > LONGEST_SILENCE_MS:
            self._start_again(stream, time)
        is_newest = time > before
        if is_newest and sample.kind != AVERAGED:
            stream.unit = sample.unit
        self._publish(stream, sample)
        if replaces is not None:
            self._withdraw(stream, time, replaces)

        cadence = sample.declared_cadence or stream.cadence
        point = history.pack(time, sample.level, sample.kind, cadence, sample.utc_offset)
        point |= DECLARED if sample.declared_cadence else 0
        index = history.insert(point, sample.microseconds)
        ends = {time, *relearn_cadence(stream, index, sample.declared_cadence)}
        if (following := history.reading_from(index + 1, 1)) is not None:
            ends.add(history.time_at(following))
        if stream.provisional:
            ends.update(settled_gaps(stream))
        left = history.reading_from(history.find(min(ends)) - 1, -1)
        since = min(ends) if left is None else history.time_at(left) + 1
        yield from mend(
            stream, sorted(ends), self.config.max_gap_minutes, self.companions, self.out.traces
        )

        stream.refresh()
        rules, episodes = stream.care.rules, stream.episodes
        fresh = self.is_fresh(stream, time) if is_newest else None
        if since > before:
            changes = episodes.follow_newest(history, rules, history.find(since), fresh)
        else:
            until = FOREVER if is_newest else max(ends)
            changes = episodes.follow_change(history, rules, since, until, fresh)
        self.out.alerts += alerts.episode_alerts(stream, changes)
        if fresh is None:
            self.hourly.correct(stream, since)
        else:
            self.out.alerts += alerts.clear_notices(stream)
            if stream.outbox:
                stream.outbox, stream.notes_changed = None, True
            if before == NEVER:
                stream.schedule()
            elif time >= stream.due:
                self.hourly.strike(stream, fresh)
        stream.revision += 1

    def _withdraw(self, stream: Stream, time: int, replaced: int) -> None:
        """Retract a reading in favour of its earlier-stamped copy at `time`."""
        history = stream.history
        if (index := history.index_of(replaced)) is None:
            return
        self.out.traces.append(traces.retracted(stream, index))
        history.remove(replaced, replaced + 1)
        if replaced == stream.newest:
            for entry in stream.episodes.open:
                entry.held = entry.live
            stream.episodes.runs = None

    def _start_again(self, stream: Stream, time: int) -> None:
        mark = missing_mark(stream, stream.newest, time, stream.cadence, stream.utc_offset)
        self.out.traces.append(mark)
        history, episodes = stream.history, stream.episodes
        changes = episodes.end_open(history, stream.care.rules, "signal_lost")
        self.out.alerts += alerts.episode_alerts(stream, changes)
        for entry in episodes.take_closed(lambda *_: True):
            history.touch_chunk(entry.closed_at)
        history.remove(NEVER, FOREVER)
        stream.provisional, stream.notes_changed = False, True
        history.trimmed = False


def _burst_around(stream: Stream, time: int) -> Burst | None:
    """The burst that a reading forms with one that the history already holds."""
    history = stream.history
    if time - CLOSE_MS > stream.newest:
        return None
    near = range(history.find(time - CLOSE_MS), history.find(time + CLOSE_MS + 1))
    readings = [index for index in near if history.points[index] & KIND < FILLED]
    if not readings:
        return None
    index = min(readings, key=lambda index: abs(history.time_at(index) - time))
    point, known, level = history.points[index], history.time_at(index), history.level_at(index)
    if any(point & KIND == AVERAGED for point in history.points[index : index + 2]):
        return Burst(known, known, [])
    standing = Sample(
        known,
        history.microseconds_at(known),
        utc_offset_of(point),
        in_unit(level, stream.unit),
        stream.unit,
        level,
        point & KIND,
        0,
    )
    return Burst(known, known, [standing])


def _has_mean(history: History, time: int) -> bool:
    """Whether a mean already covers these samples, or a reading stands at this very time."""
    for index in range(history.find(time - CLOSE_MS), history.find(time + CLOSE_MS + 1)):
        kind, known = history.points[index] & KIND, history.time_at(index)
        if kind == AVERAGED and known // MINUTE_MS == time // MINUTE_MS:
            return True
        if kind < FILLED and known == time:
            return True
    return False
