"""The plain reading, as the input topic defines it and as producers loosely write it."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated

import msgspec

from vitalmend.stream.inputs.payloads.entries import (
    FIRST_YEAR,
    LAST_YEAR,
    NotAReadingError,
    Value,
    at_offset,
    blaming,
    epoch_time,
    iso_time,
    shaped,
)
from vitalmend.stream.readings import Fault, Reading, UnusableError
from vitalmend.stream.signals import SIGNALS

# The statuses of our own output. Reading it back must not turn a fill into a measurement.
NOT_MEASURED = ("filled", "missing", "retracted")
NOT_MEASURED_ROWS = "filled, missing or retracted points"
BOUND_OF_STATUS: dict[str, Value] = {"below_range": "low", "above_range": "high"}

_ERROR = "error"
_decode = msgspec.json.Decoder(Reading).decode


class _Loose(msgspec.Struct):
    signal: str
    time: str | float
    value: float | str | None = None
    subject: str | int | None = None
    unit: str | None = None
    cadence_s: Annotated[float, msgspec.Meta(gt=0, le=86_400)] | None = None
    source: str | int | None = None
    limit: float | None = None
    recorded: bool = False
    corrects: bool | None = None
    arrived: str | float | None = None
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


def loose_reading(document: dict[str, object]) -> Reading:
    try:
        return _reading(shaped(document, _Loose, "the reading"))
    except UnusableError:
        signal, subject = document.get("signal"), document.get("subject")
        if not (signal is None or (isinstance(signal, str) and signal in SIGNALS)):
            raise
        with blaming(str(subject) if isinstance(subject, str | int) else "", signal) as lost:
            lost.recorded = document.get("recorded") is True
            with suppress(UnusableError):
                lost.time = _time(document.get("time"))
                lost.arrived = _time(document.get("arrived"))
            raise


def encoded(item: Reading | Fault) -> bytes:
    """The message that a `Decoder` turns back into this reading, or into an error with a fault."""
    if isinstance(item, Reading):
        return msgspec.json.encode(item)
    fields = msgspec.structs.asdict(item) | {"value": _ERROR}
    return msgspec.json.encode(fields)


def _reading(loose: _Loose) -> Reading:
    status = (loose.status or "").strip().lower()
    if status in NOT_MEASURED:
        raise NotAReadingError(NOT_MEASURED_ROWS)
    time = at_offset(_time(loose.time), loose.utc_offset_minutes)
    value = None if loose.value is None and loose.corrects else _value(loose.value)
    limit = loose.limit
    if status in BOUND_OF_STATUS and isinstance(value, float):
        limit = value
        value = BOUND_OF_STATUS[status]
    return Reading(
        "" if loose.subject is None else str(loose.subject),
        loose.signal,
        time,
        value,
        loose.unit,
        loose.cadence_s,
        None if loose.source is None else str(loose.source),
        limit,
        loose.recorded,
        bool(loose.corrects),
        None if loose.arrived is None else _time(loose.arrived),
    )


def _time(time: object) -> datetime:
    return epoch_time(time) if isinstance(time, int | float) else iso_time(str(time))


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
    if word == _ERROR:
        raise UnusableError("device_error", "the sender marks the reading as an error")
    try:
        return msgspec.convert(word, float, strict=False)
    except msgspec.ValidationError:
        raise UnusableError("invalid_value", 'the value is not a number, "low" or "high"') from None
