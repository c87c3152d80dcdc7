"""Turns the messages of the input topic into readings."""

import codecs
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import msgspec
from msgspec.structs import replace

from vitalmend.stream.inputs.addressees import subjects_in
from vitalmend.stream.inputs.payloads import documents, hl7v2
from vitalmend.stream.inputs.payloads.entries import Entry, NotAReadingError
from vitalmend.stream.inputs.payloads.plain import exact_reading
from vitalmend.stream.readings import (
    MAX_MESSAGE_BYTES,
    MAX_READINGS_PER_MESSAGE,
    MAX_SUBJECT_LENGTH,
    Fault,
    Reading,
    UnusableError,
)

MAX_PAYLOAD_CHARACTERS = 1024

# Signs of HL7 or FHIR, even broken, and of encodings that would hide such signs.
_MAY_IDENTIFY = re.compile(
    r"MSH|PID|OBX|NK1|\|\||\^|<\w|\x00|\\u00[2-7]"
    r"|(?i:resourceType|name|family|given|birth|dob|display|reference|patient\W*:|\"(text|div)\W)"
)
_CLOCK_SKEW_MS = 5 * 60_000
_PROMPT_MS = 15 * 60_000


class Decoder:
    def __init__(self, zone: ZoneInfo | None = None) -> None:
        self._zone = zone

    def decode(
        self, payload: bytes | None, key: bytes | None, sent_ms: int | None = None
    ) -> list[Reading | UnusableError]:
        """One entry per reading in the message, and at least one. Never raises.

        `sent_ms`, the record's timestamp, places a time with no offset in autumn's repeated hour.
        An error has a `fault` if readings were lost and it is known whose they were.
        """
        if not payload:
            return [UnusableError("empty", "the message has no value")]
        if len(payload) <= MAX_MESSAGE_BYTES and (reading := exact_reading(payload)):
            return [reading]
        try:
            return self._decode_other_forms(payload, key, sent_ms)
        except UnusableError as error:
            return _refusals(error.reason, str(error), payload, key)
        except Exception as error:  # no message may stop its partition
            detail = f"decoding failed with {type(error).__name__}"
            return _refusals("malformed", detail, payload, key)

    def _decode_other_forms(
        self, payload: bytes, key: bytes | None, sent_ms: int | None
    ) -> list[Entry]:
        if len(payload) > MAX_MESSAGE_BYTES:
            raise UnusableError("too_large", f"a message may have {MAX_MESSAGE_BYTES} bytes")
        entries: list[Entry] = []
        other = "nothing"
        for entry, names_patient in _parse(payload.removeprefix(codecs.BOM_UTF8)):
            if isinstance(entry, NotAReadingError):
                other = f"only {entry}"
                continue
            if len(entries) == MAX_READINGS_PER_MESSAGE:
                raise UnusableError(
                    "too_large", f"a message may hold {MAX_READINGS_PER_MESSAGE} readings"
                )
            entries.append(self._settled(entry, key, names_patient, sent_ms))
        # Nightscout and Dexcom list the newest first, which would make all the others late.
        entries.sort(key=_seconds)
        return entries or [UnusableError("not_a_reading", f"the message holds {other}")]

    def _settled(
        self, entry: Entry, key: bytes | None, names_patient: bool, sent_ms: int | None
    ) -> Entry:
        """Give a reading, or an error's fault, the subject and the offset that it lacks."""
        item = entry if isinstance(entry, Reading) else entry.fault
        if item is None:
            return entry
        fault = None
        try:
            item.subject = _subject(item.subject, key, names_patient)
            if item.arrived and item.arrived.tzinfo is None:
                item.arrived = None  # only a recording needs it
            if item.time and item.time.tzinfo is None:
                fault = Fault(item.subject, item.signal, None, "", item.recorded)
                item.time = self._place(item.time, sent_ms)
        except UnusableError as error:
            entry = error if isinstance(entry, Reading) else entry
            entry.fault = fault and replace(fault, detail=str(entry))
        return entry

    def _place(self, time: datetime, sent_ms: int | None) -> datetime:
        if self._zone is None:
            raise UnusableError(
                "no_time_zone", "the time has no offset: add one, or give the agent a zone (--tz)"
            )
        first, second = (time.replace(tzinfo=self._zone, fold=fold) for fold in (0, 1))
        if first.timestamp() > second.timestamp():
            raise UnusableError("skipped_time", f"{self._zone.key} skips this time in spring")
        if first.timestamp() < second.timestamp():
            since_second = None if sent_ms is None else sent_ms - second.timestamp() * 1000
            if since_second is None or since_second > _PROMPT_MS:
                raise UnusableError(
                    "ambiguous_time", f"this time comes twice in {self._zone.key}: add an offset"
                )
            if since_second >= -_CLOCK_SKEW_MS:
                first = second
        # A fixed offset, since Python compares two times of one zone by their wall clock.
        minutes = (first.utcoffset() or timedelta()) // timedelta(minutes=1)
        return time.replace(tzinfo=timezone(timedelta(minutes=minutes)))


def _parse(payload: bytes) -> Iterator[tuple[Entry, bool]]:
    """Each entry, and whether its form has to name the patient itself."""
    if hl7v2.START.match(payload):
        # Names come in many character sets, and we read none of them.
        for _, segments in hl7v2.messages_in(payload.decode(errors="backslashreplace")):
            for entry in hl7v2.message_entries(segments):
                yield entry, True
        return
    try:
        document = msgspec.json.decode(payload)
    except RecursionError:
        raise UnusableError("malformed", "the JSON is nested too deeply") from None
    except msgspec.ValidationError:
        raise UnusableError("invalid_value", "a number is too large") from None
    except (msgspec.DecodeError, ValueError):
        raise UnusableError("malformed", "the message is neither JSON in UTF-8 nor HL7") from None
    items = documents.items_of(document)
    for place, entry in documents.entries_of(items):
        yield entry, documents.is_fhir(items[place])


def _seconds(entry: Entry) -> float:
    item = entry if isinstance(entry, Reading) else entry.fault
    return item.time.timestamp() if item and item.time else math.inf


def _refusals(reason: str, detail: str, payload: bytes, key: bytes | None) -> list[Entry]:
    """A whole message is lost: one error for each subject who is known to have been in it."""
    named = subjects_in(payload.removeprefix(codecs.BOM_UTF8))
    errors: list[Entry] = []
    for name in [""] if named is None else named:
        with suppress(UnusableError):
            fault = Fault(_subject(name, key, False), None, None, detail)
            errors.append(UnusableError(reason, detail, fault))
    return errors or [UnusableError(reason, detail)]


def _subject(subject: str, key: bytes | None, names_patient: bool) -> str:
    if not subject:
        if names_patient:  # such feeds are often keyed by bed, and beds change hands
            raise UnusableError("no_subject", "the message names no patient")
        if not key:
            raise UnusableError("no_subject", "the message has neither a `subject` nor a key")
        try:
            subject = key.decode()
        except UnicodeDecodeError:
            raise UnusableError("no_subject", "the message's key is not UTF-8 text") from None
    if len(subject) > MAX_SUBJECT_LENGTH:
        raise UnusableError("too_large", f"a subject may have {MAX_SUBJECT_LENGTH} characters")
    return subject


def safe_payload(payload: bytes | None) -> str | None:
    """The start of a rejected message as text, unless it could hold a name or a birth date."""
    if not payload:
        return None
    text = payload[: 4 * MAX_PAYLOAD_CHARACTERS].decode(errors="replace")
    return None if _MAY_IDENTIFY.search(text) else text[:MAX_PAYLOAD_CHARACTERS]
