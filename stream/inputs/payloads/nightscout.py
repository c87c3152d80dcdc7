"""One entry of Nightscout's `entries` collection."""

from contextlib import suppress
from datetime import datetime

import msgspec

from vitalmend.stream.inputs.payloads.entries import (
    NotAReadingError,
    at_offset,
    dexcom_reading,
    epoch_time,
    iso_time,
    shaped,
)
from vitalmend.stream.readings import Reading, UnusableError
from vitalmend.stream.signals import MG_DL


class _Entry(msgspec.Struct, rename="camel"):
    sgv: float | None = None  # mg/dL, whatever the site displays
    date: float | None = None
    date_string: object = None
    utc_offset: float | None = None


def is_entry(document: dict[str, object]) -> bool:
    return "sgv" in document or document.get("type") in ("sgv", "mbg", "cal")


def entry_reading(document: dict[str, object]) -> Reading:
    kind = str(document.get("type") or ("sgv" if "sgv" in document else ""))
    if kind.strip(" .").lower() != "sgv":
        raise NotAReadingError("entries other than `sgv`")
    entry = shaped(document, _Entry, "the Nightscout entry")
    if entry.sgv is None:
        raise UnusableError("no_value", "the Nightscout entry has no `sgv`")
    return dexcom_reading(_time(entry), entry.sgv, MG_DL, "nightscout")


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
