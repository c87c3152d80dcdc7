"""Takes one checked reading into its stream, wherever in the history it belongs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from vitalmend.models.queries import HISTORY_MS, MINUTE_MS, Trace
from vitalmend.stream.config import Counters, EngineConfig
from vitalmend.stream.history.copies import Burst, Sample, are_copies
from vitalmend.stream.history.log import DECLARED, KIND, LONGEST_SILENCE_MS
from vitalmend.stream.live import alerts, traces
from vitalmend.stream.live.episode_tracker import News
from vitalmend.stream.live.gap_repair import (
    Asking,
    mend,
    missing_mark,
    relearn_cadence,
    settled_gaps,
)
from vitalmend.stream.live.hourly import Hourly
from vitalmend.stream.live.nearby import Crowd, crowd_around, has_mean, meets_reading
from vitalmend.stream.live.state import Stream
from vitalmend.stream.messages import Output
from vitalmend.stream.readings import CONFLICT, UnusableError
from vitalmend.stream.signals import AVERAGED, FILLED
from vitalmend.stream.time import FOREVER, NEVER, moment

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
        return -self.config.max_skew_ms <= self.now - time <= stream.policy.fresh_ms(stream.cadence)

    def take(self, stream: Stream, sample: Sample, recorded: bool) -> Asking:
        """Raises UnusableError, before any change, if the reading cannot be placed."""
        if sample.time < stream.newest - HISTORY_MS:
            if not self._clock_was_wrong(stream, recorded):
                raise UnusableError("too_late", "over seven days behind the newest reading")
            self._step_back(stream)
        crowd = crowd_around(stream, sample.time)
        if crowd is not None and self._is_repeat(stream, crowd, sample):
            return
        if sample.time > stream.newest:
            stream.heard_at = self.now or stream.heard_at
        if crowd is None:
            if stream.bursts and sample.time > stream.newest:
                yield from self._leave_bursts(stream, keep=0)
            if stream.history.points and (recorded or self.now is None):
                self._note_silence(stream, sample.time)
            yield from self._place(stream, sample)
        else:
            times = [one.time for one in (sample, *crowd.standing, *crowd.copies)]
            if crowd.burst is None and are_copies(len(times), max(times) - min(times)):
                yield from self._take_copy(stream, crowd, sample)
            else:
                yield from self._take_fast(stream, crowd, sample)
        stream.refresh()

    def _clock_was_wrong(self, stream: Stream, recorded: bool) -> bool:
        """A mistyped year must not make every later reading too late."""
        if self.now is not None and not recorded:
            return stream.newest > self.now + HISTORY_MS
        return len(stream.history.points) == 1 and stream.history.trimmed  # one leap, alone

    def _is_repeat(self, stream: Stream, crowd: Crowd, sample: Sample) -> bool:
        for known in (*crowd.standing, *crowd.copies):
            if known.time == sample.time:
                if abs(known.level - sample.level) * stream.history.scale > 1:
                    raise UnusableError(*CONFLICT)
                self.counters.duplicates += 1
                return True
        return False

    def _take_copy(self, stream: Stream, crowd: Crowd, sample: Sample) -> Asking:
        self.counters.duplicates += 1
        if crowd.standing and sample.time < crowd.standing[0].time:
            stream.history.hold(crowd.standing[0])
            yield from self._place(stream, sample, replaces=crowd.standing[0].time)
        else:
            stream.history.hold(sample)

    def _take_fast(self, stream: Stream, crowd: Crowd, sample: Sample) -> Asking:
        burst = crowd.burst or Burst.starting_at(sample.time)
        others = [other for other in stream.bursts or () if other is not burst]
        stream.bursts = [*others, burst]
        is_new = not burst.first <= sample.time <= burst.last  # else it may be a repeat
        if crowd.copies:
            stream.history.release(crowd.copies[0].time, crowd.copies[-1].time + 1)
        means = []
        for passing in sorted([*crowd.copies, sample], key=lambda one: one.time):
            self._publish(stream, passing)
            if is_new or passing is not sample:
                means += burst.average(passing)
        # Nothing else would end the last minute of a backfill.
        if meets_reading(stream, burst, sample.time):
            means += burst.flush()
        elif means and sample.time > stream.newest:
            means = [mean for other in others for mean in other.flush()] + means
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
        noticed = stream.newest + stream.policy.silence_ms(stream.cadence)
        if time > noticed and stream.policy.expects_data:
            self.out.alerts += alerts.raise_no_data(stream, noticed, live=self.now is None)
            stream.revision += 1

    def _place(self, stream: Stream, sample: Sample, replaces: int | None = None) -> Asking:
        history, time = stream.history, sample.time
        if sample.kind == AVERAGED and has_mean(history, time):
            return
        if history.points and time - stream.newest > LONGEST_SILENCE_MS:
            self._leap_ahead(stream, time)
        before = stream.newest
        is_newest = time > before
        if is_newest and sample.kind != AVERAGED:
            stream.unit = sample.unit
        self._publish(stream, sample)
        if replaces is not None:
            self._withdraw(stream, replaces)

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
        rules, episodes = stream.policy.rules, stream.episodes
        # A reading stamped ahead of the clock must not make the true ones look late.
        overtaken = self.now is not None and before > self.now and replaces is None
        fresh = self.is_fresh(stream, time)
        news = News(time, fresh) if is_newest or (overtaken and fresh) else None
        if since > before:
            changes = episodes.follow_newest(history, rules, history.find(since), news)
        else:
            until = FOREVER if news else max(ends)
            changes = episodes.follow_change(history, rules, since, until, news)
        self.out.alerts += alerts.episode_alerts(stream, changes)
        if not is_newest:
            self.hourly.correct(stream, since)
        else:
            self.out.alerts += alerts.clear_notices(stream)
            if stream.outbox:
                stream.outbox, stream.notes_changed = None, True
            if stream.due == NEVER:
                stream.schedule()
            elif time >= stream.due:
                self.hourly.strike(stream, fresh)
        stream.revision += 1

    def _withdraw(self, stream: Stream, replaced: int) -> None:
        """Retract a reading in favour of its earlier-stamped copy."""
        history = stream.history
        if (index := history.index_of(replaced)) is None:
            return
        self.out.traces.append(traces.retracted(stream, index))
        history.remove(replaced, replaced + 1)
        if replaced == stream.newest:
            for entry in stream.episodes.open:
                entry.held = entry.live
            stream.episodes.runs = None

    def _leap_ahead(self, stream: Stream, time: int) -> None:
        """Start again, from a reading too long after the history to join it."""
        mark = missing_mark(stream, stream.newest, time, stream.cadence, stream.utc_offset)
        self.out.traces.append(mark)
        stream.due = time
        self._drop_history(stream)

    def _step_back(self, stream: Stream) -> None:
        """Start again, because the history was stamped by a wrong clock."""
        history, episodes = stream.history, stream.episodes
        if episodes.checkpoint != NEVER and len(history.points) == 1:
            mark = moment(episodes.checkpoint + stream.cadence * MINUTE_MS)
            self.out.traces.append(traces.point(stream, mark, stream.utc_offset, "retracted"))
            stream.revision += 1
        stream.due = NEVER
        self._drop_history(stream)
        history.sealed = episodes.checkpoint = stream.burden_at = NEVER

    def _drop_history(self, stream: Stream) -> None:
        history, episodes = stream.history, stream.episodes
        changes = episodes.end_open(history, stream.policy.rules, "signal_lost")
        self.out.alerts += alerts.episode_alerts(stream, changes)
        for entry in episodes.take_closed(lambda *_: True):
            history.touch_chunk(entry.closed_at)
        history.drop_before(FOREVER)
        stream.newest, stream.bursts = NEVER, None
        stream.provisional, stream.notes_changed = False, True
