"""Our logic as a per-message framework calls it. The engine stays in memory between messages."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from vitalmend.models.cair.runner import CairFiller
from vitalmend.models.forecast.runner import GlucoseForecaster
from vitalmend.models.ter.runner import TerEmbedder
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
    with_torch: bool


def read_setup() -> Setup:
    return msgspec.msgpack.decode(Path(sys.argv.pop(1)).read_bytes(), type=Setup)


def new_engine(with_torch: bool = False) -> Engine:
    """`with_torch` runs CAIR and TER through torch. The forecaster always runs through ONNX."""
    if with_torch:
        from benchmarks.speed.peers.torch_models import torch_embedder, torch_filler

        return Engine(EngineConfig(), torch_filler(), torch_embedder(), GlucoseForecaster())
    return Engine(EngineConfig(), CairFiller(), TerEmbedder(), GlucoseForecaster())


def seeded_engine(setup: Setup) -> Engine:
    engine = new_engine(setup.with_torch)
    for number, subject in enumerate(setup.subjects):
        engine.restore(subject, setup.snapshots[number % len(setup.snapshots)])
    return engine


def handle(engine: Engine, reading: Reading, offset: int) -> Iterator[tuple[str, Message]]:
    """The messages that one reading causes, each with its topic's name."""
    arrival = Arrival(reading, position_of(offset), "readings", offset)
    output = engine.process([arrival], time.time_ns() // 1_000_000)
    return ((topic, message) for topic in TOPIC_TYPES for message in getattr(output, topic))
