"""Input that the engine cannot use: its rejection, and the alert that it calls for."""

import msgspec

from vitalmend.stream.clinical.unitless import judge_unitless
from vitalmend.stream.live import sensor_checks
from vitalmend.stream.live.follow_up import FollowUp
from vitalmend.stream.live.registry import Registry
from vitalmend.stream.live.state import Stream
from vitalmend.stream.messages import Rejected
from vitalmend.stream.readings import Arrival, Fault, Reading, UnusableError
from vitalmend.stream.signals import GLUCOSE, MEASURED, SIGNALS, interpret
from vitalmend.stream.time import NEVER, milliseconds

_FAULTS = ("ambiguous_unit", "unknown_unit")  # of any signal; every refusal of glucose is one


class Refusals:
    """Those of one batch. No live reading may be later than `horizon`."""

    def __init__(
        self, registry: Registry, follow_up: FollowUp, now: int | None, horizon: int
    ) -> None:
        self._registry, self._follow_up = registry, follow_up
        self._now, self._horizon = now, horizon
        self._rejected: list[tuple[int, Rejected]] = []

    def in_order(self) -> list[Rejected]:
        return [rejected for _, rejected in sorted(self._rejected, key=lambda pair: pair[0])]

    def take_fault(self, arrival: Arrival, fault: Fault) -> None:
        """One cause raises one alert, so a fault of no known signal goes to the subject's first."""
        own = self._registry.streams.get(fault.subject, {})
        name = fault.signal or next((name for name in SIGNALS if name in own), GLUCOSE.name)
        if fault.time is None and self._now is None and name not in own:
            return  # nothing says when it was
        try:
            stream = own.get(name) or self._registry.open(fault.subject, name, self._now)
        except UnusableError:
            return  # its host has already published a rejection
        time = milliseconds(fault.time) if fault.time else self._now or stream.latest
        if arrival.position > stream.applied and time != NEVER:
            stream.accept(arrival.position)
            self._follow_up.to_review.add(stream)
            time = time if fault.recorded else min(time, self._horizon)
            sensor_checks.report_fault(stream, self._follow_up.pager, time, fault.detail)

    def refuse(self, stream: Stream, arrival: Arrival, time: int, error: UnusableError) -> None:
        """Reject a value, and raise the notice that it calls for."""
        self.reject(arrival, error)
        self._follow_up.to_review.add(stream)
        time = time if arrival.reading.recorded or time <= self._horizon else self._now or time
        if error.reason in _FAULTS or stream.policy.signal.cgm:
            value = error.value if isinstance(error, _AlarmingError) else None
            sensor_checks.report_fault(stream, self._follow_up.pager, time, str(error), value)
        elif error.reason == "no_signal":
            sensor_checks.report_no_signal(stream, self._follow_up.pager, time)

    def reject(self, arrival: Arrival, error: UnusableError) -> None:
        rejected = Rejected(
            reason=error.reason,
            detail=str(error),
            origin=arrival.origin,
            offset=arrival.offset,
            subject=arrival.reading.subject,
            payload=msgspec.json.encode(arrival.reading).decode(),
        )
        self._rejected.append((arrival.position, rejected))


class _AlarmingError(UnusableError):
    """A value that would be urgent in either unit."""

    def __init__(self, cause: UnusableError, value: float) -> None:
        super().__init__(cause.reason, f"{cause}. In mg/dL, as before, it would be a severe low")
        self.value = value


def interpreted(
    stream: Stream, reading: Reading, unit: str | None, time: int
) -> tuple[float, str, float, int]:
    signal, value, history = stream.policy.signal, reading.value, stream.history
    if value is None:
        if not reading.corrects:
            raise UnusableError("no_value", "the value is null")
        return 0.0, signal.unit, 0.0, MEASURED
    try:
        return interpret(signal, value, unit, reading.limit)
    except UnusableError as error:
        is_unitless = error.reason == "ambiguous_unit" and not isinstance(value, str)
        if not is_unitless or not history.points or stream.in_other_unit:
            raise
        span, last = stream.newest - history.time_at(0), history.level_at(-1)
        verdict = judge_unitless(signal, float(value), last, time - stream.newest, span)
        if verdict == "low":
            return interpret(signal, value, signal.unit)
        raise (_AlarmingError(error, float(value)) if verdict == "alarming" else error) from None
