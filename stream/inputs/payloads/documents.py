"""Tells the JSON forms apart."""

from collections.abc import Iterator

from vitalmend.stream.inputs.payloads import dexcom, fhir, nightscout, plain
from vitalmend.stream.inputs.payloads.entries import Entry, NotAReadingError
from vitalmend.stream.readings import UnusableError

UNKNOWN_FORM = "unknown_form"


def items_of(document: object) -> list[object]:
    """The members of an array or of a Dexcom API envelope; otherwise the document alone."""
    if isinstance(document, dict) and isinstance(records := document.get("records"), list):
        is_glucose = str(document.get("recordType") or "egv").strip(" .").lower() == "egv"
        return records if is_glucose else [document]
    return document if isinstance(document, list) else [document]


def is_fhir(item: object) -> bool:
    return isinstance(item, dict) and "resourceType" in item


def item_entries(item: object) -> Iterator[Entry]:
    fields = item if isinstance(item, dict) else {}
    try:
        if is_fhir(fields):
            yield from fhir.resource_entries(fields, {})
        elif nightscout.is_entry(fields):
            yield nightscout.entry_reading(fields)
        elif dexcom.is_record(fields):
            yield dexcom.record_reading(fields)
        elif "value" in fields:
            yield plain.loose_reading(fields)
        elif "recordType" in fields:
            yield NotAReadingError("Dexcom records other than glucose values")
        else:
            yield UnusableError(
                UNKNOWN_FORM,
                "not a reading (`signal`, `time` and `value`), a Nightscout entry, "
                "a Dexcom record or a FHIR resource",
            )
    except UnusableError as error:
        yield error
    except RecursionError:
        yield UnusableError("malformed", "the JSON is nested too deeply")
