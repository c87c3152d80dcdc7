"""An urgent low behind many people's weeks, each one message, on Apache Kafka.

    python -m benchmarks.kafka_backfill [--subjects 1000]

The worker is held still while the weeks are written, so that all of them wait for it at once.
"""

import asyncio
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import click
import psutil
from aiokafka import TopicPartition

from benchmarks.box.rig import glucose, history, show
from tests.kafka.apache.cluster import Cluster
from vitalmend.agent.kafka.outbox import Outbox, home_partition
from vitalmend.agent.kafka.progress import watch_progress
from vitalmend.agent.kafka.sender import ReadingSender
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.subscriber import Subscriber, subscribe
from vitalmend.agent.kafka.topics import ensure_topics


async def _page_of(subject: str, alerts: Subscriber) -> None:
    while True:
        for record in await alerts.poll():
            if record.key == subject.encode() and json.loads(record.value)["live"]:
                return


async def _measure(settings: KafkaSettings, worker: psutil.Process, count: int) -> dict[str, float]:
    def packed(messages: Iterable[tuple[str, object]]) -> Outbox:
        outbox, topic = Outbox(), settings.topic("readings")
        for subject, message in messages:
            place = TopicPartition(topic, home_partition(subject, settings.partitions))
            outbox.add(place, [(subject.encode(), json.dumps(message).encode())])
        return outbox

    async def send_low(subject: str) -> None:
        await sender.send_packed(packed([(subject, glucose(subject, time.time(), 45))]))

    def clocks() -> tuple[float, float]:
        return time.perf_counter(), sum(worker.cpu_times()[:2])

    subjects = (f"person-{number:05}" for number in range(count))
    weeks = packed((subject, history(subject, time.time(), 2016)) for subject in subjects)
    async with (
        ReadingSender(settings) as sender,
        subscribe(settings, ["alerts"]) as alerts,
        watch_progress(settings) as progress,
    ):
        await send_low("first")
        await _page_of("first", alerts)
        worker.suspend()
        ends = await sender.send_packed(weeks)
        worker.resume()
        started = clocks()
        await asyncio.sleep(1)
        sent = clocks()
        await send_low("someone-else")
        await _page_of("someone-else", alerts)
        paged = clocks()
        await progress.reach(ends)
        ended = clocks()
    return {
        "the low's page, seconds": paged[0] - sent[0],
        "the low's page, CPU seconds since the weeks came": paged[1] - started[1],
        "all the weeks, seconds": ended[0] - started[0],
        "all the weeks, CPU seconds": ended[1] - started[1],
    }


@click.command()
@click.option("--subjects", default=1000)
def main(subjects: int) -> None:
    with Cluster(1) as cluster:
        settings = KafkaSettings(broker=cluster.address())
        asyncio.run(ensure_topics(settings))
        command = [sys.executable, "-m", "vitalmend", "run", "--broker", settings.broker]
        options = ["--web-port", "0", "--session-timeout-s", "30", "--log-level", "warning"]
        with subprocess.Popen(command + options) as worker:
            try:
                figures = asyncio.run(_measure(settings, psutil.Process(worker.pid), subjects))
                status = Path(f"/proc/{worker.pid}/status").read_text()
            finally:
                worker.kill()
    (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", status)
    show(figures | {"peak memory, MB": int(peak_kb) / 1000})


if __name__ == "__main__":
    main()
