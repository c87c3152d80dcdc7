"""Opens state of format 1, which kept of each episode only its id and its times."""

import struct
from typing import NamedTuple

import msgspec

from vitalmend.stream.clinical.episodes import Run, copied, distinct, open_runs
from vitalmend.stream.history.points import LEVEL_MASK, LEVEL_SHIFT, level_code
from vitalmend.stream.history.samples import COPY, Sample
from vitalmend.stream.live.alerts import TARGET
from vitalmend.stream.live.episode_log import (
    END_REASONS,
    Episode,
    describe,
    packed,
    shortened,
    unpacked,
)
from vitalmend.stream.live.episode_scan import Scan
from vitalmend.stream.live.parts import Chunk, Head, Notes, Stretch
from vitalmend.stream.live.state import Notice, Stream
from vitalmend.stream.messages import Alert
from vitalmend.stream.signals import AVERAGED, MMOL_L, to_level
from vitalmend.stream.time import FOREVER, NEVER

_COPY = struct.Struct("<qHhd?B")  # time, microseconds, UTC offset, value, is mmol/L, kind
_CLOSED = struct.Struct("<Bqqqq4x")  # rule, born, start, end, closed_at


class _Open(msgspec.Struct, array_like=True):
    rule: int
    born: int
    start: int
    end: int
    closed_at: int
    digest: int
    live: bool
    held: bool


class _Burst(msgspec.Struct, array_like=True):
    first: int
    last: int
    minute: tuple[int, int, float, int] | None  # first, last, sum and count; not yet a point
    utc_offset: int


class _Head(msgspec.Struct, array_like=True):
    applied: int
    revisions_since: int
    heard_at: int | None
    in_mmol: bool
    trimmed: bool
    provisional: bool
    sealed: int
    burden_at: int
    tail: Stretch  # with copies in place of readings aside
    open: list[_Open]
    bursts: list[_Burst] | None


class _Notes(msgspec.Struct, array_like=True):
    notices: dict[str, Notice] | None = None
    missed_targets: dict[str, int] | None = None
    outbox: list[Alert] | None = None
    checkpoint: int = NEVER
    checkpoint_runs: list[Run] = []
    thresholds: dict[str, float] | None = None


class OldStream(NamedTuple):
    """Today's parts as far as the old ones give them, and what `complete` needs."""

    head: Head
    notes: Notes
    chunks: list[Chunk]
    copies: list[Sample]
    bursts: list[_Burst]
    missed_targets: dict[str, int]


def read(head_part: bytes, notes_part: bytes | None, chunk_parts: list[bytes]) -> OldStream:
    old = msgspec.msgpack.decode(head_part, type=_Head)
    old_notes = msgspec.msgpack.decode(notes_part, type=_Notes) if notes_part else _Notes()
    old_chunks = [msgspec.msgpack.decode(part, type=Chunk) for part in chunk_parts]

    still_open = [
        Episode(
            one.rule,
            one.born,
            one.start,
            paged_at=(old.heard_at or one.start) if one.live else NEVER,
        )
        for one in old.open
    ]
    head = Head(
        old.applied,
        old.revisions_since,
        old.heard_at,
        timed_by_arrival=True,
        in_other_unit=old.in_mmol,
        trimmed=old.trimmed,
        provisional=NEVER if old.provisional else None,
        sealed=old.sealed,
        tail=(*old.tail[:4], b""),
        open=[shortened(one) for one in still_open],
        rhythm=None,
        forecast_at=None,
        outlook=None,
    )
    chunks = [
        Chunk(
            (*one.points[:4], b""), packed(Episode(*row) for row in _CLOSED.iter_unpack(one.closed))
        )
        for one in old_chunks
    ]
    for notice in (old_notes.notices or {}).values():
        notice.born = notice.event = notice.start
        notice.paged_at = old.heard_at or notice.start
    for run in old_notes.checkpoint_runs:
        run.readings, run.confirmed = int(run.measured_ms > 0), run.open
    notes = Notes(
        old_notes.notices,
        old_notes.outbox,
        old_notes.checkpoint,
        old_notes.checkpoint_runs,
        old_notes.thresholds,
    )
    packed_copies = b"".join([*(chunk.points[4] for chunk in old_chunks), old.tail[4]])
    copies = [
        Sample(
            time,
            micro,
            offset,
            value,
            mmol,
            to_level(value, MMOL_L) if mmol else value,
            kind,
            role=COPY,
        )
        for time, micro, offset, value, mmol, kind in _COPY.iter_unpack(packed_copies)
    ]
    return OldStream(head, notes, chunks, copies, old.bursts or [], old_notes.missed_targets or {})


def complete(stream: Stream, old: OldStream) -> None:
    """Work out from the loaded points what the old format did not store."""
    history = stream.history
    if stream.policy.signal.any_unit:  # its highest levels were stored in even steps
        for index, point in enumerate(history.points):
            code = level_code((point >> LEVEL_SHIFT & LEVEL_MASK) / history.scale, history.scale)
            history.points[index] = point & ~(LEVEL_MASK << LEVEL_SHIFT) | code << LEVEL_SHIFT
    aside = sorted(old.copies + _minutes(stream, old.bursts), key=lambda one: one.time)
    history.set_aside(NEVER, FOREVER, aside)
    stream.refresh()
    severities = {target.metric: target.severity for target in stream.policy.rules.targets}
    for metric, start in old.missed_targets.items():
        missed = Notice(start, severities.get(metric, "info"), born=start, event=start)
        missed.paged_at = stream.heard_at or start
        stream.put_notice(TARGET + metric, missed)
    _describe_episodes(stream)


def _minutes(stream: Stream, bursts: list[_Burst]) -> list[Sample]:
    """Make a point of each fast feed's minute that was still being summed."""
    history, minutes = stream.history, []
    for burst in bursts:
        if burst.minute is not None:
            first, last, total, count = burst.minute
            time, mean, offset = (first + last) // 2, total / count, burst.utc_offset
            if history.index_of(time) is None:
                history.insert(history.pack(time, mean, AVERAGED, 1, offset))
                minute = Sample(time, 0, offset, mean, False, mean, AVERAGED, count=count)
                minute.span_ms, minute.lowest, minute.highest = last - first, mean, mean
                minutes.append(minute)
    return minutes


def _describe_episodes(stream: Stream) -> None:
    """Give each its figures, and an event that the episodes around it share."""
    tracker, rules = stream.episodes, stream.policy.rules
    scan = Scan(stream.history, rules, copied(tracker.checkpoint_runs), tracker.checkpoint)
    scan.to_end()
    runs = {(run.rule, run.start): run for run in distinct(scan.ended + open_runs(scan.runs))}
    closed = unpacked(tracker.closed)
    everything = sorted(closed + tracker.open, key=lambda one: (one.start, one.rule))
    born = {(one.rule, one.start): one.born for one in everything}
    events: dict[bool, tuple[int, int]] = {}  # by side: the event, and when it closes
    for episode in everything:
        rule, run = rules.rules[episode.rule], runs.get((episode.rule, episode.start))
        if run is not None and run.end == episode.end:
            run.closed_at = episode.closed_at
            parent = born.get((rules.parents[run.rule] or 0, run.parent_start or NEVER), NEVER)
            describe(episode, run, rules, parent)
        else:  # it was judged by earlier thresholds, or today's rules join it to another
            episode.threshold, episode.urgent = (
                round(rule.threshold * 100),
                rule.severity == "urgent",
            )
            episode.end_reason = END_REASONS.index(None if episode.end == FOREVER else "recovered")
            episode.confirmed = True
        event, until = events.get(rule.low, (0, NEVER))
        episode.event = event if episode.start <= until else episode.born
        events[rule.low] = episode.event, max(until, episode.closed_at)
    tracker.closed = packed(closed)
