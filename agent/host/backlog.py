"""Input that waits for the engine, and the order in which it is taken.

A long message is a backfill, and a fresh reading is a short one. So short messages go first, and
long ones wait, shortest first. No message passes an earlier one about the same subject.
"""

import heapq
import zlib
from collections import deque
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field

from vitalmend.agent.host.records import Batch, PlainRecord, Record, subjects_in
from vitalmend.stream.inputs.decoding import Decoder

LONG_BYTES = 2048
_BACKFILL_BYTES = 128 << 10  # a batch this large takes on no more, which keeps memory's peak low

MOST_RECORDS = 50_000  # at either limit the source should stop reading ahead
MOST_BYTES = 192 << 20
_COMPRESS_FROM_BYTES = 64 << 20


@dataclass(eq=False, slots=True)
class _Deferred:
    record: Record
    subjects: set[str]
    length: int
    compressed: bool
    blockers: int = 0  # its subjects that have an earlier message deferred


@dataclass
class _Queue:
    """One origin's messages."""

    prompt: deque[Record] = field(default_factory=deque)
    deferred: dict[int, _Deferred] = field(default_factory=dict)  # by offset, rising
    by_subject: dict[str, deque[_Deferred]] = field(default_factory=dict)
    unblocked: list[tuple[int, int]] = field(default_factory=list)  # a heap: length class, offset
    size: int = 0

    def defer(self, waiting: _Deferred) -> None:
        self.deferred[waiting.record.offset] = waiting
        for subject in waiting.subjects:
            line = self.by_subject.setdefault(subject, deque())
            waiting.blockers += bool(line)
            line.append(waiting)
        self._offer(waiting)

    def _offer(self, waiting: _Deferred) -> None:
        if not waiting.blockers:
            heapq.heappush(self.unblocked, (waiting.length.bit_length(), waiting.record.offset))

    def draw_prompt(self) -> Iterator[Record]:
        while self.prompt:
            record = self.prompt.popleft()
            self.size -= len(record.value or b"")
            yield record

    def next_deferred(self) -> tuple[int, int] | None:
        """Its rank, if one may go. An earlier prompt message could be about the same subject."""
        if self.unblocked and not (self.prompt and self.prompt[0].offset < self.unblocked[0][1]):
            return self.unblocked[0]
        return None

    def take_deferred(self) -> Record:
        waiting = self.deferred.pop(heapq.heappop(self.unblocked)[1])
        for subject in waiting.subjects:
            line = self.by_subject[subject]
            line.popleft()
            if line:
                line[0].blockers -= 1
                self._offer(line[0])
            else:
                del self.by_subject[subject]
        record, value = waiting.record, waiting.record.value or b""
        self.size -= len(value)
        return _with_value(record, zlib.decompress(value)) if waiting.compressed else record


class Backlog:
    """Change it only on the engine's thread. An origin is a run of rising offsets: a partition."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._queues: dict[str, _Queue] = {}
        self.held: Container[str] = ()  # origins that are not to be drawn on for now

    def __len__(self) -> int:
        return sum(len(queue.prompt) + len(queue.deferred) for queue in [*self._queues.values()])

    @property
    def size(self) -> int:
        return sum(queue.size for queue in [*self._queues.values()])

    @property
    def full(self) -> bool:
        return len(self) >= MOST_RECORDS or self.size >= MOST_BYTES

    @property
    def has_work(self) -> bool:
        return any(queue.prompt or queue.deferred for _, queue in self._free())

    @property
    def has_backfills(self) -> bool:
        return any(queue.deferred for _, queue in self._free())

    def _free(self) -> list[tuple[str, _Queue]]:
        return [item for item in [*self._queues.items()] if item[0] not in self.held]

    def first_offset(self, origin: str) -> int | None:
        """All of the origin's input before this offset has been taken. None if nothing waits."""
        queue = self._queues.get(origin) or _Queue()
        firsts = [queue.prompt[0].offset] if queue.prompt else []
        firsts += [next(iter(queue.deferred))] if queue.deferred else []
        return min(firsts, default=None)

    def add(self, origin: str, records: Sequence[Record]) -> None:
        queue = self._queues.get(origin) or self._queues.setdefault(origin, _Queue())
        lengths = [len(record.value or b"") for record in records]
        if not queue.deferred and max(lengths, default=0) < LONG_BYTES:
            queue.prompt.extend(records)
            queue.size += sum(lengths)
            return
        crowded = self.size + sum(lengths) >= _COMPRESS_FROM_BYTES
        for record, length in zip(records, lengths, strict=True):
            subjects = subjects_in(record, self._decoder)
            if length < LONG_BYTES and queue.by_subject.keys().isdisjoint(subjects):
                queue.prompt.append(record)
                queue.size += length
                continue
            compressed = crowded and length >= LONG_BYTES
            kept = (
                _with_value(record, zlib.compress(record.value or b"", 1)) if compressed else record
            )
            queue.defer(_Deferred(kept, subjects, length, compressed))
            queue.size += len(kept.value or b"")

    def drop(self, origin: str) -> None:
        self._queues.pop(origin, None)

    def take(self) -> Batch:
        """The next batch. Origins take turns to go first."""
        batch, decoder = Batch(), self._decoder
        for origin, queue in self._free():
            self._queues[origin] = self._queues.pop(origin)
            batch.fill(origin, queue.draw_prompt(), decoder)
            if batch.full:
                break
        # At least one, so that a flood of short messages cannot hold a backfill up for ever.
        while ranks := [
            (rank, origin) for origin, queue in self._free() if (rank := queue.next_deferred())
        ]:
            origin = min(ranks)[1]
            record = self._queues[origin].take_deferred()
            batch.fill(origin, [record], decoder)
            if batch.full or batch.size >= _BACKFILL_BYTES:
                break
        return batch


def _with_value(record: Record, value: bytes) -> Record:
    return PlainRecord(record.offset, record.timestamp, record.key, value)
