"""Our logic as a per-message framework calls it. The engine stays in memory between messages."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from vitalmend.models.queries import Embedder, Filler
from vitalmend.stream.config import EngineConfig
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.messages import TOPIC_TYPES, Message
from vitalmend.stream.readings import Arrival, Reading, position_of


class Setup(msgspec.Struct):
    broker: str
    prefix: str
    group: str
    partitions: int
    folder: str
    subjects: list[str]
    snapshots: list[dict[str, bytes]]


def read_setup() -> Setup:
    return msgspec.msgpack.decode(Path(sys.argv.pop(1)).read_bytes(), type=Setup)


def seeded_engine(setup: Setup, filler: Filler, embedder: Embedder) -> Engine:
    engine = Engine(EngineConfig(), filler, embedder)
    for number, subject in enumerate(setup.subjects):
        engine.restore(subject, setup.snapshots[number % len(setup.snapshots)])
    return engine


def handle(engine: Engine, reading: Reading, offset: int) -> Iterator[tuple[str, Message]]:
    """The messages that one reading causes, each with its topic's name."""
    arrival = Arrival(reading, position_of(offset), "readings", offset)
    output = engine.process([arrival], time.time_ns() // 1_000_000)
    return ((topic, message) for topic in TOPIC_TYPES for message in getattr(output, topic))
