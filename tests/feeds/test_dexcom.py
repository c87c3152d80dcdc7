"""The Dexcom feed: the real pydexcom, against a local server."""

import pytest
from aiohttp import web

from tests.feeds.services import MINUTE, NOW, PASSWORD
from vitalmend.agent.feeds.polling import Poller, SourceError
from vitalmend.agent.feeds.run import dexcom_sources
from vitalmend.agent.feeds.settings import DexcomSettings
from vitalmend.stream.inputs.decoding import Decoder
from vitalmend.stream.readings import InputError


@pytest.fixture
def new_poller(share, sink):
    def build(password=PASSWORD):
        settings = DexcomSettings(
            dexcom="anna=+15555550123", dexcom_password=password, dexcom_url=share.url
        )
        [(source, subject)] = dexcom_sources(settings)
        return Poller(source, subject, sink)

    return build


async def test_a_day_comes_once_on_the_wearers_clock(share, sink, new_poller):
    share.upload(15, 401)
    share.upload(10, 5)
    share.upload(5, 52, trend="a trend that pydexcom does not know")
    share.upload(0, 39)
    poller = new_poller()
    await poller.poll(NOW)
    high, fault, reading, low = (Decoder().decode(*payload)[0] for payload in sink.payloads)
    assert (high.value, fault.reason, reading.value, low.value) == (
        "high",
        "device_error",
        52,
        "low",
    )
    assert (low.subject, low.time.timestamp() * 1000) == ("anna", NOW)
    assert low.time.utcoffset().total_seconds() == -3.5 * 3600
    assert await poller.poll(NOW + MINUTE) == 0 and share.reads == 1  # none can be due yet
    share.upload(-5, 60)
    assert await poller.poll(NOW + 5 * MINUTE) == 1


async def test_an_expired_session_is_renewed(share, sink, new_poller):
    poller = new_poller()
    await poller.poll(NOW)
    share.session = None
    share.upload(0)
    assert await poller.poll(NOW) == 1


async def test_a_wrong_password_is_tried_ever_more_slowly(share, new_poller):
    poller, waits = new_poller("wrong"), []
    for _ in range(3):
        with pytest.raises(SourceError, match="not a follower's") as refusal:
            await poller.poll(NOW)
        waits.append(refusal.value.is_refusal and refusal.value.retry_after_s)
    assert waits == [60, 120, 240] and share.logins == 3


async def test_odd_answers_are_failures_that_pass(share, sink, new_poller):
    share.upload(0)
    share.failures = [
        web.Response(status=429, text="<html>slow down</html>"),
        web.json_response(["no", "records"], status=500),
        web.json_response({"Value": 123}),
        web.Response(
            status=307, headers={"Location": f"{share.url}General/LoginPublisherAccountById"}
        ),
    ]
    poller = new_poller()
    while share.failures:
        with pytest.raises(SourceError) as failure:
            await poller.poll(NOW)
        assert not failure.value.is_refusal and share.session not in str(failure.value)
    assert await poller.poll(NOW) == 1 and share.logins == 2


def test_each_account_has_its_own_password():
    settings = DexcomSettings(dexcom="a=x@example.org,b=y", dexcom_password="b=p, c=q a=r=s")
    assert settings.dexcom_accounts() == [("a", "x@example.org", "r=s"), ("b", "y", "p, c=q")]


def test_a_password_does_not_cross_a_network_in_the_clear():
    settings = DexcomSettings(dexcom="a", dexcom_password="p", dexcom_url="http://share.invalid/")
    with pytest.raises(InputError, match="--allow-http"):
        dexcom_sources(settings)
