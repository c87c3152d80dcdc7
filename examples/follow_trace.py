"""Keeps one subject's trace up to date, and prints each change.

    python examples/follow_trace.py 127.0.0.1:9092 sim-cgm-1

It needs only aiokafka, and nothing of vitalmend's.
"""

import asyncio
import json
import sys
from contextlib import suppress
from datetime import datetime
from typing import Any

from aiokafka import AIOKafkaConsumer

Point = dict[str, Any]


class Trace:
    """Takes messages in any order, and any number of times."""

    def __init__(self) -> None:
        self._newest: dict[tuple[str, datetime], Point] = {}

    def apply(self, point: Point) -> bool:
        """True if the point is news."""
        key = point["signal"], datetime.fromisoformat(point["time"])
        if key in self._newest and self._newest[key]["revision"] >= point["revision"]:
            return False
        self._newest[key] = point  # a retraction too, or a repeat would bring its point back
        return True

    def points(self, signal: str) -> list[Point]:
        """In time order. Those with the status `filled` are estimates."""
        return [
            point
            for (its_signal, _), point in sorted(self._newest.items())
            if its_signal == signal and point["status"] != "retracted"
        ]


async def follow(broker: str, subject: str, topic: str = "vitals.traces") -> None:
    trace = Trace()
    # With no group, it reads every partition from its start.
    consumer = AIOKafkaConsumer(topic, bootstrap_servers=broker, auto_offset_reset="earliest")
    async with consumer:
        async for record in consumer:
            if record.key == subject.encode() and trace.apply(point := json.loads(record.value)):
                fields = (point[name] for name in ("time", "signal", "status", "value", "unit"))
                print(*fields, flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit("usage: follow_trace.py HOST:PORT SUBJECT [TOPIC]")
    with suppress(KeyboardInterrupt):
        asyncio.run(follow(*sys.argv[1:]))
