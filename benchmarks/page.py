"""What the page's answers cost: `python benchmarks/page.py [SUBJECTS]`.

The subjects are copies of the simulated ward's, with seven days each, and no input arrives. CPU is
the whole process's, so it includes the HTTP client.
"""

import asyncio
import statistics
import sys
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import aiohttp

from vitalmend.agent.demo.ward import Ward
from vitalmend.agent.host.host import Host
from vitalmend.agent.web.desk import Desk
from vitalmend.agent.web.server import HttpServer
from vitalmend.agent.web.views import Page
from vitalmend.agent.web.weekly import Reviewer
from vitalmend.agent.worker.settings import AgentSettings
from vitalmend.stream.inputs.decoding import Decoder
from vitalmend.stream.readings import Arrival, position_of

REPEATS = 9
QUERIES = (
    "ward",
    "subject?subject=sim-cgm-2",
    "subject?subject=sim-icu-1",
    "embedding?subject=sim-cgm-2",
)


def seed(engine, ward, count):
    readings = ward.history() + [r for _ in range(7 * 1440) for r in ward.next_minute()]
    engine.process([Arrival(r, position_of(at), "", at) for at, r in enumerate(readings)], None)
    engine.take_changes()
    sensors = [engine.snapshot(subject) for subject in engine.streams if "cgm" in subject]
    for number in range(count - len(engine.streams)):
        engine.restore(f"copy-{number}", sensors[number % len(sensors)])


async def measure(client, url):
    costs = []
    for _ in range(REPEATS + 1):
        started = time.process_time()
        async with client.get(url, raise_for_status=True) as response:
            size = len(await response.read())
        costs.append(1000 * (time.process_time() - started))
    # The first answer may load a model.
    return f"{statistics.median(costs[1:]):.0f} ms of CPU, {size / 1000:.0f} kB"


def measure_review(host):
    subjects, started = list(host.engine.streams.values())[:200], time.process_time()
    reviewed = sum(Reviewer({}, host.clock()).review(own) is not None for own in subjects)
    return f"{1000 * (time.process_time() - started) / reviewed:.1f} ms of CPU for each subject"


async def main(count):
    settings, ward = AgentSettings(web_port=0), Ward(datetime.now(UTC))
    idle = SimpleNamespace(trouble=None, partitions=[0], lag=0)
    host = Host(settings.build_engine(), Decoder(settings.zone), source=idle, sink=None)
    host.clock = ward.clock_ms
    seed(host.engine, ward, count)
    server = HttpServer(settings, host)
    Page(host, Desk(host, settings.build_embedder)).add_to(server.application, settings)
    server.take_port()
    await server.start()
    async with aiohttp.ClientSession() as client:
        for query in QUERIES:
            print(f"{query}: {await measure(client, f'{server.url}api/{query}')}")
    print(f"the weekly review: {measure_review(host)}")
    await server.stop()
    host.close()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000))
