"""JSON and HL7 files, through the parsers that the input topic's messages go through."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

import msgspec
import polars as pl

from vitalmend.stream.inputs.addressees import subjects_in
from vitalmend.stream.inputs.files.headers import Head, header_of
from vitalmend.stream.inputs.files.source import DRAFT, Source
from vitalmend.stream.inputs.payloads import documents, hl7v2, plain
from vitalmend.stream.inputs.payloads.entries import Entry, NotAReadingError
from vitalmend.stream.readings import Fault, Reading, UnusableError

_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)
_TIDEPOOL_FIELDS = ("type", "time", "timezoneOffset", "value", "units", "deviceId")
_MINUTE = timedelta(minutes=1)


def read_hl7(text: str, source: Source) -> pl.DataFrame:
    source.must_name_subject = True
    entries = (
        (line, entry)
        for line, segments in hl7v2.messages_in(text)
        for entry in hl7v2.message_entries(segments)
    )
    return _draft(entries, source)


def read_json(text: str, source: Source) -> pl.DataFrame:
    """A row is a line of JSON Lines, or a place in an array."""
    try:
        items = documents.items_of(msgspec.json.decode(text))
    except _UNREADABLE as error:
        lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        if not any(map(_is_object, (line for line in lines[:100] if line.startswith("{")))):
            cause = "nested too deeply" if isinstance(error, RecursionError) else error
            raise source.error(f"this is neither JSON nor JSON Lines ({cause})") from None
        numbered = list(_line_items(lines))
        rows, items = [row for row, _ in numbered], [item for _, item in numbered]
    else:
        rows = list(range(1, len(items) + 1))
    return read_items(rows, items, source)


def read_items(rows: list[int], items: list[object], source: Source) -> pl.DataFrame:
    """Each item is a decoded document, or already an entry."""
    fields = [item for item in items if isinstance(item, dict)]
    if any(item.get("type") in ("cbg", "smbg") for item in fields):
        return _read_tidepool(rows, items, source)
    source.must_name_subject = any(map(documents.is_fhir, fields))
    source.in_file_order = any(isinstance(item, Reading) for item in items) or any(
        "signal" in item for item in fields
    )
    source.is_from_sensor = True
    entries = [(rows[place], entry) for place, entry in documents.entries_of(items)]
    if entries and all(_is_foreign(entry) for _, entry in entries):
        raise source.not_a_recording(f"the JSON is {entries[0][1]}")
    return _draft(entries, source)


def _is_object(line: str) -> bool:
    try:
        return isinstance(msgspec.json.decode(line), dict)
    except _UNREADABLE:
        return False


def _is_foreign(entry: Entry) -> bool:
    return isinstance(entry, UnusableError) and entry.reason == documents.UNKNOWN_FORM


def _line_items(lines: list[str]) -> Iterator[tuple[int, object]]:
    for row, line in enumerate(lines, 1):
        if reading := plain.exact_reading(line.encode()):
            yield row, reading
        elif line.strip():
            try:
                yield from ((row, item) for item in documents.items_of(msgspec.json.decode(line)))
            except _UNREADABLE:
                detail, named = "the line is not valid JSON", subjects_in(line.encode())
                fault = Fault(named[0], None, None, detail) if named else None
                yield row, UnusableError("malformed", detail, fault)


def _read_tidepool(rows: list[int], items: list[object], source: Source) -> pl.DataFrame:
    """Its records have the fields that its CSV has as columns."""
    from vitalmend.stream.inputs.files.vendors.catalogue import TIDEPOOL
    from vitalmend.stream.inputs.files.vendors.layout import read_export

    records = [item if isinstance(item, dict) else {} for item in items]
    columns = {
        name: [None if (value := record.get(name)) is None else str(value) for record in records]
        for name in _TIDEPOOL_FIELDS
    }
    cells = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    headers = [header_of(str(index), name) for index, name in enumerate(columns)]
    cells.columns = [header.column for header in headers]
    return read_export(TIDEPOOL, Head(headers), cells.with_columns(row=pl.Series(rows)), source)


def _draft(entries: Iterable[tuple[int, Entry]], source: Source) -> pl.DataFrame:
    rows: list[int] = []
    readings: list[Reading] = []
    faults: list[str | None] = []
    others: Counter[str] = Counter()
    for row, entry in entries:
        if isinstance(entry, NotAReadingError):
            others[str(entry)] += 1
            continue
        reading, fault = entry if isinstance(entry, Reading) else None, None
        if isinstance(entry, UnusableError):
            subject = entry.fault.subject if entry.fault else ""
            source.reject_row(row, entry.reason, str(entry), subject or None)
            reading, fault = _stand_in(entry.fault, readings[-1:]), str(entry)
        if reading:
            rows.append(row)
            readings.append(reading)
            faults.append(fault)
    for what, count in others.items():
        source.note_others(count, what)
    local, utc_offset = _as_written([reading.time for reading in readings])
    arrived, arrived_offset = _as_written([reading.arrived for reading in readings])
    columns = {
        "row": rows,
        "subject": [reading.subject or None for reading in readings],
        "signal": [reading.signal or None for reading in readings],
        "local": local,
        "utc_offset": utc_offset,
        "value": [r.limit if isinstance(r.value, str) else r.value for r in readings],
        "bound": [r.value if isinstance(r.value, str) else None for r in readings],
        "unit": [reading.unit for reading in readings],
        "cadence_s": [reading.cadence_s for reading in readings],
        "source": [reading.source for reading in readings],
        "device": [reading.source for reading in readings],
        "corrects": [reading.corrects for reading in readings],
        "arrived": arrived,
        "arrived_offset": arrived_offset,
        "fault": faults,
    }
    return pl.DataFrame(columns, {name: DRAFT[name] for name in columns})


def _stand_in(fault: Fault | None, before: list[Reading]) -> Reading | None:
    """A row that holds a fault's place. With no time of its own, it follows the row before."""
    if fault is None or not (fault.time or before):
        return None
    time, arrived = (
        (fault.time, fault.arrived) if fault.time else (before[0].time, before[0].arrived)
    )
    return Reading(fault.subject, fault.signal or "", time, None, arrived=arrived)


def _as_written(times: Sequence[datetime | None]) -> tuple[list[datetime | None], list[int | None]]:
    offsets = (time.utcoffset() if time else None for time in times)
    minutes = [None if offset is None else offset // _MINUTE for offset in offsets]
    return [time and time.replace(tzinfo=None) for time in times], minutes
