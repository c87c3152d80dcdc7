"""Builds the trace messages."""

from datetime import datetime

from stream.clock import moment
from stream.crowding import Sample
from stream.history import utc_offset_of
from stream.messages import SCHEMA_VERSION, Status, TracePoint
from stream.state import Stream

STATUS_OF_KIND: tuple[Status, ...] = ("measured", "below_range", "above_range")


def point(
    stream: Stream, time: datetime, utc_offset: int, status: Status, value: float | None = None
) -> TracePoint:
    return TracePoint(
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


def measured(stream: Stream, sample: Sample) -> TracePoint:
    time = moment(sample.time, sample.microseconds)
    message = point(stream, time, sample.utc_offset, STATUS_OF_KIND[sample.kind], sample.value)
    message.unit = sample.unit
    return message


def retracted(stream: Stream, index: int) -> TracePoint:
    history = stream.history
    time = history.time_at(index)
    offset = utc_offset_of(history.points[index])
    return point(stream, moment(time, history.microseconds_at(time)), offset, "retracted")
