"""Builds the trace messages."""

from datetime import datetime

from vitalmend.stream.history.copies import Sample
from vitalmend.stream.history.log import utc_offset_of
from vitalmend.stream.live.state import Stream
from vitalmend.stream.messages import SCHEMA_VERSION, Status, TracePoint
from vitalmend.stream.time import moment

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
