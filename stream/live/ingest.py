"""Checks each reading, and appends the ordinary ones. This runs once per reading: keep it lean."""

from datetime import UTC

import msgspec

from vitalmend.stream.history.cadence import declared_cadence
from vitalmend.stream.history.copies import Sample
from vitalmend.stream.history.log import DECLARED, QUIET
from vitalmend.stream.live import alerts
from vitalmend.stream.live.episode_tracker import News
from vitalmend.stream.live.gap_repair import Asking
from vitalmend.stream.live.placement import Intake
from vitalmend.stream.live.registry import Ward
from vitalmend.stream.live.state import Notice, Stream
from vitalmend.stream.live.traces import STATUS_OF_KIND
from vitalmend.stream.messages import SCHEMA_VERSION, Rejected, TracePoint
from vitalmend.stream.readings import Arrival, Fault, UnusableError
from vitalmend.stream.signals import MEASURED, interpret
from vitalmend.stream.time import EPOCH

_FAULTS = ("ambiguous_unit", "unknown_unit", "future_time")


class Admission:
    def __init__(self, ward: Ward, intake: Intake) -> None:
        self._ward = ward
        self._intake = intake
        self._traces = intake.out.traces
        self._glucose_unit = intake.config.unit
        self._latest = None if intake.now is None else intake.now + intake.config.max_skew_ms
        self._rejected: list[tuple[int, Rejected]] = []

    def rejected(self) -> list[Rejected]:
        return [rejected for _, rejected in sorted(self._rejected, key=lambda pair: pair[0])]

    def admit(self, arrival: Arrival) -> Asking | None:
        """Returns the work that is left to do, unless the reading only needed appending."""
        reading, position = arrival.reading, arrival.position
        if isinstance(reading, Fault) or reading.value is None:
            return None
        try:
            stream = self._ward.streams[reading.subject][reading.signal]
        except KeyError:
            try:
                stream = self._ward.open(reading.subject, reading.signal, self._intake.now)
            except UnusableError as error:
                self._reject(arrival, error)
                return None
        if position <= stream.applied:
            return None
        stream.applied = position
        stream.revision = position if position > stream.revision else stream.revision + 1
        if not stream.changed:
            self._ward.mark_changed(stream)

        local, policy = reading.time, stream.policy
        since_epoch = local - EPOCH
        microseconds = since_epoch.microseconds
        time = since_epoch.days * 86_400_000 + since_epoch.seconds * 1000 + microseconds // 1000
        if self._latest is not None and time > self._latest and not reading.recorded:
            ahead = UnusableError("future_time", "the reading's time is ahead of the clock")
            self._refuse(stream, arrival, self._intake.now or time, ahead)
            return None

        signal, value, unit = policy.signal, reading.value, reading.unit
        if unit is None and signal.name == "glucose":
            unit = self._glucose_unit
        if (
            (unit is None or unit == signal.unit)
            and not isinstance(value, str)
            and signal.lowest_plain <= value <= signal.highest
        ):
            level, unit, kind = value, signal.unit, MEASURED
        else:
            try:
                value, unit, level, kind = interpret(signal, value, unit, reading.limit)
            except UnusableError as error:
                self._refuse(stream, arrival, time, error)
                return None

        if policy.zone is None and local.tzinfo is UTC:
            utc, utc_offset = local, 0
        else:
            offset = (local if policy.zone is None else local.astimezone(policy.zone)).utcoffset()
            utc, utc_offset = (
                EPOCH + since_epoch,
                int(offset.total_seconds()) // 60 if offset else 0,
            )
        declared = 0 if reading.cadence_s is None else declared_cadence(reading.cadence_s)
        cadence = stream.cadence
        shortest, longest = stream.steady
        if (
            not shortest <= time - stream.newest < longest
            or microseconds % 1000
            or (declared and declared != cadence)
        ):
            sample = Sample(
                time, microseconds % 1000, utc_offset, value, unit, level, kind, declared
            )
            return self._take(stream, arrival, sample, reading.recorded)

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
                stream.revision,
            )
        )
        history, episodes, rules, intake = (
            stream.history,
            stream.episodes,
            policy.rules,
            self._intake,
        )
        point = history.pack(time, level, kind, cadence, utc_offset)
        stream.newest, stream.unit = time, unit
        stream.heard_at = intake.now or stream.heard_at
        if declared:
            point |= DECLARED
        calm = not kind and rules.calm_from <= level <= rules.calm_to
        if calm and not episodes.runs and episodes.runs is not None and not episodes.open:
            history.points.append(point | QUIET)
        else:
            history.points.append(point)
            news = News(time, intake.is_fresh(stream, time))
            if changes := episodes.follow_newest(history, rules, len(history.points) - 1, news):
                intake.out.alerts += alerts.episode_alerts(stream, changes)
        if time >= stream.due:
            intake.hourly.strike(stream, intake.is_fresh(stream, time))
        return None

    def _take(self, stream: Stream, arrival: Arrival, sample: Sample, recorded: bool) -> Asking:
        try:
            yield from self._intake.take(stream, sample, recorded)
        except UnusableError as error:
            self._reject(arrival, error)

    def _refuse(self, stream: Stream, arrival: Arrival, time: int, error: UnusableError) -> None:
        """Reject a value, and raise the notice that it calls for."""
        self._reject(arrival, error)
        if stream.policy.signal.context_only:
            return
        if error.reason in _FAULTS or stream.signal == "glucose":
            kind, notice = "data_fault", Notice(time, "warning", time, detail=str(error))
        elif error.reason == "no_signal" and _was_working(stream, time):
            kind, notice = (
                "signal_suspect",
                Notice(time, "warning", time, alerts.last_value(stream)),
            )
        else:
            return
        live = self._intake.is_fresh(stream, time)
        self._intake.out.alerts += alerts.raise_notice(stream, kind, notice, time, live)

    def _reject(self, arrival: Arrival, error: UnusableError) -> None:
        rejected = Rejected(
            reason=error.reason,
            detail=str(error),
            origin=arrival.origin,
            offset=arrival.offset,
            subject=arrival.reading.subject,
            payload=msgspec.json.encode(arrival.reading).decode(),
        )
        self._rejected.append((arrival.position, rejected))


def _was_working(stream: Stream, time: int) -> bool:
    policy = stream.policy
    already_suspect = "signal_suspect" in (stream.notices or ())
    recent = already_suspect or time - stream.newest <= policy.fresh_ms(stream.cadence)
    return policy.expects_data and time > stream.newest and recent
