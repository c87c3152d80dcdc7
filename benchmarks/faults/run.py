"""Several trials side by side on one cluster, which share a plan of faults."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks.faults.brokers import Brokers
from benchmarks.faults.trial import Trial
from tests.kafka.apache.cluster import Cluster
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.topics import ensure_topics

MUST_BE_ZERO = (
    "lost_readings",
    "missed_pages",
    "missing",
    "extra",
    "different",
    "same_revision_other_content",
)
_COMPACT_AT_ONCE = {"segment.ms": 10_000, "min.cleanable.dirty.ratio": 0.01}


async def run_trials(
    cluster: Cluster,
    groups: list[KafkaSettings],
    plan: Iterable[str],
    log: Path,
    seed: int = 1,
    speed: float = 60,
) -> dict[str, Any]:
    """The workers' clock runs `speed` times too fast, so that their timers fall due."""
    brokers, started, trials = Brokers(cluster, random.Random(seed)), time.monotonic(), []
    for settings in groups:
        await ensure_topics(settings)
        brokers.admin.configure(settings.topic("state"), _COMPACT_AT_ONCE)
        impatient = settings.model_copy(update={"session_timeout_s": 3})
        trials.append(Trial(impatient, brokers, speed, log))
    shared, connected = iter(plan), asyncio.Barrier(len(trials))
    async with asyncio.TaskGroup() as tasks:
        for trial in trials:
            tasks.create_task(trial.run(shared, connected))
    seconds, faults, counts = round(time.monotonic() - started), Counter[str](), Counter[str]()
    for trial in trials:
        faults.update(trial.faults)
        counts.update(trial.result())
    logged = await asyncio.to_thread(log.read_text)
    return {
        "faults": faults.total(),
        "each_fault": dict(sorted(faults.items())),
        "seconds": seconds,
        "leaders_moved": brokers.leaders_moved,
        "takeovers": logged.count('"message": "ready"'),
        "state_logs_cut_short": logged.count("cut short"),
        **counts,
    }
