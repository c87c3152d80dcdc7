"""python -m benchmarks.faults [--faults 100] [--groups 3] [--seed 1]"""

import asyncio
import json
import math
import random
import sys
import tempfile
import time
from itertools import takewhile
from pathlib import Path

import click

from benchmarks.faults.brokers import BROKER_FAULTS
from benchmarks.faults.run import MUST_BE_ZERO, run_trials
from benchmarks.faults.workers import TRAPS
from tests.kafka.apache.cluster import Cluster
from tests.kafka.apache.secured import IMPATIENT
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.logs import start_logging

# A broker's fault strikes every group at once, and takes far longer.
_ROUND = [*TRAPS, "join", "leave"] * 4 + [*BROKER_FAULTS, "move leaders"]


@click.command()
@click.option("--faults", default=100, show_default=True)
@click.option("--groups", default=3, show_default=True, help="Groups of workers, side by side.")
@click.option("--seed", default=1, show_default=True)
@click.option("--minutes", default=math.inf, help="Start no fault after this long.")
def main(faults: int, groups: int, seed: int, minutes: float) -> None:
    start_logging("critical")  # the trial's own clients complain of each outage
    chance, deadline = random.Random(seed), time.monotonic() + 60 * minutes
    rounds = (chance.sample(_ROUND, len(_ROUND)) for _ in range(0, faults, len(_ROUND)))
    plan = [fault for shuffled in rounds for fault in shuffled][:faults]
    log = Path(tempfile.mkdtemp(prefix="faults-"), "workers.log")
    click.echo(f"The workers log to {log}", err=True)
    with Cluster(3, settings=IMPATIENT) as cluster:
        settings = [
            KafkaSettings(
                broker=cluster.address(), topic_prefix=f"{n}.", group=f"{n}", partitions=4
            )
            for n in range(groups)
        ]
        in_time = takewhile(lambda _: time.monotonic() < deadline, plan)
        result = asyncio.run(run_trials(cluster, settings, in_time, log, seed))
    click.echo(json.dumps(result))
    sys.exit(any(result[name] for name in MUST_BE_ZERO))


if __name__ == "__main__":
    main()
