"""Checks each reading, and appends the ordinary ones. This runs once per reading: keep it lean."""

from datetime import UTC

from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.queries import HISTORY_MS
from vitalmend.stream.history.cadence import declared_cadence
from vitalmend.stream.history.log import LONGEST_SILENCE_MS
from vitalmend.stream.history.points import DECLARED, KIND
from vitalmend.stream.history.samples import CORRECTED, Sample
from vitalmend.stream.live import restart, sensor_checks
from vitalmend.stream.live.backfill import Backfill
from vitalmend.stream.live.gap_repair import Asking
from vitalmend.stream.live.placement import Placement
from vitalmend.stream.live.policy import fresh_ms
from vitalmend.stream.live.refusals import Refusals, interpreted
from vitalmend.stream.live.registry import Registry
from vitalmend.stream.live.rhythm import PROMPT_MS, Rhythm
from vitalmend.stream.live.state import Stream
from vitalmend.stream.live.traces import STATUS_OF_KIND
from vitalmend.stream.messages import SCHEMA_VERSION, TracePoint
from vitalmend.stream.readings import CONFLICT, Arrival, Fault, Reading, UnusableError, position_of
from vitalmend.stream.signals import AVERAGED, MEASURED
from vitalmend.stream.time import EPOCH, FOREVER, NEVER

_INDEX = position_of(1) - 1  # the bits of a position that count a message's readings
_STALE_MS = fresh_ms(15)


class Ingest:
    """The work of one batch."""

    def __init__(self, registry: Registry, placement: Placement) -> None:
        self._registry, self._streams = registry, registry.streams
        self._placement, self._follow_up = placement, placement.follow_up
        self._pager, self._traces = placement.follow_up.pager, placement.traces
        self._now, self._glucose_unit = placement.now, placement.config.unit
        self._horizon = FOREVER if self._now is None else self._now + placement.config.max_skew_ms
        self._backfills: dict[str, Backfill] = {}
        self.refusals = Refusals(registry, self._follow_up, self._now, self._horizon)

    def unplaced(self) -> list[tuple[str, Asking[None]]]:
        """The work of placing the late readings that are left at the batch's end, by subject."""
        return [
            (who, self._place_backfill(one)) for who, one in self._backfills.items() if one.samples
        ]

    def take(self, arrival: Arrival) -> Asking[None] | None:
        """Returns the work that is left to do, if there is any."""
        reading, now = arrival.reading, self._now
        if isinstance(reading, Fault):
            return self._take_fault(arrival, reading)
        try:
            stream = self._streams[reading.subject][reading.signal]
        except KeyError:
            try:
                stream = self._registry.open(reading.subject, reading.signal, now)
            except UnusableError as error:
                self.refusals.reject(arrival, error)
                return None
        if arrival.position <= stream.applied:
            return None

        local, policy = reading.time, stream.policy
        since_epoch = local - EPOCH
        microseconds = since_epoch.microseconds
        time = since_epoch.days * DAY_MS + since_epoch.seconds * 1000 + microseconds // 1000
        if self._backfills and (backfill := self._backfills.get(reading.subject)):
            joins = self._is_backfill(stream, arrival, time)
            if backfill.goes_before(arrival, stream, joins):
                return self._place_backfill(backfill, then=arrival)
            if not joins and not backfill.samples:
                del self._backfills[reading.subject]
        revision = stream.accept(arrival.position)

        signal, value, unit = policy.signal, reading.value, reading.unit
        if unit is None and signal.cgm:
            unit = self._glucose_unit
        if (
            (unit is None or unit == signal.unit)
            and isinstance(value, float)
            and signal.lowest_plain <= value <= signal.highest
        ):
            level, unit, kind = value, signal.unit, MEASURED
        else:
            try:
                value, unit, level, kind = interpreted(stream, reading, unit, time)
            except UnusableError as error:
                self.refusals.refuse(stream, arrival, time, error)
                return None

        if policy.zone is None and local.tzinfo is UTC:
            utc, utc_offset = local, 0
        else:
            offset = (local if policy.zone is None else local.astimezone(policy.zone)).utcoffset()
            utc_offset = int(offset.total_seconds()) // 60 if offset else 0
            utc = EPOCH + since_epoch
        declared = 0 if reading.cadence_s is None else declared_cadence(reading.cadence_s)
        previous, cadence = stream.newest, stream.cadence
        shortest, longest = stream.steady
        if (
            not shortest <= time - previous < longest
            or microseconds % 1000
            or (declared and declared != cadence)
            or reading.source != stream.source
            or reading.corrects
            or time > self._horizon
            or (
                (self._backfills or arrival.position & _INDEX)
                and self._is_backfill(stream, arrival, time)
            )
        ):
            other_unit = unit != signal.unit
            sample = Sample(
                time, microseconds % 1000, utc_offset, value, other_unit, level, kind, declared
            )
            return self._take_unusual(stream, arrival, reading, sample)

        self._traces.append(
            TracePoint(
                SCHEMA_VERSION,
                stream.subject,
                stream.signal,
                utc,
                utc_offset,
                value,
                unit,
                STATUS_OF_KIND[kind],
                revision,
            )
        )
        if now is not None:
            if not reading.recorded and (now - time > PROMPT_MS or stream.rhythm):
                self._hear(stream, time, now)
            stream.heard_at, stream.timed_by_arrival = now, reading.recorded
        history = stream.recent
        point = history.pack(time, level, kind, cadence, utc_offset)
        history.points.append(point | DECLARED if declared else point)
        stream.newest = stream.latest = time
        stream.unit = unit
        self._follow_up.after_append(stream, previous, level, kind)
        return None

    def _take_unusual(
        self, stream: Stream, arrival: Arrival, reading: Reading, sample: Sample
    ) -> Asking[None] | None:
        time, now = sample.time, None if reading.recorded else self._now
        self._follow_up.to_review.add(stream)
        if now is not None and time > self._horizon:
            ahead = UnusableError("future_time", "the reading's time is ahead of the clock")
            self.refusals.reject(arrival, ahead)
            if reading.value is not None:
                sensor_checks.report_misdated(stream, self._pager, now, str(ahead), sample)
            return None
        if now is not None and stream.latest > self._horizon:
            return self._drop_future(stream, arrival, reading, sample)
        if time < stream.latest - HISTORY_MS:
            # A mistyped year must not make every later reading too late.
            if len(stream.history.points) != 1 or not stream.history.trimmed or now is not None:
                late = UnusableError("too_late", "over seven days behind the newest reading")
                self.refusals.reject(arrival, late)
                if now is not None and reading.value is not None:
                    sensor_checks.check_clock(stream, self._pager, sample, now)
                return None
            self._traces += restart.step_back(stream, self._pager)

        if reading.corrects and stream.history.is_full_aside(time):
            self.refusals.reject(
                arrival, UnusableError("too_large", "too many corrections lie near it")
            )
            return None
        sample.corrects = reading.corrects
        joins = self._is_backfill(stream, arrival, time)
        if reading.value is None:
            sample.role = CORRECTED
        else:
            self._note_arrival(stream, reading, sample)
            if stream.history.points and time - stream.latest > LONGEST_SILENCE_MS:
                self._traces += restart.leap_ahead(stream, self._pager, time)
        if reading.source or not reading.corrects:
            sample.source = stream.history.register_source(reading.source, time)
        backfill = self._backfills.setdefault(stream.subject, Backfill()) if joins else Backfill()
        backfill.add(stream, sample, arrival)
        return None if joins else self._place_backfill(backfill)

    def _is_backfill(self, stream: Stream, arrival: Arrival, time: int) -> bool:
        """Whether a reading is late, follows a run of late ones, or is one of a stale message's."""
        if _is_late(stream, time):
            return True
        if self._now is None or arrival.reading.recorded or time - stream.latest >= HISTORY_MS:
            return False
        backfill = self._backfills.get(stream.subject)
        if backfill and backfill.is_long:
            return True
        return bool(arrival.position & _INDEX) and self._now - time > _STALE_MS

    def _note_arrival(self, stream: Stream, reading: Reading, sample: Sample) -> None:
        time, now = sample.time, self._now
        if now is not None and not reading.recorded:
            if now - time > PROMPT_MS or stream.rhythm:
                self._hear(stream, time, now)
            if time <= stream.latest and reading.source == stream.source and not reading.corrects:
                sensor_checks.check_clock(stream, self._pager, sample, now)
        if time > stream.latest:
            if now is None or reading.recorded:
                self._follow_up.before_recorded(stream, time)
            if now is not None:
                stream.heard_at, stream.timed_by_arrival = now, reading.recorded

    def _hear(self, stream: Stream, time: int, now: int) -> None:
        """Learn from a reading's lateness."""
        self._follow_up.to_review.add(stream)
        if stream.rhythm is None:
            was_punctual = stream.latest != NEVER and not stream.timed_by_arrival
            stream.rhythm = Rhythm([0, 0] if was_punctual else [])
            if time <= stream.latest and stream.heard_at is not None:
                # It may belong to a burst that began with its newest reading.
                stream.rhythm.began = stream.rhythm.last_arrival = stream.heard_at
                stream.rhythm.known_before = stream.known_before_gap()
                stream.rhythm.lateness_s = stream.rhythm.lateness_s or [0]
        stream.rhythm.hear(time, now, stream.latest, stream.cadence)
        if stream.rhythm.is_punctual:
            stream.rhythm = None

    def _drop_future(
        self, stream: Stream, arrival: Arrival, reading: Reading, sample: Sample
    ) -> Asking[None]:
        """A live reading shows that those played from a recording were stamped ahead of time."""
        if stream.history.time_at(0) > self._horizon:
            self._traces += restart.step_back(stream, self._pager)
        else:
            yield from self._placement.drop_after(stream, self._horizon)
        yield from self._take_unusual(stream, arrival, reading, sample) or ()

    def _place_backfill(self, backfill: Backfill, then: Arrival | None = None) -> Asking[None]:
        samples, arrivals = backfill.samples, backfill.arrivals
        backfill.samples, backfill.arrivals = {}, []
        for stream, own in samples.items():
            for conflict in (yield from self._placement.place(stream, own)):
                self.refusals.reject(arrivals[conflict.ticket], UnusableError(*CONFLICT))
        if then is not None:
            yield from self.take(then) or ()

    def _take_fault(self, arrival: Arrival, fault: Fault) -> Asking[None] | None:
        backfill = self._backfills.get(fault.subject)
        if backfill and backfill.goes_before(arrival, None, joins=True):
            return self._place_backfill(backfill, then=arrival)
        self.refusals.take_fault(arrival, fault)
        return None


def _is_late(stream: Stream, time: int) -> bool:
    """Whether a reading lies among those that the history holds, or in a fast feed's minute."""
    if time <= stream.latest:
        return True
    points = stream.recent.points
    in_minute = time // MINUTE_MS == stream.latest // MINUTE_MS
    return in_minute and bool(points) and points[-1] & KIND == AVERAGED
