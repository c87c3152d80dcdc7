"""One record of the Dexcom API's `egvs`."""

from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from vitalmend.stream.inputs.payloads.devices import serial_source
from vitalmend.stream.inputs.payloads.entries import (
    NotAReadingError,
    Value,
    at_offset,
    blaming,
    dexcom_reading,
    glucose_unit_in,
    iso_time,
    shaped,
)
from vitalmend.stream.readings import Reading, UnusableError
from vitalmend.stream.signals import GLUCOSE

_BOUNDS: dict[str, Value] = {"low": "low", "high": "high"}


class _Record(msgspec.Struct, rename="camel"):
    system_time: str
    display_time: str | None = None
    value: float | None = None
    unit: str | None = None
    status: str | None = None
    transmitter_id: str | int | None = None


def is_record(document: dict[str, object]) -> bool:
    return "systemTime" in document


def record_reading(document: dict[str, object]) -> Reading:
    if "eventType" in document:
        raise NotAReadingError("Dexcom events")
    with blaming("", GLUCOSE.name) as lost:
        record = shaped(document, _Record, "the Dexcom record")
        lost.time = time = _time(record)
        source = serial_source(str(record.transmitter_id or ""))
        value = _BOUNDS.get((record.status or "").strip().lower(), record.value)
        if value is None:
            raise UnusableError("no_value", "the Dexcom record has no value")
        if unit := glucose_unit_in(record.unit or ""):
            return dexcom_reading(time, value, unit, source)
    return Reading("", GLUCOSE.name, time, value, source=source)


def _time(record: _Record) -> datetime:
    time = iso_time(record.system_time)
    if time.tzinfo is None:  # a receiver's records
        time = time.replace(tzinfo=UTC)
    with suppress(UnusableError):
        shown = iso_time(record.display_time or "")
        # A receiver's display clock drifts, and zones lie whole quarter hours from UTC.
        ahead = shown.utcoffset() if shown.tzinfo else shown.replace(tzinfo=UTC) - time
        time = at_offset(time, 15 * round(ahead.total_seconds() / 900) if ahead else 0)
    return time
