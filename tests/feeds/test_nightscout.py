"""The Nightscout feed, against a local server that answers as its API v1 does."""

import asyncio
import traceback

import aiohttp
import pytest
from aiohttp import web

from tests.feeds.services import DAY, MINUTE, NOW, TOKEN, LocalNightscout, serving, until
from vitalmend.agent.feeds.nightscout import Nightscout
from vitalmend.agent.feeds.nightscout_site import TOKEN_VARIABLE, Site, SiteError, address_of
from vitalmend.agent.feeds.polling import Poller, follow
from vitalmend.agent.feeds.run import run_feeds
from vitalmend.agent.feeds.settings import FeedSettings
from vitalmend.stream.inputs.decoding import Decoder
from vitalmend.stream.readings import InputError


@pytest.fixture
async def new_poller(site, sink):
    async with aiohttp.ClientSession() as session:

        def build(token=TOKEN):
            source = Nightscout(Site(address_of(site.url, token, False), session), 7 * DAY)
            return Poller(source, "anna", sink)

        yield build


async def test_a_week_comes_in_pages_oldest_first_and_once(site, sink, new_poller):
    for minutes_ago in range(0, 8 * 1440, 5):
        site.upload(minutes_ago)
    site.upload(999 * 5, sgv=101)  # a second uploader's entry, where two pages meet
    poller = new_poller()
    assert await poller.poll(NOW) == 7 * 288 + 2
    times = [message["time"] for message in sink.sent]
    assert times == sorted(times)
    assert await poller.poll(NOW + MINUTE) == 0
    site.upload(-5)
    assert await poller.poll(NOW + 5 * MINUTE) == 1
    assert len(sink.written) == 2 and len(sink.written[-1]) <= 2  # the newest and oldest hours


async def test_backfill_is_picked_up_however_late(site, sink, new_poller):
    site.upload(0)
    site.upload(-DAY // MINUTE)  # from an uploader whose clock is wrong
    poller = new_poller()
    await poller.poll(NOW)
    site.upload(90, sgv=70)
    site.upload(6 * 1440, sgv=71)
    await poller.poll(NOW + MINUTE)
    assert sink.values[2:] == [70]
    await poller.poll(NOW + 15 * MINUTE)
    assert sink.values[2:] == [70, 71]


async def test_an_error_code_reaches_the_agent_as_that_persons_fault(site, sink, new_poller):
    site.upload(10, type="cal")
    site.upload(5, sgv=10)
    site.upload(0, sgv=37)
    await new_poller().poll(NOW)
    [error], [low] = (Decoder().decode(*payload) for payload in sink.payloads)
    assert (error.reason, error.fault.subject) == ("device_error", "anna")
    assert (low.subject, low.value) == ("anna", "low")


async def test_mmol_by_mistake_is_a_fault_and_never_a_low(site, sink, new_poller):
    poller = new_poller()
    for minutes_ago, sgv in ((10, 13.3), (5, 14), (0, 15.2)):
        site.upload(minutes_ago, sgv)
        await poller.poll(NOW)
    entries = [entry for payload in sink.payloads for entry in Decoder().decode(*payload)]
    assert len(sink.payloads) == 3 and {entry.reason for entry in entries} == {"wrong_unit"}


async def test_an_entry_that_is_later_marked_invalid_is_withdrawn(site, sink, new_poller):
    entry, poller = site.upload(5, sgv=45), new_poller()
    await poller.poll(NOW)
    for is_valid in (False, False, True):
        entry["isValid"] = is_valid
        await poller.poll(NOW)
    assert [(m["value"], m.get("corrects")) for m in sink.sent] == [
        (45, None),
        (None, True),
        (45, True),
    ]


async def test_deleting_one_of_two_copies_withdraws_nothing(site, sink, new_poller):
    copy, poller = site.upload(5, sgv=45), new_poller()
    site.upload(5, sgv=45)
    await poller.poll(NOW)
    copy["isValid"] = False
    await poller.poll(NOW)
    assert sink.values == [45]


async def test_an_edited_entry_is_a_correction(site, sink, new_poller):
    entry, poller = site.upload(5, sgv=145), new_poller()
    await poller.poll(NOW)
    entry["sgv"] = 45
    await poller.poll(NOW)
    assert [(m["value"], m.get("corrects")) for m in sink.sent] == [(145, None), (45, True)]


async def test_it_backs_off_and_carries_on(site, sink, new_poller, caplog):
    site.upload(0)
    site.failures = [
        web.Response(status=503),
        web.Response(text="<html>waking up</html>"),
        web.Response(status=429, headers={"Retry-After": "1"}),
    ]
    await follow(new_poller(), 60, once=True)
    assert sink.values == [100]
    assert [r.retry_in_s for r in caplog.records if r.levelname == "WARNING"] == [0, 0, 1]


async def test_nothing_is_remembered_until_it_is_stored(site, sink, new_poller):
    site.upload(0)
    sink.failures = 1
    await follow(new_poller(), 60, once=True)
    assert (sink.failures, sink.values) == (0, [100])


async def test_a_restart_resumes_with_what_came_in_between(site, sink, new_poller):
    site.upload(600, sgv=100)
    await follow(new_poller(), 60, once=True)
    site.upload(0, sgv=102)
    site.upload(900, sgv=101)
    await follow(new_poller(), 60, once=True)
    assert sink.values == [100, 101, 102]


async def test_a_refusal_ends_the_feed_without_showing_the_token(site, new_poller):
    token = "wrong-0123456789abcdef"
    with pytest.raises(SiteError, match=TOKEN_VARIABLE) as refusal:
        await follow(new_poller(token), 60)
    assert token not in "".join(traceback.format_exception(refusal.value))
    site.failures = [
        web.Response(status=302, headers={"Location": f"{site.url}api/v1/entries.json"})
    ]
    with pytest.raises(SiteError, match="redirects"):
        await follow(new_poller(), 60)
    assert site.requests == 2


async def test_one_wrong_token_raises_an_alarm_and_stops_nobody_else(site, sink):
    alarms = {}

    def alarm(name, text, subject, severity):
        alarms[subject] = text

    async with serving(LocalNightscout("not yet")) as other:
        site.upload(0, sgv=101)
        other.upload(0, sgv=102)
        settings = FeedSettings(
            nightscout=f"anna={site.url}, ben={other.url}",
            nightscout_token=f"anna={TOKEN},ben=bens-token",
            interval_s=0.01,
        )
        feeds = asyncio.create_task(run_feeds(settings, sink, alarm))
        await until(lambda: sink.payloads and alarms.get("ben"))
        assert "HTTP 401" in alarms["ben"]
        other.token = "bens-token"
        await until(lambda: alarms == {"anna": None, "ben": None})
        feeds.cancel()
    assert [(m["subject"], m["value"]) for m in sink.sent] == [("anna", 101), ("ben", 102)]


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        (
            {"nightscout": "a=127.0.0.1:1,b=127.0.0.1:2", "nightscout_token": TOKEN},
            "anna=...,ben=...",
        ),
        ({"nightscout": "127.0.0.1:1,127.0.0.1:2", "subject": "anna"}, "names one person"),
        ({"nightscout": "a=127.0.0.1:1 b=127.0.0.1:2"}, "comma"),
        ({"nightscout": "a=127.0.0.1:1,b=127.0.0.1:1"}, "same address"),
        ({"nightscout": "a=127.0.0.1:1,a=127.0.0.1:2"}, "same subject"),
        (
            {"nightscout": "a=127.0.0.1:1,b=127.0.0.1:2", "nightscout_token": f"a=x,B={TOKEN}"},
            "no site",
        ),
        ({"dexcom": "anna"}, "VITALMEND_DEXCOM_PASSWORD"),
    ],
)
async def test_settings_that_would_mix_people_up_are_refused(sink, fields, advice):
    with pytest.raises(InputError, match=advice) as refusal:
        await run_feeds(FeedSettings(**fields), sink, None)
    assert TOKEN not in str(refusal.value)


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
