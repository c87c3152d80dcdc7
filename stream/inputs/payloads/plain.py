"""The plain reading, as the input topic defines it and as producers loosely write it."""

from typing import Annotated

import msgspec

from vitalmend.stream.inputs.payloads.entries import (
    FIRST_YEAR,
    LAST_YEAR,
    NotAReadingError,
    Value,
    at_offset,
    epoch_time,
    iso_time,
    shaped,
)
from vitalmend.stream.readings import Reading, UnusableError

# The statuses of our own output. Reading it back must not turn a fill into a measurement.
NOT_MEASURED = ("filled", "missing", "retracted")
NOT_MEASURED_ROWS = "filled, missing or retracted points"
BOUND_OF_STATUS: dict[str, Value] = {"below_range": "low", "above_range": "high"}

_decode = msgspec.json.Decoder(Reading).decode


class _Loose(msgspec.Struct):
    signal: str
    time: str | float
    value: float | str | None
    subject: str | int | None = None
    unit: str | None = None
    cadence_s: Annotated[float, msgspec.Meta(gt=0, le=86_400)] | None = None
    source: str | None = None
    limit: float | None = None
    recorded: bool = False
    status: str | None = None
    utc_offset_minutes: float | None = None


def exact_reading(payload: bytes) -> Reading | None:
    """The reading, if the payload is one to the letter. This is the worker's hot path."""
    try:
        reading = _decode(payload)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None
    if reading.value is None and not reading.corrects:
        return None
    if FIRST_YEAR <= reading.time.year <= LAST_YEAR and payload.find(b'"status"') < 0:
        return reading
    return None


def loose_reading(document: object) -> Reading:
    loose = shaped(document, _Loose, "the reading")
    status = (loose.status or "").strip().lower()
    if status in NOT_MEASURED:
        raise NotAReadingError(NOT_MEASURED_ROWS)
    time = iso_time(loose.time) if isinstance(loose.time, str) else epoch_time(loose.time)
    value, limit = _value(loose.value), loose.limit
    if status in BOUND_OF_STATUS and not isinstance(value, str):
        limit = value
        value = BOUND_OF_STATUS[status]
    return Reading(
        "" if loose.subject is None else str(loose.subject),
        loose.signal,
        at_offset(time, loose.utc_offset_minutes),
        value,
        loose.unit,
        loose.cadence_s,
        loose.source,
        limit,
        loose.recorded,
    )


def _value(value: float | str | None) -> Value:
    if value is None:
        raise UnusableError("no_value", "the value is null")
    if not isinstance(value, str):
        return value
    word = value.strip().lower()
    if word == "low":
        return "low"
    if word == "high":
        return "high"
    try:
        return msgspec.convert(word, float, strict=False)
    except msgspec.ValidationError:
        raise UnusableError("invalid_value", 'the value is not a number, "low" or "high"') from None
