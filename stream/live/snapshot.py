"""A stream as named parts of bytes, split by time so that a reading rewrites little.

    SIGNAL         the head: positions, open episodes and the newest points
    SIGNAL/CHUNK   three hours of points, and the episodes that ended in them
    SIGNAL/notes   what changes seldom

Each part is a format byte, then a MessagePack array. Points are `history.py`'s, little-endian.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import msgspec
import numpy as np

from vitalmend.stream.clinical.episodes import Run
from vitalmend.stream.clinical.rules import rules_for
from vitalmend.stream.history.copies import Burst, Copies
from vitalmend.stream.history.log import CHUNK_MS, TIME_SHIFT, History
from vitalmend.stream.live.episode_ids import Entry
from vitalmend.stream.live.state import Notice, Stream
from vitalmend.stream.messages import Alert
from vitalmend.stream.signals import MMOL_L, SIGNALS
from vitalmend.stream.time import FOREVER, NEVER

FORMAT = 1

_LONGEST_TAIL = 12  # points in the head; balances its size against rewrites of a chunk
_FORMAT_BYTE = bytes([FORMAT])
_encode = msgspec.msgpack.Encoder().encode


class StateError(ValueError):
    """Stored state that cannot be opened."""


class NewerFormatError(StateError):
    pass


_Points = tuple[int, bytes, bytes, bytes, bytes]  # base, points, intervals, microseconds, copies


class _Head(msgspec.Struct, array_like=True, gc=False):
    applied: int
    revisions_since: int
    heard_at: int | None
    in_mmol: bool
    trimmed: bool
    provisional: bool
    sealed: int
    burden_at: int
    tail: _Points
    open: list[Entry]
    bursts: list[Burst] | None


class _Chunk(msgspec.Struct, array_like=True, gc=False):
    points: _Points
    closed: bytes


class _Notes(msgspec.Struct, array_like=True, gc=False):
    notices: dict[str, Notice] | None
    missed_targets: dict[str, int] | None
    outbox: list[Alert] | None
    checkpoint: int
    checkpoint_runs: list[Run]
    thresholds: dict[str, float] | None  # that the points were judged by, if not the usual ones


def write_changes(stream: Stream, parts: dict[str, bytes | None]) -> None:
    """Add the parts that changed since the last call. None deletes one."""
    history = stream.history
    points = history.points
    if len(points) > _LONGEST_TAIL and history.time_at(-_LONGEST_TAIL - 1) > history.sealed:
        # Copies may follow the last sealed point.
        for chunk in history.chunks(history.sealed + (history.copies is None), FOREVER):
            history.touch_chunk(chunk * CHUNK_MS)
        history.sealed = stream.newest
    if history.touched:
        closing = stream.episodes.closing_chunks()
        for chunk in sorted(history.touched):
            parts[f"{stream.signal}/{chunk}"] = _chunk(stream, chunk, closing)
        history.touched = None
    if stream.notes_changed:
        parts[f"{stream.signal}/notes"] = _notes(stream)
    parts[stream.signal] = _head(stream)
    stream.changed = stream.notes_changed = False


def whole(stream: Stream) -> dict[str, bytes]:
    history, closing = stream.history, stream.episodes.closing_chunks()
    parts = {
        f"{stream.signal}/{chunk}": content
        for chunk in sorted({*history.chunks(NEVER, FOREVER), *closing})
        if (content := _chunk(stream, chunk, closing))
    }
    return parts | {f"{stream.signal}/notes": _notes(stream), stream.signal: _head(stream)}


def part_names(stream: Stream) -> list[str]:
    """Every part that may have been stored."""
    return [*whole(stream), *(f"{stream.signal}/{c}" for c in stream.history.touched or ())]


def read(parts: Mapping[str, bytes], new_stream: Callable[[str], Stream]) -> Iterator[Stream]:
    """The streams in one subject's parts. Chunks with no head are passed over."""
    for content in parts.values():
        if content[:1] > _FORMAT_BYTE:
            raise NewerFormatError(
                f"the state has format {content[0]}, and this version reads up to {FORMAT}: "
                "run the newer vitalmend that wrote it"
            )
    for signal in SIGNALS:
        if signal in parts:
            stream = new_stream(signal)
            try:
                _load(stream, parts)
            except (ValueError, OverflowError) as error:
                raise StateError(f"the stored state is damaged: {error}") from error
            yield stream


def _load(stream: Stream, parts: Mapping[str, bytes]) -> None:
    history, episodes = stream.history, stream.episodes
    head = msgspec.msgpack.decode(parts[stream.signal][1:], type=_Head)
    stream.applied, stream.revision = head.applied, head.applied + head.revisions_since
    stream.heard_at, stream.bursts = head.heard_at, head.bursts
    stream.provisional, stream.burden_at = head.provisional, head.burden_at
    stream.unit = MMOL_L if head.in_mmol else stream.unit
    history.trimmed, history.sealed, history.base = head.trimmed, head.sealed, head.tail[0]
    episodes.open, episodes.runs = head.open, None

    chunks, thresholds = {}, None
    for name, content in parts.items():
        signal, _, part = name.partition("/")
        if signal == stream.signal and part == "notes":
            notes = msgspec.msgpack.decode(content[1:], type=_Notes)
            stream.notices, stream.missed_targets = notes.notices, notes.missed_targets
            stream.outbox, thresholds = notes.outbox, notes.thresholds
            episodes.checkpoint, episodes.checkpoint_runs = notes.checkpoint, notes.checkpoint_runs
        elif signal == stream.signal and part:
            chunks[int(part)] = msgspec.msgpack.decode(content[1:], type=_Chunk)
    if thresholds != stream.policy.rules.moved_thresholds:
        stream.policy = replace(
            stream.policy, rules=rules_for(stream.signal, "default", thresholds)
        )
    stretches = [*(chunks[chunk].points for chunk in sorted(chunks)), head.tail]
    # `frombytes` leaves room to grow: else the next reading moves the log, and leaves a hole.
    for place, log in enumerate((history.points, history.intervals, history.microseconds)):
        log.frombytes(
            b"".join([_moved(own[place], base - history.base) for base, *own in stretches])
        )
    if copies := b"".join([stretch[-1] for stretch in stretches]):
        history.copies = Copies(copies)
    episodes.closed = b"".join([chunks[chunk].closed for chunk in sorted(chunks)])
    stream.refresh()
    stream.schedule()


def _moved(log: bytes, by_ms: int) -> bytes:
    if not by_ms:
        return log
    return bytes(np.frombuffer(log, "<u8") + np.uint64((by_ms << TIME_SHIFT) % 2**64))


def _points(history: History, start: int, stop: int) -> _Points:
    copies = history.copies.between(start, stop) if history.copies else b""
    return history.base, *history.stretch(start, stop), copies


def _head(stream: Stream) -> bytes:
    history = stream.history
    head = _Head(
        stream.applied,
        stream.revision - stream.applied,
        stream.heard_at,
        stream.unit == MMOL_L,
        history.trimmed,
        stream.provisional,
        history.sealed,
        stream.burden_at,
        _points(history, history.sealed + 1, FOREVER),
        stream.episodes.open,
        stream.bursts,
    )
    return _FORMAT_BYTE + _encode(head)


def _chunk(stream: Stream, chunk: int, closing: list[int]) -> bytes | None:
    history, start = stream.history, chunk * CHUNK_MS
    closed = stream.episodes.rows_in(chunk, closing) if chunk in closing else b""
    points = _points(history, start, min(start + CHUNK_MS, history.sealed + 1))
    if not points[1] and not closed:
        return None
    return _FORMAT_BYTE + _encode(_Chunk(points, closed))


def _notes(stream: Stream) -> bytes:
    episodes = stream.episodes
    notes = _Notes(
        stream.notices,
        stream.missed_targets,
        stream.outbox,
        episodes.checkpoint,
        episodes.checkpoint_runs,
        stream.policy.rules.moved_thresholds,
    )
    return _FORMAT_BYTE + _encode(notes)
