"""The page while Apache Kafka is lost, or shares the subjects out again. `-s` shows the delays."""

import re
import time
from contextlib import contextmanager

import aiohttp
import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.web.browser.screen import STEADY, Screen, port_of
from tests.web.conftest import Site
from vitalmend.agent.kafka.topics import ensure_topics

pytestmark = pytest.mark.asyncio(loop_scope="module")

PATIENCE_MS = 120_000
WARD = {f"p{n}": [*STEADY, 50] for n in range(9)}


@pytest_asyncio.fixture(loop_scope="module")
async def site(cluster):
    await ensure_topics(cluster.settings)
    async with aiohttp.ClientSession() as client:
        site = Site(cluster, client)
        site.kafka = cluster.settings  # with the default session timeout
        yield site


@contextmanager
def killed(brokers):
    brokers.kill(1, 2, 3)
    yield
    brokers.start(1, 2, 3)


def frozen(brokers):
    return brokers.frozen(1, 2, 3)


@pytest.mark.parametrize("lost", [frozen, killed])
async def test_the_banner_names_kafka_while_it_is_lost(screen, cluster, lost):
    await screen.feed(WARD)
    await screen.open()
    await screen.record_counts()
    with lost(cluster.broker):
        since = time.monotonic()
        await expect(screen("#trouble")).to_contain_text(re.compile("^Not updated.*Kafka"))
        print(f"{lost.__name__}: the banner named Kafka after {time.monotonic() - since:.1f} s")
        assert await screen.is_grey(".row")
    await expect(screen("#link")).to_have_text("Live", timeout=PATIENCE_MS)
    assert await screen.counts_seen() == {"Subjects9Urgent9Warning0"}


async def test_urgent_lows_stay_on_the_page_while_workers_come_and_go(site, page):
    async with site.worker() as first:
        screen = Screen(site, first, page)
        await screen.feed(WARD)
        await screen.open()
        await screen.record_counts()
        async with site.worker(ready=False):
            await expect(screen("#link")).to_have_text("Live, 2 workers", timeout=PATIENCE_MS)
        await expect(screen("#link")).to_have_text("Live", timeout=PATIENCE_MS)
    await expect(screen("#link")).to_have_text("Not updating")
    async with site.worker(ready=False, web_port=port_of(first)):
        await expect(screen("#link")).to_have_text("Live", timeout=PATIENCE_MS)
    assert await screen.counts_seen() <= {"Subjects9Urgent9Warning0", "Subjects9?Urgent9?Warning?"}
