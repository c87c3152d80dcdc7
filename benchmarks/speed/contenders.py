"""Starts each contender as a process of its own, on topics of its own, with warm histories."""

import os
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
import psutil
from aiokafka import TopicPartition

from benchmarks.speed.peers.logic import Setup
from benchmarks.speed.workload import Workload
from vitalmend.agent.kafka.clients import open_producer
from vitalmend.agent.kafka.outbox import Outbox, home_partition
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.state_log import CLAIM, StateWriter
from vitalmend.agent.kafka.topics import ensure_topics

PARTITIONS = 12
_PEER_MODULES = {
    "quix": "quix",
    "faust": "plain_faust",
    "faust_onnx": "plain_faust",
    "bare": "bare",
}


@dataclass
class Bench:
    broker: str
    workload: Workload
    folder: Path
    peer_folder: Path  # Quix Streams' environment


@dataclass
class Contender:
    name: str
    settings: KafkaSettings
    process: psutil.Process

    def cpu_seconds(self) -> float:
        if self.process.status() == psutil.STATUS_ZOMBIE:
            raise RuntimeError(f"{self.name} has stopped")
        return sum(self.process.cpu_times()[:2])


@asynccontextmanager
async def start(
    bench: Bench, name: str, subjects: int, uncompacted: int = 0
) -> AsyncIterator[Contender]:
    """`name` is "vitalmend", or one of the peers."""
    group = f"{name}{subjects}"
    prefix = f"{group}."
    settings = KafkaSettings.model_construct(
        broker=bench.broker, topic_prefix=prefix, group=group, partitions=PARTITIONS
    )
    await ensure_topics(settings)

    environment = {k: v for k, v in os.environ.items() if not k.startswith("VITALMEND_")}
    environment.pop("OMP_NUM_THREADS", None)  # our worker runs as users run it
    if name != "vitalmend":
        environment["OMP_NUM_THREADS"] = "1"
    python = bench.peer_folder / "bin" / "python" if name == "quix" else sys.executable
    if name == "quix":
        environment["PYTHONPATH"] = str(Path(__file__).parents[2] / "src")
    if name == "vitalmend":
        await _store_histories(bench.workload, settings, subjects, uncompacted)
        arguments = ["vitalmend", "run", "--broker", settings.broker, "--topic-prefix", prefix]
        arguments += ["--group", group, "--device", "cpu", "--log-level", "warning"]
    else:
        names = list(map(bench.workload.subject, range(subjects)))
        folder, snapshots = str(bench.folder / group), bench.workload.snapshots
        setup = Setup(
            settings.broker, prefix, group, PARTITIONS, folder, names, snapshots, name == "faust"
        )
        (path := bench.folder / f"{group}.setup").write_bytes(msgspec.msgpack.encode(setup))
        arguments = [f"benchmarks.speed.peers.{_PEER_MODULES[name]}", str(path)]

    process = psutil.Popen([python, "-m", *arguments], env=environment, stdout=subprocess.DEVNULL)
    try:
        yield Contender(name, settings, process)
    finally:
        process.kill()
        process.wait()


async def _store_histories(
    workload: Workload, settings: KafkaSettings, subjects: int, uncompacted: int
) -> None:
    """Write the state topic as a worker leaves it, with each head written so many more times."""
    by_partition = [{} for _ in range(PARTITIONS)]
    for number in range(subjects):
        subject, week = workload.subject(number), number % len(workload.snapshots)
        by_partition[home_partition(subject, PARTITIONS)][subject] = workload.snapshots[week]
    async with open_producer(settings) as producer:
        for partition, parts in enumerate(by_partition):
            place, outbox = TopicPartition(settings.topic("state"), partition), Outbox()
            heads = {subject: {"glucose": own["glucose"]} for subject, own in parts.items()}
            outbox.add(place, [CLAIM])
            for changes in [parts, *[heads] * uncompacted]:
                outbox.add_groups(place, *StateWriter(0, -1, {}).write(changes, parts.__getitem__))
            await outbox.send(producer)
