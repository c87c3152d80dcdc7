"""Remembers which episodes were published, so that a correction keeps their ids."""

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from vitalmend.stream.clinical.episodes import Run
from vitalmend.stream.clinical.rules import Rules
from vitalmend.stream.history.log import CHUNK_MS
from vitalmend.stream.messages import AlertState
from vitalmend.stream.time import FOREVER

_ROW = struct.Struct("<BqqqqI")  # the first six fields of an Entry
_CLOSED_AT = struct.Struct("<25xq4x")


class Entry(msgspec.Struct, array_like=True, gc=False):
    rule: int
    born: int  # its start when it was first published; the id is made from this
    start: int
    end: int = FOREVER
    closed_at: int = FOREVER
    digest: int = 0  # of what was last published
    live: bool = False
    held: bool = False  # late data contradict it, and the next reading will decide


class Change(NamedTuple):
    state: AlertState
    entry: Entry
    run: Run | None  # None for a retraction
    parent_born: int | None = None


class Ledger:
    __slots__ = ("closed", "open")

    def __init__(self) -> None:
        self.open: list[Entry] = []
        self.closed = b""  # packed rows

    def closed_entries(self) -> Iterator[Entry]:
        return (Entry(*row) for row in _ROW.iter_unpack(self.closed))

    def closing_chunks(self) -> list[int]:
        """For each row, the chunk of the history in which its episode was seen to end."""
        return [closed_at // CHUNK_MS for (closed_at,) in _CLOSED_AT.iter_unpack(self.closed)]

    def rows_in(self, chunk: int, chunks: list[int]) -> bytes:
        """The packed rows of one chunk, given `closing_chunks`."""
        starts = [row * _ROW.size for row, its in enumerate(chunks) if its == chunk]
        return b"".join([self.closed[start : start + _ROW.size] for start in starts])

    def take_closed(self, wanted: Callable[[int, int], bool]) -> list[Entry]:
        """Remove and return the ended episodes for which `wanted(start, closed_at)` holds."""
        rows = list(_ROW.iter_unpack(self.closed))
        taken = sorted([row for row in rows if wanted(row[2], row[4])])
        if taken:
            self.closed = b"".join([_ROW.pack(*row) for row in rows if row not in taken])
        return [Entry(*row) for row in taken]

    def reconcile(
        self,
        rules: Rules,
        before: list[Entry],
        found: list[Run],
        fresh: bool | None,
        still_beyond: Callable[[int], bool],
    ) -> list[Change]:
        """Replace the entries `before` with the episodes `found` over the same stretch.

        `fresh` is None for a late reading, which neither raises nor clears a live alarm.
        `still_beyond` says whether the newest reading is beyond a rule's threshold.
        """
        matched = {} if fresh is not None else self._keep_live(before, found, still_beyond)
        for same_start in (True, False):
            for number, run in enumerate(found):
                if before and number not in matched and (entry := _claim(before, run, same_start)):
                    matched[number] = entry
        changes = [Change("retracted", entry, None) for entry in before]

        entries: list[Entry] = []
        for number, run in enumerate(found):
            taken = [*matched.values(), *entries, *before] if number not in matched else []
            entries.append(matched.get(number) or self._new_entry(run, taken))
        for number, (run, entry) in enumerate(zip(found, entries, strict=True)):
            is_open = run.end == FOREVER
            live = entry.live if fresh is None else fresh and (entry.live or still_beyond(run.rule))
            live = live and is_open
            parent = self._parent_born(rules, run, found, entries)
            digest = _digest(run, parent)
            changed = digest != entry.digest or live != entry.live
            entry.start, entry.end, entry.closed_at = run.start, run.end, run.closed_at
            entry.digest, entry.live, entry.held = digest, live, False
            if is_open:
                self.open.append(entry)
            else:
                self.closed += _ROW.pack(*msgspec.structs.astuple(entry)[:6])
            if changed:
                state: AlertState = "updated" if number in matched else "started"
                changes.append(Change(state if is_open else "ended", entry, run, parent))
        return changes

    def _keep_live(
        self, before: list[Entry], found: list[Run], still_beyond: Callable[[int], bool]
    ) -> dict[int, Entry]:
        """A live alarm stays with its rule's open episode or, failing one, is held as it is."""
        still_open = {run.rule: number for number, run in enumerate(found) if run.end == FOREVER}
        matched = {}
        for entry in [entry for entry in before if entry.live]:
            if entry.rule in still_open:
                matched[still_open[entry.rule]] = entry
            elif entry.held or still_beyond(entry.rule):
                entry.held = True
                self.open.append(entry)
            else:
                continue
            before.remove(entry)
        return matched

    def _new_entry(self, run: Run, others: list[Entry]) -> Entry:
        known = (*others, *self.open, *self.closed_entries())
        taken = {entry.born for entry in known if entry.rule == run.rule}
        born = run.start
        while born in taken:
            born += 1
        return Entry(run.rule, born, run.start)

    def _parent_born(
        self, rules: Rules, run: Run, found: list[Run], entries: list[Entry]
    ) -> int | None:
        if run.parent_start is None:
            return None
        parent = (rules.parents[run.rule], run.parent_start)
        for other, entry in zip(found, entries, strict=True):
            if (other.rule, other.start) == parent:
                return entry.born
        ended = (entry for entry in self.closed_entries() if (entry.rule, entry.start) == parent)
        return next((entry.born for entry in ended), None)


def _claim(before: list[Entry], run: Run, same_start: bool) -> Entry | None:
    """Take the entry that `run` continues. Where several merge, the open one, else the first."""
    claimed = None
    for entry in before:
        if entry.rule == run.rule and (
            entry.start == run.start
            if same_start
            else entry.start <= run.end and run.start <= entry.end
        ):
            claimed = entry if claimed is None or entry.end == FOREVER else claimed
    if claimed is not None:
        before.remove(claimed)
    return claimed


def _digest(run: Run, parent: int | None) -> int:
    # Only numbers: their hashes, unlike those of text and None, are the same in every process.
    content = (
        run.start,
        run.end,
        run.end_reason == "recovered",
        run.measured_ms,
        run.filled_ms,
        round(run.extreme * 100),
        round(run.probability * 100),
        parent or 0,
    )
    return hash(content) & 0xFFFFFFFF
