"""Follows a Nightscout site: each entry is published once, however late it was uploaded."""

import asyncio
import logging
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec

from vitalmend.agent.feeds.nightscout_site import Site, SiteError, date_of
from vitalmend.stream.inputs.payloads.entries import NotAReadingError
from vitalmend.stream.inputs.payloads.nightscout import entry_reading
from vitalmend.stream.readings import InputError, Reading, UnusableError

log = logging.getLogger(__name__)

STATE_FORMAT = 1
RECENT_MS = 3 * 3_600_000  # read again at every poll: sensors backfill this much on their own
SWEEP_EVERY_MS = 15 * 60_000  # the whole span is read again, for phones that were offline
FIRST_RETRY_S, LONGEST_RETRY_S, LONGEST_ASKED_WAIT_S = 1.0, 120.0, 900.0

Send = Callable[[list[Reading]], Awaitable[object]]


class Progress(msgspec.Struct):
    """What the broker has acknowledged. API v1 does not say when an entry was uploaded."""

    format: int
    feed: str  # the site, the subject and the topic
    handled: set[tuple[float, str]] = set()  # each entry's date, and its type and value


class Follower:
    def __init__(
        self, site: Site, send: Send, subject: str, span_ms: int, progress: Progress
    ) -> None:
        self._site = site
        self._send = send
        self._subject = subject
        self._span_ms = span_ms
        self.progress = progress
        self._swept_ms: int | None = None

    async def poll(self, now_ms: int) -> int:
        """Publish what is new, oldest first. Returns the number of readings."""
        handled = self.progress.handled
        # An entry from the future must not move the window past real ones.
        newest = max((date for date, _ in handled if date <= now_ms), default=None)
        if newest is None:
            newest = await self._site.newest_date(now_ms) or now_ms
        sweeps = self._swept_ms is None or not 0 <= now_ms - self._swept_ms < SWEEP_EVERY_MS
        span_start = max(1, int(newest) - self._span_ms)
        since = span_start if sweeps else max(span_start, int(newest) - RECENT_MS)
        entries = {
            (date_of(entry), f"{entry.get('type')} {entry.get('sgv')}"): entry
            for entry in await self._site.entries_since(since)
        }
        new = sorted(entries.keys() - handled)
        readings, unusable = [], Counter[str]()
        for key in new:
            try:
                reading = entry_reading(entries[key])
            except NotAReadingError:
                continue
            except UnusableError as error:
                unusable[error.reason] += 1
                continue
            reading.subject = self._subject
            readings.append(reading)
        if readings:
            await self._send(readings)
            log.info("published readings", extra={"count": len(readings)})
        for reason, count in unusable.items():
            log.warning("skipped entries", extra={"reason": reason, "count": count})
        self.progress.handled = {key for key in handled.union(new) if key[0] >= span_start}
        if sweeps:
            self._swept_ms = now_ms
        return len(readings)


async def follow(
    follower: Follower, interval_s: float, state_file: Path | None, once: bool = False
) -> None:
    """Poll until cancelled. Only a refusal before the first success ends it, or `once`."""
    has_worked, retry_s = False, FIRST_RETRY_S
    while True:
        before = follower.progress.handled
        try:
            await follower.poll(time.time_ns() // 1_000_000)
        except OSError as error:  # the site's or the broker's
            is_refusal = isinstance(error, SiteError) and error.is_refusal
            if (is_refusal and not has_worked) or (once and retry_s > 4 * FIRST_RETRY_S):
                raise
            asked_s = error.retry_after_s if isinstance(error, SiteError) else 0
            wait_s = max(retry_s * random.uniform(0.5, 1), min(asked_s, LONGEST_ASKED_WAIT_S))
            log.warning("%s", error, extra={"retry_in_s": round(wait_s, 1)})
            retry_s = min(2 * retry_s, LONGEST_RETRY_S)
        else:
            if state_file and follower.progress.handled != before:
                save_progress(follower.progress, state_file)
            if once:
                return
            has_worked, retry_s, wait_s = True, FIRST_RETRY_S, interval_s
        await asyncio.sleep(wait_s)


def load_progress(feed: str, state_file: Path | None) -> Progress:
    if state_file is None or not state_file.exists():
        return Progress(STATE_FORMAT, feed)
    try:
        progress = msgspec.json.decode(state_file.read_bytes(), type=Progress)
    except (msgspec.DecodeError, ValueError):
        progress = None
    if progress is None or progress.format != STATE_FORMAT:
        raise InputError(f"{state_file} is not a state file of this version: name another")
    if progress.feed != feed:
        raise InputError(f"{state_file} is for another site, subject or topic: name another")
    return progress


def save_progress(progress: Progress, state_file: Path) -> None:
    state_file.parent.mkdir(parents=True, exist_ok=True)
    draft = state_file.with_name(f"{state_file.name}.new")
    draft.touch(mode=0o600)  # it holds readings
    draft.write_bytes(msgspec.json.encode(progress))
    draft.replace(state_file)
