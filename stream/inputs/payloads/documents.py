"""Tells the JSON forms apart."""

from collections.abc import Iterator

from vitalmend.stream.inputs.payloads import dexcom, fhir, nightscout, plain
from vitalmend.stream.inputs.payloads.entries import Entry, NotAReadingError
from vitalmend.stream.readings import Reading, UnusableError

UNKNOWN_FORM = "unknown_form"


def items_of(document: object) -> list[object]:
    """The members of an array or of an API's envelope; otherwise the document alone."""
    if isinstance(document, dict) and isinstance(records := document.get("records"), list):
        is_glucose = str(document.get("recordType") or "egv").strip(" .").lower() == "egv"
        return records if is_glucose else [document]
    if isinstance(document, dict) and isinstance(result := document.get("result"), list):
        return result  # Nightscout's API v3
    return document if isinstance(document, list) else [document]


def is_fhir(item: object) -> bool:
    return isinstance(item, dict) and "resourceType" in item


def entries_of(items: list[object]) -> Iterator[tuple[int, Entry]]:
    """Each entry, with the place of the item that it is from. An item may be an entry already."""
    in_mmol = nightscout.places_in_mmol(items)
    for place, item in enumerate(items):
        if isinstance(item, Reading | UnusableError):
            yield place, item
        else:
            yield from ((place, entry) for entry in _item_entries(item, place in in_mmol))


def _item_entries(item: object, in_mmol: bool) -> Iterator[Entry]:
    fields = item if isinstance(item, dict) else {}
    try:
        if is_fhir(fields):
            yield from fhir.resource_entries(fields, {})
        elif nightscout.is_entry(fields):
            yield nightscout.entry_reading(fields, in_mmol)
        elif dexcom.is_record(fields):
            yield dexcom.record_reading(fields)
        elif "value" in fields or "corrects" in fields:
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
