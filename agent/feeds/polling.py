"""Polls a service that lists one person's recent records, and sends on each record once.

Neither Nightscout's API v1 nor Dexcom Share says when a record was uploaded, so the position is
the records themselves. It is read from the sink at every poll, and so goes when the data goes.
"""

import asyncio
import logging
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from typing import NamedTuple, Protocol

import msgspec

from vitalmend.agent.feeds.sink import Payload, Position, Sink
from vitalmend.agent.host.clock import clock_ms
from vitalmend.models.durations import HOUR_MS
from vitalmend.stream.readings import Reading, UnusableError
from vitalmend.stream.time import NEVER

log = logging.getLogger(__name__)

FIRST_RETRY_S, LONGEST_RETRY_S, LONGEST_ASKED_WAIT_S = 1.0, 120.0, 900.0
FIRST_READING_WITHIN_S = 300
SWEEP_EVERY_MS = 15 * 60_000  # the whole span is read again, for phones that were offline
_LONG_HISTORY = 500  # records
_ROW_MS = HOUR_MS

Sent = dict[float, frozenset[str]]  # the marks of the records at each date


class SourceError(OSError):
    """A request failed. The message never holds a URL or an answer, which may hold secrets."""

    def __init__(self, cause: str, *, is_refusal: bool = False, retry_after_s: float = 0) -> None:
        super().__init__(cause)
        self.is_refusal = is_refusal  # asking again will give the same answer
        self.retry_after_s = retry_after_s


class Record(NamedTuple):
    date: float  # milliseconds since 1970
    mark: str  # tells it from other records at that date, and changes when it is edited
    document: dict[str, object]
    in_mmol_like: dict[str, object] | None = None  # a record that shows this one's unit is wrong


class Source(Protocol):
    name: str  # names the position
    span_ms: int  # how far before its newest record it may list

    async def records(self, newest_ms: float | None, now_ms: int, sweeps: bool) -> list[Record]:
        """Recent records, or in a sweep all of the span. `newest_ms` dates the newest one sent."""

    def reading(self, record: Record) -> Reading | None:
        """None for a record of something else. May raise `UnusableError`."""

    def unusable_form(self, record: Record) -> bytes:
        """A record that gives no reading, as a message from which the agent learns why."""


class Poller:
    def __init__(
        self, source: Source, subject: str, sink: Sink, turn: asyncio.Lock | None = None
    ) -> None:
        """Pollers that share `turn` send long histories one at a time, which saves memory."""
        self._turn = turn or asyncio.Lock()
        self.source, self.subject = source, subject
        self._sink = sink
        self.has_readings = False
        self._swept_ms = NEVER

    async def poll(self, now_ms: int) -> int:
        """Send what is new, oldest first. Returns the number of messages."""
        rows = await self._sink.position(self.source.name, self.subject)
        sent = sent_in(rows)
        self.has_readings = bool(sent)
        newest = _newest(sent, now_ms)
        sweeps = newest is None or not 0 <= now_ms - self._swept_ms < SWEEP_EVERY_MS
        listed = defaultdict[float, dict[str, Record]](dict)
        for record in await self.source.records(newest, now_ms, sweeps):
            listed[record.date][record.mark] = record
        changed = {
            date: records
            for date, records in sorted(listed.items())
            if records.keys() != sent.get(date)
        }
        async with self._turn if len(changed) > _LONG_HISTORY else nullcontext():
            count = await self._send(changed, sent, rows, now_ms) if changed else 0
        if sweeps:
            self._swept_ms = now_ms
        return count

    async def _send(
        self,
        changed: Mapping[float, Mapping[str, Record]],
        sent: Sent,
        rows: dict[str, bytes],
        now_ms: int,
    ) -> int:
        unusable = Counter[str]()
        payloads = [
            Payload(value, self.subject.encode())
            for date, records in changed.items()
            for value in self._messages(records, sent.get(date, frozenset()), unusable)
        ]
        sent |= {date: frozenset(records) for date, records in changed.items()}
        oldest = (_newest(sent, now_ms) or 0) - self.source.span_ms
        after = rows_of({date: marks for date, marks in sent.items() if date >= oldest})
        changes = {key: after.get(key) for key in rows | after if rows.get(key) != after.get(key)}
        await self._sink.send(payloads, Position(self.source.name, self.subject, changes))
        self.has_readings = True
        log.info("published readings", extra={"count": len(payloads) - unusable.total()})
        for reason, count in unusable.items():
            log.warning("entries are not usable", extra={"reason": reason, "count": count})
        return len(payloads)

    def _messages(
        self, records: Mapping[str, Record], sent: frozenset[str], unusable: Counter[str]
    ) -> list[bytes]:
        """What to send for the records of one date, given the marks that were sent before."""
        was_edited = bool(sent - records.keys())
        readings, messages = {}, []
        for mark, record in records.items():
            try:
                if reading := self.source.reading(record):
                    reading.subject = self.subject
                    readings[mark] = reading
            except UnusableError as error:
                if mark not in sent:
                    unusable[error.reason] += 1
                    messages.append(self.source.unusable_form(record))
        standing = {one.source for one in readings.values() if one.value is not None}
        for mark, reading in readings.items():
            if reading.value is None and reading.source in standing:
                continue  # one of two copies was deleted, or the record was replaced
            if was_edited or mark not in sent:
                reading.corrects |= was_edited
                messages.append(msgspec.json.encode(reading))
        return messages


def _newest(dates: Collection[float], now_ms: int) -> float | None:
    # A record from the future must not move the window past real ones.
    return max((date for date in dates if date <= now_ms), default=None)


def rows_of(sent: Sent) -> dict[str, bytes]:
    """One row for each hour, so that a new record rewrites little."""
    hours = defaultdict[int, list[tuple[float, list[str]]]](list)
    for date, marks in sorted(sent.items()):
        hours[int(date // _ROW_MS)].append((date, sorted(marks)))
    return {str(hour): msgspec.json.encode(records) for hour, records in hours.items()}


_decode_row = msgspec.json.Decoder(list[tuple[float, frozenset[str]]]).decode


def sent_in(rows: Mapping[str, bytes]) -> Sent:
    return {date: marks for row in rows.values() for date, marks in _decode_row(row)}


async def follow(
    poller: Poller,
    interval_s: float,
    *,
    number: int = 1,
    once: bool = False,
    outlasts_refusal: bool = False,
    alarm: Callable[[str | None], None] | None = None,
) -> None:
    """Poll until cancelled, or until a refusal before the first success. Logs give `number`.

    The engine notices silence only from someone that it has met, so `alarm` is told of a feed
    that has never given a reading.
    """
    has_worked, retry_s, started_s = False, FIRST_RETRY_S, time.monotonic()
    while True:
        problem, is_refusal = "it lists no readings", False
        try:
            await poller.poll(clock_ms())
        except OSError as error:  # the source's or the sink's
            problem, is_refusal = str(error), isinstance(error, SourceError) and error.is_refusal
            is_hopeless = is_refusal and not has_worked and not outlasts_refusal
            if is_hopeless or (once and retry_s > 4 * FIRST_RETRY_S):
                raise
            asked_s = error.retry_after_s if isinstance(error, SourceError) else 0
            wait_s = max(retry_s * random.uniform(0.5, 1), min(asked_s, LONGEST_ASKED_WAIT_S))
            log.warning("%s", error, extra={"feed": number, "retry_in_s": round(wait_s, 1)})
            retry_s = min(2 * retry_s, LONGEST_RETRY_S)
        else:
            if not (has_worked or poller.has_readings):
                log.warning("the source lists no readings", extra={"feed": number})
            if once:
                return
            has_worked, retry_s, wait_s = True, FIRST_RETRY_S, interval_s
        if alarm and poller.has_readings:
            alarm(None)
        elif alarm and (is_refusal or time.monotonic() - started_s > FIRST_READING_WITHIN_S):
            alarm(f"The feed has given no reading yet ({problem}).")
        await asyncio.sleep(wait_s)
