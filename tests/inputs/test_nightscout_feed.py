"""The feed, against a local server that answers as Nightscout's API v1 does."""

import asyncio
import json
import os
import sys
import time
import traceback

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from vitalmend.agent.feeds import nightscout
from vitalmend.agent.feeds.nightscout import Follower, follow, load_progress
from vitalmend.agent.feeds.nightscout_site import TOKEN_VARIABLE, Site, SiteError, address_of
from vitalmend.agent.kafka.embedded import EmbeddedBroker
from vitalmend.agent.kafka.subscriber import subscribe
from vitalmend.stream.readings import InputError

TOKEN = "reader-0123456789abcdef"
MINUTE, DAY = 60_000, 86_400_000
NOW = int(time.time()) * 1000


class LocalNightscout:
    def __init__(self):
        self.entries = []
        self.failures = []  # answers to give before the next real one
        self.requests = 0

    def upload(self, minutes_ago, sgv=100):
        self.entries.append({"type": "sgv", "sgv": sgv, "date": NOW - minutes_ago * MINUTE})

    async def answer(self, request):
        self.requests += 1
        if self.failures:
            return self.failures.pop(0)
        if request.query.get("token") != TOKEN:
            return web.json_response({"status": 401}, status=401)
        since = int(request.query.get("find[date][$gte]", NOW - 4 * DAY))
        until = int(request.query.get("find[date][$lte]", 2**62))
        found = [entry for entry in self.entries if since <= entry["date"] <= until]
        found.sort(key=lambda entry: -entry["date"])
        return web.json_response(found[: int(request.query.get("count", 10))])


@pytest.fixture
async def site():
    site, app = LocalNightscout(), web.Application()
    app.router.add_get("/api/v1/entries.json", site.answer)
    async with TestServer(app, host="127.0.0.1") as server:
        site.url = str(server.make_url("/"))
        yield site


@pytest.fixture
def sent():
    return []


@pytest.fixture
async def new_follower(site, sent, monkeypatch):
    monkeypatch.setattr(nightscout, "FIRST_RETRY_S", 0.001)

    async def collect(readings):
        sent.extend(readings)

    async with aiohttp.ClientSession() as session:

        def build(token=TOKEN, state_file=None, send=collect):
            source = Site(address_of(site.url, token, allow_http=False), session)
            return Follower(source, send, "anna", 7 * DAY, load_progress("feed", state_file))

        yield build


async def test_a_week_comes_in_pages_oldest_first_and_once(site, sent, new_follower):
    for minutes_ago in range(0, 8 * 1440, 5):
        site.upload(minutes_ago)
    site.upload(999 * 5, sgv=101)  # a second uploader's entry, where two pages meet
    follower = new_follower()
    assert await follower.poll(NOW) == 7 * 288 + 2
    assert [reading.time for reading in sent] == sorted(reading.time for reading in sent)
    assert await follower.poll(NOW + MINUTE) == 0


async def test_backfill_is_picked_up_however_late(site, sent, new_follower):
    site.upload(0)
    site.upload(-DAY // MINUTE)  # from an uploader whose clock is wrong
    follower = new_follower()
    await follower.poll(NOW)
    site.upload(90, sgv=70)
    site.upload(6 * 1440, sgv=71)
    await follower.poll(NOW + MINUTE)
    assert [reading.value for reading in sent[2:]] == [70]
    await follower.poll(NOW + 15 * MINUTE)
    assert [reading.value for reading in sent[2:]] == [70, 71]


async def test_error_codes_are_logged_and_lows_are_published(site, sent, new_follower, caplog):
    site.upload(5, sgv=10)
    site.upload(0, sgv=37)
    await new_follower().poll(NOW)
    assert [(reading.subject, reading.value) for reading in sent] == [("anna", "low")]
    assert [r.reason for r in caplog.records if r.levelname == "WARNING"] == ["device_error"]


async def test_it_backs_off_and_carries_on(site, sent, new_follower, caplog):
    site.upload(0)
    site.failures = [
        web.Response(status=503),
        web.Response(text="<html>waking up</html>"),
        web.Response(status=429, headers={"Retry-After": "1"}),
    ]
    await follow(new_follower(), 60, None, once=True)
    assert len(sent) == 1
    assert [r.retry_in_s for r in caplog.records if r.levelname == "WARNING"] == [0, 0, 1]


async def test_nothing_is_remembered_until_the_broker_has_it(site, new_follower):
    attempts = []

    async def fail_once(readings):
        attempts.append(len(readings))
        if len(attempts) == 1:
            raise OSError("the broker is away")

    site.upload(0)
    await follow(new_follower(send=fail_once), 60, None, once=True)
    assert attempts == [1, 1]


async def test_a_restart_resumes_with_what_came_in_between(site, sent, new_follower, tmp_path):
    state = tmp_path / "feed.json"
    site.upload(600, sgv=100)
    await follow(new_follower(state_file=state), 60, state, once=True)
    site.upload(0, sgv=102)
    site.upload(900, sgv=101)
    await follow(new_follower(state_file=state), 60, state, once=True)
    assert [reading.value for reading in sent] == [100, 101, 102]
    with pytest.raises(InputError, match="another site"):
        load_progress("other feed", state)
    state.write_text(json.dumps(json.loads(state.read_text()) | {"format": 2}))
    with pytest.raises(InputError, match="this version"):
        load_progress("feed", state)


async def test_a_refusal_ends_the_feed_without_showing_the_token(site, new_follower):
    token = "wrong-0123456789abcdef"
    with pytest.raises(SiteError, match=TOKEN_VARIABLE) as refusal:
        await follow(new_follower(token), 60, None)
    assert token not in "".join(traceback.format_exception(refusal.value))
    site.failures = [
        web.Response(status=302, headers={"Location": f"{site.url}api/v1/entries.json"})
    ]
    with pytest.raises(SiteError, match="redirects"):
        await follow(new_follower(), 60, None)
    assert site.requests == 2


def test_urls_as_people_copy_them():
    address = address_of(f"cgm.example.org/api/v1/entries.json?token={TOKEN}", None, False)
    assert (str(address.root).rstrip("/"), address.token) == ("https://cgm.example.org", TOKEN)
    assert address.name == "cgm.example.org"
    for url in (
        "http://cgm.example.org",
        f"https://{TOKEN}@cgm.example.org",
        "ftp://a",
        "https://",
    ):
        with pytest.raises(InputError) as refusal:
            address_of(url, TOKEN, allow_http=False)
        assert TOKEN not in str(refusal.value)


async def test_the_command_feeds_a_broker_until_it_is_stopped(site):
    site.upload(5, sgv=100)
    with EmbeddedBroker() as broker:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "vitalmend", "feed", "nightscout", site.url),
            *("--broker", broker.address, "--subject", "anna", "--interval-s", "0.1"),
            *("--log-level", "debug"),
            env=os.environ | {TOKEN_VARIABLE: TOKEN},
            stderr=asyncio.subprocess.PIPE,
        )
        records = []
        try:
            async with asyncio.timeout(60), subscribe(broker.settings, ["readings"]) as subscriber:
                while not records:
                    records += await subscriber.poll(200)
                site.upload(0, sgv=105)
                while len(records) < 2:
                    records += await subscriber.poll(200)
        finally:
            process.terminate()
            _, logs = await process.communicate()
    assert [(r.key, json.loads(r.value)["value"]) for r in records] == [
        (b"anna", 100),
        (b"anna", 105),
    ]
    assert process.returncode == 0
    assert b"published" in logs and TOKEN.encode() not in logs
