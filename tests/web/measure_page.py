"""What the page costs a worker: `python -m tests.web.measure_page [SUBJECTS]`. It is no test.

The subjects are copies of the simulated ward's, with seven days each. CPU is the whole process's,
so it includes the client and the idle broker.
"""

import asyncio
import shutil
import statistics
import sys
import time
from datetime import UTC, datetime

import aiohttp
from playwright.async_api import async_playwright

from vitalmend.agent.demo.ward import Ward
from vitalmend.agent.kafka.embedded import EmbeddedBroker
from vitalmend.agent.web import desk
from vitalmend.agent.worker.app import create_app, running
from vitalmend.agent.worker.settings import AgentSettings
from vitalmend.stream.readings import Arrival, position_of

REPEATS = 15


def seed(engine, ward, count):
    readings = ward.history() + [r for _ in range(7 * 1440) for r in ward.next_minute()]
    engine.process([Arrival(r, position_of(at), "", at) for at, r in enumerate(readings)], None)
    engine.take_changes()
    sensors = [engine.snapshot(subject) for subject in engine.streams if "cgm" in subject]
    for number in range(count - len(engine.streams)):
        engine.restore(f"copy-{number}", sensors[number % len(sensors)])


async def measure(client, url):
    slices, run_slice = [], desk._run_slice

    def timed_slice(work):
        started = time.thread_time()
        done = run_slice(work)
        slices.append(time.thread_time() - started)
        return done

    desk._run_slice, costs = timed_slice, []
    for _ in range(REPEATS + 1):
        slices[:] = slices if len(costs) > 1 else []  # the first answer may load a model
        started = time.process_time()
        async with client.get(url, raise_for_status=True) as response:
            size = len(await response.read())
        costs.append(time.process_time() - started)
    desk._run_slice = run_slice
    cpu, longest = 1000 * statistics.median(costs[1:]), 1000 * max(slices)
    return f"{cpu:.0f} ms of CPU, longest slice {longest:.0f} ms, {size / 1000:.0f} kB"


async def first_paint(url):
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page()
        await page.goto(url)
        await page.wait_for_selector(".row")
        return await page.evaluate("performance.now()")


async def main(broker, count):
    # The copies of a subject in a dropout would all raise no_data in the middle of a measurement.
    settings = AgentSettings(web_port=0, no_data_after="1d")
    app, ward = create_app(broker.settings, settings), Ward(datetime.now(UTC))
    app.readings.clock = ward.clock_ms
    async with running(app), aiohttp.ClientSession() as client:
        while not app.readings.ready:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        await app.readings.on_thread(seed, app.readings.engine, ward, count)
        for query in (
            "ward",
            "subject?subject=sim-cgm-2",
            "subject?subject=sim-icu-1",
            "embedding?subject=sim-cgm-2",
        ):
            print(f"{query}: {await measure(client, f'{app.http.url}api/{query}')}")
        print(f"rows on screen after {await first_paint(app.http.url):.0f} ms")


if __name__ == "__main__":
    with EmbeddedBroker() as embedded:
        asyncio.run(main(embedded, int(sys.argv[1]) if len(sys.argv) > 1 else 10_000))
