"""A Nightscout site as a source: its entries, however late they were uploaded or deleted."""

import msgspec

from vitalmend.agent.feeds.nightscout_site import Entry, Site, date_of
from vitalmend.agent.feeds.polling import Record
from vitalmend.models.durations import HOUR_MS
from vitalmend.stream.inputs.payloads.entries import NotAReadingError
from vitalmend.stream.inputs.payloads.nightscout import entry_reading, places_in_mmol
from vitalmend.stream.readings import Reading

RECENT_MS = 3 * HOUR_MS  # read again at every poll: sensors backfill this much on their own


class Nightscout:
    def __init__(self, site: Site, span_ms: int) -> None:
        self.name, self.span_ms = site.name, span_ms
        self._site = site

    async def records(self, newest_ms: float | None, now_ms: int, sweeps: bool) -> list[Record]:
        if newest_ms is None:
            newest_ms = await self._site.newest_date(now_ms) or now_ms
        since = max(1, int(newest_ms) - (self.span_ms if sweeps else min(self.span_ms, RECENT_MS)))
        entries = await self._site.entries_since(since)
        in_mmol = places_in_mmol(entries)
        fractions = (entries[place] for place in sorted(in_mmol) if entries[place]["sgv"] % 1)
        examples = {_device(entry): entry for entry in fractions}
        return [
            Record(
                date_of(entry),
                _mark(entry),
                entry,
                examples[_device(entry)] if place in in_mmol and not entry["sgv"] % 1 else None,
            )
            for place, entry in enumerate(entries)
        ]

    def reading(self, record: Record) -> Reading | None:
        try:
            return entry_reading(record.document, in_mmol=record.in_mmol_like is not None)
        except NotAReadingError:
            return None

    def unusable_form(self, record: Record) -> bytes:
        if record.in_mmol_like:
            # Alone, a whole 14 would be read as a low.
            return msgspec.json.encode([record.document, record.in_mmol_like])
        return msgspec.json.encode(record.document)


def _device(entry: Entry) -> str:
    return device if isinstance(device := entry.get("device"), str) else ""


def _mark(entry: Entry) -> str:
    # API v3 deletes an entry by setting `isValid` to false, and API v1 goes on listing it.
    state = " invalid" if entry.get("isValid") is False else ""
    return f"{entry.get('type')} {entry.get('sgv')}{state}"
