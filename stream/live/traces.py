"""Builds the trace messages."""

from datetime import datetime

from vitalmend.stream.gaps.decision import mark_time
from vitalmend.stream.history.points import utc_offset_of
from vitalmend.stream.history.samples import Sample
from vitalmend.stream.live.state import Stream
from vitalmend.stream.messages import SCHEMA_VERSION, Status, TracePoint
from vitalmend.stream.time import moment

STATUS_OF_KIND: tuple[Status, ...] = ("measured", "below_range", "above_range")


class TraceEdits:
    """What one revision does to a stream's trace. A point replaces a retraction at its time."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._points: list[TracePoint] = []
        self._retractions: dict[datetime, int] = {}

    def add(
        self, time: datetime, utc_offset: int, status: Status, value: float | None = None
    ) -> TracePoint:
        stream = self._stream
        point = TracePoint(
            SCHEMA_VERSION,
            stream.subject,
            stream.signal,
            time,
            utc_offset,
            value,
            stream.unit,
            status,
            stream.revision,
        )
        self._points.append(point)
        return point

    def add_reading(self, sample: Sample) -> None:
        time, signal = moment(sample.time, sample.microseconds), self._stream.policy.signal
        point = self.add(time, sample.utc_offset, STATUS_OF_KIND[sample.kind], sample.value)
        point.unit = (sample.in_other_unit and signal.other_unit) or signal.unit

    def add_missing(self, left: int, right: int, cadence: int, utc_offset: int) -> None:
        self.add(moment(mark_time(left, cadence)), utc_offset, "missing").until = moment(right)

    def retract(self, time: int, utc_offset: int, microseconds: int = 0) -> None:
        self._retractions[moment(time, microseconds)] = utc_offset

    def remove(self, start: int, stop: int) -> None:
        """Retract the fills and marks from time `start` up to `stop`, and drop them."""
        history = self._stream.history
        for index in range(history.find(start), history.find(stop)):
            self.retract(history.time_at(index), utc_offset_of(history.points[index]))
        history.remove(start, stop)

    def messages(self) -> list[TracePoint]:
        for point in self._points if self._retractions else ():
            self._retractions.pop(point.time, None)
        for time, utc_offset in self._retractions.items():
            self.add(time, utc_offset, "retracted")
        return self._points
