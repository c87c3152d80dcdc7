"""Input that has reached the box, until its sender is told what became of it."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from vitalmend.agent.feeds.sink import Payload, Position
from vitalmend.agent.host.records import PlainRecord
from vitalmend.agent.host.steps import Step
from vitalmend.stream.messages import Rejected
from vitalmend.stream.readings import Reading

ORIGIN = "readings"


@dataclass(eq=False)
class Delivery:
    """The messages that one sender handed over together."""

    outstanding: int
    position: Position | None = None
    digest: bytes | None = None  # of its message, if it has only one
    accepted: int = 0  # readings, repeats included
    rejected: list[Rejected] = field(default_factory=list)
    # It ends with None once all is on disk, or with the reason why it is not.
    outcome: asyncio.Future[OSError | None] = field(default_factory=asyncio.Future)

    async def stored(self) -> None:
        if failure := await asyncio.shield(self.outcome):
            raise OSError(str(failure))


class Inbox:
    """Numbers the messages as a broker would, since revisions are made from those numbers."""

    def __init__(self, next_offset: int, last_input: bytes | None) -> None:
        """`last_input` is the digest of the message before `next_offset`, from the store."""
        self.next_offset = next_offset
        self._last_input = last_input
        self._arrived: list[PlainRecord] = []
        self._deliveries: dict[int, Delivery] = {}  # by offset, rising
        self._finished: list[Delivery] = []
        self._newest_done: tuple[int, bytes | None] = (next_offset - 1, last_input)

    def __len__(self) -> int:
        return len(self._deliveries)

    @property
    def first_offset(self) -> int:
        """All input before it is done."""
        return next(iter(self._deliveries), self.next_offset)

    @property
    def progress(self) -> tuple[int, bytes | None]:
        """What a store keeps in order to make the next `Inbox`."""
        offset, digest = self._newest_done
        return offset + 1, digest

    def add(self, payloads: Sequence[Payload], position: Position | None, now: int) -> Delivery:
        delivery = Delivery(len(payloads), position)
        if len(payloads) == 1:
            delivery.digest = _digest(payloads[0])
            # A crash came between the commit and the answer, and the sender has tried again.
            # Under its old number, the engine knows the message for a repeat.
            self.next_offset -= delivery.digest == self._last_input
        for value, key in payloads:
            self._arrived.append(PlainRecord(self.next_offset, now, key, value))
            self._deliveries[self.next_offset] = delivery
            self.next_offset += 1
            self._last_input = None
        if not payloads:
            self._finished.append(delivery)
        return delivery

    def take_arrived(self) -> dict[str, list[PlainRecord]]:
        arrived, self._arrived = self._arrived, []
        return {ORIGIN: arrived}

    def finish(self, step: Step) -> list[Delivery]:
        """The deliveries that the engine has now had whole."""
        finished, self._finished = self._finished, []
        if step.batch is not None:
            for arrival in step.batch.arrivals:
                self._deliveries[arrival.offset].accepted += isinstance(arrival.reading, Reading)
            undecoded = set(map(id, step.batch.rejected))
            for entry in step.output.rejected:
                if delivery := self._deliveries.get(entry.offset):
                    delivery.rejected.append(entry)
                    delivery.accepted -= id(entry) not in undecoded
                    delivery.digest = None  # a second try may fare better
            for record in step.batch.records.get(ORIGIN, ()):
                delivery = self._deliveries.pop(record.offset)
                if record.offset >= self._newest_done[0]:
                    self._newest_done = record.offset, delivery.digest
                delivery.outstanding -= 1
                if not delivery.outstanding:
                    finished.append(delivery)
        return finished


def _digest(payload: Payload) -> bytes:
    digest = hashlib.sha256(repr(payload.key).encode())
    digest.update(payload.value)
    return digest.digest()[:16]
