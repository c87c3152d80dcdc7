"""An input partition whose subjects the engine holds, and the writes that are under way for it."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable

from aiokafka import ConsumerRecord, TopicPartition

from vitalmend.agent.kafka.state_log import Checkpoint, StateWriter

Write = Callable[[], Awaitable[None]]


class RebalancedError(Exception):
    """The group has moved on, so this worker may no longer own its partitions."""


class Partition:
    """Its writes go in order, apart from the other partitions', so it holds up no one else."""

    def __init__(
        self,
        place: TopicPartition,
        position: int,
        writer: StateWriter,
        state_end: int,
        checkpoint: Checkpoint,
    ) -> None:
        self.place, self.number = place, place.partition
        self.origin = f"{place.topic}/{place.partition}"
        self.position = position  # all input before this offset is published and stored
        self.read_to = position  # all input before this offset has gone to the backlog
        self.committed = -1
        self.last_read: ConsumerRecord | None = None
        self.order: ConsumerRecord | None = None  # to forget; it stands at `read_to`
        self.writer = writer
        self.state_end = state_end  # unless another worker has written to the state log
        self.checkpoint, self.checkpointed_at = checkpoint, time.monotonic()
        self.checked_from = checkpoint.checked_from
        self.may_have_orphans = False  # open alerts whose state is lost
        self.abandoned = False  # a write was given up, so the engine is ahead of the state log
        self.written = asyncio.Event()
        self.written.set()
        self._writes: deque[Write] = deque()
        self._writing_since = 0.0
        self._wanted = asyncio.Event()

    @property
    def settled(self) -> bool:
        """Whether all that the engine has done for it is written."""
        return self.written.is_set() and not self.abandoned

    @property
    def stalled_s(self) -> float:
        return 0.0 if self.written.is_set() else time.monotonic() - self._writing_since

    def queue(self, write: Write) -> None:
        if self.abandoned:
            return
        if self.settled:
            self._writing_since = time.monotonic()
        self._writes.append(write)
        self.written.clear()
        self._wanted.set()

    async def run_writes(self) -> None:
        """Runs until it is cancelled, or until a write fails."""
        try:
            while await self._wanted.wait():
                while self._writes:
                    await self._writes[0]()
                    self._writes.popleft()
                    self._writing_since = time.monotonic()
                self._wanted.clear()
                self.written.set()
        except RebalancedError:
            pass
        finally:
            self.abandoned = bool(self._writes)
            self.written.set()
