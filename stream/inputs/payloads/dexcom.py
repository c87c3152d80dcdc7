"""One record of the Dexcom API's `egvs`."""

from contextlib import suppress
from datetime import UTC

import msgspec

from vitalmend.stream.inputs.payloads.entries import (
    NotAReadingError,
    Value,
    at_offset,
    dexcom_reading,
    glucose_unit_in,
    iso_time,
    shaped,
)
from vitalmend.stream.readings import Reading, UnusableError

_BOUNDS: dict[str, Value] = {"low": "low", "high": "high"}


class _Record(msgspec.Struct, rename="camel"):
    system_time: str
    display_time: str | None = None
    value: float | None = None
    unit: str | None = None
    status: str | None = None


def is_record(document: dict[str, object]) -> bool:
    return "systemTime" in document


def record_reading(document: dict[str, object]) -> Reading:
    if "eventType" in document:
        raise NotAReadingError("Dexcom events")
    record = shaped(document, _Record, "the Dexcom record")
    time = iso_time(record.system_time)
    if time.tzinfo is None:  # a receiver's records
        time = time.replace(tzinfo=UTC)
    with suppress(UnusableError):
        shown = iso_time(record.display_time or "")
        # A receiver's display clock drifts, and zones lie whole quarter hours from UTC.
        ahead = shown.utcoffset() if shown.tzinfo else shown.replace(tzinfo=UTC) - time
        time = at_offset(time, 15 * round(ahead.total_seconds() / 900) if ahead else 0)
    value = _BOUNDS.get((record.status or "").strip().lower(), record.value)
    if value is None:
        raise UnusableError("no_value", "the Dexcom record has no value")
    if unit := glucose_unit_in(record.unit or ""):
        return dexcom_reading(time, value, unit, "dexcom")
    return Reading("", "glucose", time, value, source="dexcom")
