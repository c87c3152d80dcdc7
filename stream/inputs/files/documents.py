"""JSON and HL7 files, through the parsers that the input topic's messages go through."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import timedelta

import msgspec
import polars as pl

from vitalmend.stream.inputs.files.source import DRAFT, Source
from vitalmend.stream.inputs.payloads import documents, hl7v2, plain
from vitalmend.stream.inputs.payloads.entries import Entry, NotAReadingError
from vitalmend.stream.readings import Reading, UnusableError

_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)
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
        entries = list(_line_entries(lines, source))
    else:
        rows = enumerate(items, 1)
        entries = [(row, entry) for row, item in rows for entry in _item_entries(item, source)]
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


def _line_entries(lines: list[str], source: Source) -> Iterator[tuple[int, Entry]]:
    for row, line in enumerate(lines, 1):
        if reading := plain.exact_reading(line.encode()):
            source.in_file_order = True
            yield row, reading
        elif line.strip():
            try:
                items = documents.items_of(msgspec.json.decode(line))
            except _UNREADABLE:
                yield row, UnusableError("malformed", "the line is not valid JSON")
            else:
                yield from ((row, entry) for item in items for entry in _item_entries(item, source))


def _item_entries(item: object, source: Source) -> Iterator[Entry]:
    if documents.is_fhir(item):
        source.must_name_subject = True
    elif isinstance(item, dict) and "signal" in item:
        source.in_file_order = True
    return documents.item_entries(item)


def _draft(entries: Iterable[tuple[int, Entry]], source: Source) -> pl.DataFrame:
    rows: list[int] = []
    readings: list[Reading] = []
    others: Counter[str] = Counter()
    for row, entry in entries:
        if isinstance(entry, Reading):
            rows.append(row)
            readings.append(entry)
        elif isinstance(entry, NotAReadingError):
            others[str(entry)] += 1
        else:
            source.reject_row(row, entry.reason, str(entry))
    for what, count in others.items():
        source.note_others(count, what)
    offsets = [reading.time.utcoffset() for reading in readings]
    columns = {
        "row": rows,
        "subject": [reading.subject or None for reading in readings],
        "signal": [reading.signal for reading in readings],
        "local": [reading.time.replace(tzinfo=None) for reading in readings],
        "utc_offset": [None if offset is None else offset // _MINUTE for offset in offsets],
        "value": [r.limit if isinstance(r.value, str) else r.value for r in readings],
        "bound": [r.value if isinstance(r.value, str) else None for r in readings],
        "unit": [reading.unit for reading in readings],
        "cadence_s": [reading.cadence_s for reading in readings],
    }
    return pl.DataFrame(columns, {name: DRAFT[name] for name in columns})
