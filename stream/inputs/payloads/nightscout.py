"""Entries of Nightscout's `entries` collection."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import groupby

import msgspec

from vitalmend.stream.inputs.payloads.devices import named_source
from vitalmend.stream.inputs.payloads.entries import (
    DEXCOM_RANGE,
    WRONG_UNIT,
    NotAReadingError,
    at_offset,
    blaming,
    dexcom_reading,
    epoch_time,
    iso_time,
    shaped,
    withdrawal,
)
from vitalmend.stream.readings import Reading, UnusableError
from vitalmend.stream.signals import GLUCOSE, MG_DL

XDRIP_ERROR = 38
DEXCOM_HIGH, LIBRE_HIGH = 401, 501  # one past each sensor's range


class _Entry(msgspec.Struct, rename="camel"):
    sgv: float | None = None  # mg/dL, whatever the site displays
    date: float | None = None
    date_string: object = None
    utc_offset: float | None = None
    device: object = None
    is_valid: bool | None = None


def is_entry(document: dict[str, object]) -> bool:
    return "sgv" in document or document.get("type") in ("sgv", "mbg", "cal")


def entry_reading(document: dict[str, object], in_mmol: bool = False) -> Reading:
    """`in_mmol` says that the entries beside this one show it to be in mmol/L by mistake."""
    kind = str(document.get("type") or ("sgv" if "sgv" in document else ""))
    if kind.strip(" .").lower() != "sgv":
        raise NotAReadingError("entries other than `sgv`")
    with blaming("", GLUCOSE.name) as lost:
        entry = shaped(document, _Entry, "the Nightscout entry")
        lost.time = time = _time(entry)
        device = entry.device if isinstance(entry.device, str) else ""
        source, sgv = named_source(device), entry.sgv
        if entry.is_valid is False:
            return withdrawal("", GLUCOSE.name, time, source)
        if sgv is None:
            raise UnusableError("no_value", "the Nightscout entry has no `sgv`")
        if in_mmol or _is_mmol(sgv):
            raise UnusableError(WRONG_UNIT, "`sgv` must be in mg/dL, and this looks like mmol/L")
        if sgv == XDRIP_ERROR:
            raise UnusableError("device_error", "the value is xDrip's mark of an error")
        if sgv <= DEXCOM_RANGE[MG_DL][1]:
            return dexcom_reading(time, sgv, MG_DL, source)
    if sgv == LIBRE_HIGH or (sgv == DEXCOM_HIGH and "libre" not in device.lower()):
        return Reading("", GLUCOSE.name, time, "high", MG_DL, source=source, limit=sgv)
    return Reading("", GLUCOSE.name, time, sgv, MG_DL, source=source)


def places_in_mmol(items: Sequence[object]) -> set[int]:
    """Where a list has entries in mmol/L. A 14 is a low, unless it is in a run with a 13.3."""
    by_device: dict[str, list[tuple[int, float]]] = {}
    for place, item in enumerate(items):
        if isinstance(item, dict) and isinstance(sgv := item.get("sgv"), int | float):
            device = item.get("device")
            by_device.setdefault(device if isinstance(device, str) else "", []).append((place, sgv))
    places: set[int] = set()
    for values in by_device.values():
        for is_small, pairs in groupby(values, lambda pair: pair[1] < GLUCOSE.ambiguous_below):
            if is_small and any(map(_is_mmol, (run := dict(pairs)).values())):
                places.update(run)
    return places


def _is_mmol(sgv: float) -> bool:
    return 0 < sgv < GLUCOSE.ambiguous_below and sgv % 1 != 0


def _time(entry: _Entry) -> datetime:
    if entry.date is None:
        if not isinstance(entry.date_string, str):
            raise UnusableError("invalid_time", "the Nightscout entry has no `date`")
        return at_offset(iso_time(entry.date_string), entry.utc_offset)
    time = epoch_time(entry.date)
    if entry.utc_offset is None and isinstance(entry.date_string, str):
        with suppress(UnusableError):  # uploaders spell `dateString` freely
            if zone := iso_time(entry.date_string).tzinfo:
                return time.astimezone(zone)
    return at_offset(time, entry.utc_offset)
