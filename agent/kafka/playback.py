"""Plays a recording onto the input topic."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from aiokafka import TopicPartition

from vitalmend.agent.kafka.clients import BrokerError
from vitalmend.agent.kafka.progress import POLL_S, Progress, watch_progress
from vitalmend.agent.kafka.sender import ReadingSender
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.topics import is_embedded
from vitalmend.stream.readings import Fault, Reading

if TYPE_CHECKING:
    from vitalmend.stream.inputs.recording import Recording

_CHUNK = 2000
_UNREAD_BYTES = 4 << 20  # per partition; the embedded broker drops records past 5 MiB
PATIENCE_S = 20.0  # longer than a rebalance


def play(settings: KafkaSettings, recording: "Recording", speed: float | None) -> None:
    """Send every reading, at `speed` times the recorded pace, or else as fast as is safe."""
    asyncio.run(_play(settings, recording, speed))


async def _play(settings: KafkaSettings, recording: "Recording", speed: float | None) -> None:
    async with ReadingSender(settings) as sender, watch_progress(settings) as progress:
        limited, sent = await is_embedded(settings), 0
        record_bytes = 0.0
        async for readings in paced(recording, speed, _CHUNK):
            outbox = sender.pack(readings)
            for place, (records, size) in outbox.sizes().items() if limited else ():
                record_bytes = max(record_bytes, size / records)
                if not await _room(progress, place, (_UNREAD_BYTES - size) / record_bytes):
                    raise BrokerError(
                        f"stopped after {sent:,} of {len(recording.readings):,} readings: the "
                        "embedded broker is full, and no agent is reading it. Start "
                        "`vitalmend run` first"
                    )
            await sender.send_packed(outbox)
            sent += len(readings)


async def _room(progress: Progress, place: TopicPartition, most_unread: float) -> bool:
    """Wait until few enough records are unread. False if the agent makes no headway."""
    before, deadline = None, 0.0
    while (unread := await progress.unread(place)) > most_unread:
        if unread != before:
            before, deadline = unread, time.monotonic() + PATIENCE_S
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(POLL_S)
    return True


async def paced(
    recording: "Recording", speed: float | None, size: int
) -> AsyncIterator[list[Reading | Fault]]:
    """The readings in lists of at most `size`, each when it is due."""
    started, first = time.monotonic(), None
    for batch in recording.batches(size):
        due: list[Reading | Fault] = []
        for arrival in batch:
            if speed is not None and arrival.reading.time is not None:
                first = first or arrival.reading.time
                due_at = started + (arrival.reading.time - first).total_seconds() / speed
                if due_at > time.monotonic():
                    if due:
                        yield due
                    due = []
                    await asyncio.sleep(due_at - time.monotonic())
            due.append(arrival.reading)
        yield due
