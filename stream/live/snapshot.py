"""Writes a stream as named parts of bytes, and reads it back. `parts.py` has the format."""

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import msgspec
import numpy as np

from vitalmend.models.durations import DAY_MS
from vitalmend.stream.clinical.rules import rules_for
from vitalmend.stream.history.log import CHUNK_MS, History
from vitalmend.stream.history.points import TIME_SHIFT
from vitalmend.stream.history.samples import SampleLog
from vitalmend.stream.history.sources import Sources
from vitalmend.stream.live import format1
from vitalmend.stream.live.episode_log import lengthened, shortened
from vitalmend.stream.live.parts import (
    CHUNKS_A_DAY,
    FORMAT,
    Chunk,
    Head,
    Notes,
    Stretch,
    chunks_named,
    chunks_of_day,
    name_of,
    stored_with,
)
from vitalmend.stream.live.state import Stream
from vitalmend.stream.signals import SIGNALS
from vitalmend.stream.time import FOREVER, NEVER

_LONGEST_TAIL = 12  # points in the head; balances its size against rewrites of a chunk
_FORMAT_BYTE = bytes([FORMAT])
_encode = msgspec.msgpack.Encoder().encode
_decode_head, _decode_chunk, _decode_notes = (
    msgspec.msgpack.Decoder(Head).decode,
    msgspec.msgpack.Decoder(Chunk).decode,
    msgspec.msgpack.Decoder(Notes).decode,
)


class StateError(ValueError):
    """Stored state that cannot be opened."""


class NewerFormatError(StateError):
    pass


def write_changes(stream: Stream, parts: dict[str, bytes | None]) -> None:
    """Add the parts that changed since the last call. None deletes one."""
    history = stream.recent
    if len(history.points) > _LONGEST_TAIL and history.time_at(-_LONGEST_TAIL - 1) > history.sealed:
        # Where there are readings aside, the newest point may be a minute that is still changing.
        sealed = history.time_at(-2) if history.aside else stream.newest
        for chunk in history.chunks(history.sealed + 1, sealed + 1):
            history.touch_chunk(chunk * CHUNK_MS)
        history.sealed = sealed
    if (split_days := _days_to_split(history)) != stream.split_days:
        _regroup(stream, split_days, parts)
    if history.touched:
        parts.update(_parts_holding(stream, history.touched, split_days))
        history.touched = None
    if stream.mark_saved():
        parts[f"{stream.signal}/notes"] = _notes(stream)
    parts[stream.signal] = _head(stream)


def whole(stream: Stream) -> dict[str, bytes]:
    parts = _parts_holding(stream, _held_chunks(stream), _days_to_split(stream.recent))
    held = {name: content for name, content in parts.items() if content}
    return held | {f"{stream.signal}/notes": _notes(stream), stream.signal: _head(stream)}


def part_names(stream: Stream) -> list[str]:
    """Every part that may have been stored."""
    chunks = [*_held_chunks(stream), *(stream.recent.touched or ())]
    return [*_groups(stream, chunks, stream.split_days), f"{stream.signal}/notes", stream.signal]


def _held_chunks(stream: Stream) -> list[int]:
    return [*stream.history.chunks(NEVER, FOREVER), *stream.episodes.closing_chunks()]


def _groups(stream: Stream, chunks: Iterable[int], split_days: tuple[int, ...]) -> dict[str, range]:
    """The parts that hold these chunks, each with all of its own."""
    groups = dict.fromkeys(stored_with(chunk, split_days) for chunk in sorted(chunks))
    return {f"{stream.signal}/{name_of(group)}": group for group in groups}


def _days_to_split(history: History) -> tuple[int, ...]:
    return () if history.sealed == NEVER else (history.sealed // DAY_MS,)


def _regroup(stream: Stream, split_days: tuple[int, ...], parts: dict[str, bytes | None]) -> None:
    """Delete the parts of each day that is to be stored in the other way, and have it rewritten."""
    history, closing = stream.history, stream.episodes.closing_chunks()
    for day in set(split_days).symmetric_difference(stream.split_days):
        parts.update(dict.fromkeys(_groups(stream, chunks_of_day(day), stream.split_days)))
        for chunk in (*history.chunks(day * DAY_MS, (day + 1) * DAY_MS), *closing):
            if chunk in chunks_of_day(day):
                history.touch_chunk(chunk * CHUNK_MS)
    stream.split_days = split_days


def _parts_holding(
    stream: Stream, chunks: Iterable[int], split_days: tuple[int, ...]
) -> dict[str, bytes | None]:
    closing, groups = stream.episodes.closing_chunks(), _groups(stream, chunks, split_days)
    return {name: _chunk(stream, group, closing) for name, group in groups.items()}


def read(parts: Mapping[str, bytes], new_stream: Callable[[str], Stream]) -> Iterator[Stream]:
    """The streams in one subject's parts. Chunks with no head are passed over."""
    by_signal: dict[str, dict[str, bytes]] = {}
    for name, content in parts.items():
        if content[:1] > _FORMAT_BYTE:
            raise NewerFormatError(
                f"the state has format {content[0]}, and this version reads up to {FORMAT}: "
                "run the newer vitalmend that wrote it"
            )
        signal, _, part = name.partition("/")
        by_signal.setdefault(signal, {})[part] = content
    for signal in SIGNALS:
        if "" in (own := by_signal.get(signal, {})):
            stream = new_stream(signal)
            try:
                _read_stream(stream, own)
            except (ValueError, OverflowError, IndexError, struct.error) as error:
                raise StateError(f"the stored state is damaged: {error}") from error
            yield stream


def _read_stream(stream: Stream, parts: dict[str, bytes]) -> None:
    head, notes = parts.pop(""), parts.pop("notes", None)
    groups = {name: chunks_named(name) for name in parts}
    in_order = [parts[name][1:] for name in sorted(parts, key=lambda name: groups[name].start)]
    chunks = [group.start for group in groups.values() if len(group) == 1]
    stream.split_days = tuple({chunk // CHUNKS_A_DAY for chunk in chunks})
    if head[:1] == _FORMAT_BYTE:
        decoded = _decode_notes(notes[1:]) if notes else Notes()
        _load(stream, _decode_head(head[1:]), decoded, list(map(_decode_chunk, in_order)))
        return
    old = format1.read(head[1:], notes and notes[1:], in_order)
    _load(stream, old.head, old.notes, old.chunks)
    format1.complete(stream, old)
    # A stream's parts are stored together, so none of the old format will be left.
    for chunk in {*chunks, *stream.history.chunks(NEVER, FOREVER)}:
        stream.history.touch_chunk(chunk * CHUNK_MS)
    stream.mark_notes_changed()


def _load(stream: Stream, head: Head, notes: Notes, chunks: list[Chunk]) -> None:
    history, episodes, signal = stream.history, stream.episodes, stream.policy.signal
    stream.resume_at(head.applied, head.applied + head.revisions_since)
    stream.heard_at, stream.timed_by_arrival = head.heard_at, head.timed_by_arrival
    stream.provisional, stream.rhythm, stream.outlook = head.provisional, head.rhythm, head.outlook
    stream.forecast_at = NEVER if head.forecast_at is None else head.forecast_at
    stream.unit = (head.in_other_unit and signal.other_unit) or signal.unit
    stream.notices, stream.outbox = notes.notices, notes.outbox
    if notes.thresholds != stream.policy.rules.moved_thresholds:
        rules = rules_for(stream.signal, "default", notes.thresholds)
        stream.policy = replace(stream.policy, rules=rules)

    history.trimmed, history.sealed, history.base = head.trimmed, head.sealed, head.tail[0]
    stretches = [*(_rebased(chunk.points, history.base) for chunk in chunks), head.tail]
    _, *logs = zip(*stretches, strict=True)
    points, intervals, microseconds, aside = map(b"".join, logs)
    # `frombytes` leaves room to grow: else the next reading moves the log, and leaves a hole.
    history.points.frombytes(points)
    history.intervals.frombytes(intervals)
    history.microseconds.frombytes(microseconds)
    history.aside = SampleLog(aside) if aside else None
    if notes.sources is not None:
        history.sources = Sources()
        history.sources.known, history.sources.leaders = notes.sources, notes.leaders

    episodes.open, episodes.runs = list(map(lengthened, head.open)), None
    episodes.closed = b"".join([chunk.closed for chunk in chunks])
    episodes.checkpoint, episodes.checkpoint_runs = notes.checkpoint, notes.checkpoint_runs
    stream.refresh()
    if history.points:
        stream.due = stream.hour_after(stream.newest)


def _rebased(stretch: Stretch, base: int) -> Stretch:
    if stretch[0] == base:
        return stretch
    shift = np.uint64((stretch[0] - base << TIME_SHIFT) % 2**64)
    points, intervals, microseconds = (
        (np.frombuffer(log, "<u8") + shift).tobytes() for log in stretch[1:4]
    )
    return base, points, intervals, microseconds, stretch[4]


def _stretch(history: History, start: int, stop: int) -> Stretch:
    aside = history.aside.between(start, stop) if history.aside else b""
    return history.base, *history.stretch(start, stop), aside


def _head(stream: Stream) -> bytes:
    history = stream.recent
    head = Head(
        stream.applied,
        stream.revision - stream.applied,
        stream.heard_at,
        stream.timed_by_arrival,
        stream.in_other_unit,
        history.trimmed,
        stream.provisional,
        history.sealed,
        _stretch(history, history.sealed + 1, FOREVER),
        [shortened(one) for one in stream.episodes.open],
        stream.rhythm,
        None if stream.forecast_at == NEVER else stream.forecast_at,
        stream.outlook,
    )
    return _FORMAT_BYTE + _encode(head)


def _chunk(stream: Stream, chunks: range, closing: list[int]) -> bytes | None:
    start, stop = chunks.start * CHUNK_MS, chunks.stop * CHUNK_MS
    history = stream.history_since(start)
    closed = stream.episodes.rows_in(chunks, closing)
    points = _stretch(history, start, max(min(stop, history.sealed + 1), start))
    if not points[1] and not points[4] and not closed:
        return None
    return _FORMAT_BYTE + _encode(Chunk(points, closed))


def _notes(stream: Stream) -> bytes:
    episodes, sources = stream.episodes, stream.recent.sources
    notes = Notes(
        stream.notices,
        stream.outbox,
        episodes.checkpoint,
        episodes.checkpoint_runs,
        stream.policy.rules.moved_thresholds,
        sources.known if sources else None,
        sources.leaders if sources else [],
    )
    return _FORMAT_BYTE + _encode(notes)
