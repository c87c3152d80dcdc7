import gzip
import hashlib
import json

import pytest

from benchmarks.box.rig import glucose, history
from vitalmend.agent.feeds.sink import Payload, Position

TOKEN = "a-token-for-the-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def api_secret(secret):
    return {"api-secret": hashlib.sha1(secret.encode()).hexdigest()}


def entry(at_s, sgv, **fields):
    """With the fields that Juggluco sends."""
    return {
        "type": "sgv", "device": "3MH00ABCDEF", "dateString": "2027-01-04T14:00:00.000+0100",
        "date": at_s * 1000, "sgv": sgv, "delta": -1.993, "direction": "Flat", "noise": 1,
        "filtered": sgv * 1000, "unfiltered": sgv * 1000, "rssi": 100, **fields,
    }  # fmt: skip


async def test_a_success_is_on_disk_and_says_what_was_left_out(home):
    async with home.serving():
        good, bad = glucose("ann", home.now - 300, 100), glucose("ann", home.now, 5000)
        answer = await home.post([good, bad, {"nonsense": 1}])
        assert home.values("ann") == [100]
        assert answer["accepted"] == 1
        assert {one["reason"] for one in answer["rejected"]} == {"impossible_value", "unknown_form"}
        assert len(home.stored("rejected")) == 2


async def test_forms_that_name_nobody_take_the_subject_from_the_address(home):
    async with home.serving():
        status, _ = await home.call("POST", "readings?subject=Zo%C3%AB", entry(home.now, 101))
        assert (status, home.values("Zoë")) == (200, [101])
        status, answer = await home.call("POST", "readings", entry(home.now, 101))
        assert (status, answer["rejected"][0]["reason"]) == (422, "no_subject")


async def test_unusable_requests_are_refused_and_the_next_is_taken(home):
    async with home.serving():
        for path, body, headers, expected in (
            ("readings", b"", None, 422),
            ("readings", b"{", None, 422),
            ("readings", b"[" * 100_000, None, 422),
            ("readings", b" " * 600_000, None, 413),
            ("readings", gzip.compress(b" " * 3_000_000), {"Content-Encoding": "gzip"}, 413),
            ("readings", b"not gzip", {"Content-Encoding": "gzip"}, 400),
            ("readings?subject=", b"{}", None, 400),
            ("readings?subject=%ff", b"{}", None, 400),
            ("api/v1/entries", b"[1]", None, 400),
            ("api/v1/entries", b"<html>", None, 400),
        ):
            assert (await home.call("POST", path, body, headers))[0] == expected, (path, body[:9])
        await home.post(glucose("ann", home.now, 100))


async def test_xdrip_uploads_as_it_does_to_nightscout(home):
    secret, root = api_secret(TOKEN), "subjects/ann/api/v1/"
    meter = {"device": "xDrip-DexcomG5", "type": "mbg", "date": home.now * 1000, "mbg": 50}
    async with home.serving(web_token=TOKEN):
        status, about = await home.call("GET", root + "status.json", None, secret)
        assert (status, about["status"]) == (200, "ok")
        packed = gzip.compress(json.dumps([entry(home.now, 111), meter]).encode())
        zipped = secret | {"Content-Encoding": "gzip"}
        assert await home.call("POST", root + "entries", packed, zipped) == (200, [])
        for method, path, body in (
            ("POST", "entries", [meter]),
            ("POST", "devicestatus", {"uploader": {"battery": 50}}),
            ("PUT", "treatments", {"carbs": 20}),
            ("GET", "treatments.json?find[uuid]=1", None),
            ("DELETE", "treatments/0123456789abcdef01234567", None),
        ):
            assert await home.call(method, root + path, body, secret) == (200, [])
    assert home.values("ann") == [111]
    assert home.stored("rejected") == []


async def test_jugglucos_largest_upload_is_taken_whole(home):
    entries = [entry(home.now - 60 * back, 100 + back % 7) for back in range(10_440)]
    async with home.serving():
        assert await home.call("POST", "/api/v1/entries", entries) == (200, [])
    assert len(home.values("me")) == 10_440


async def test_an_upload_secret_writes_for_its_own_subject_alone(home):
    async with home.serving(web_token=TOKEN):
        _, secret = await home.call("GET", "subjects/ann/upload-secret", None, BEARER)
        own, body = api_secret(secret.strip()), [entry(home.now, 99, subject="bob")]
        body.append(glucose("bob", home.now, 40))
        assert (await home.call("POST", "subjects/ann/api/v1/entries", body, own))[0] == 200
        for path in ("subjects/bob/api/v1/entries", "api/v1/entries", "readings"):
            assert (await home.call("POST", path, body, own))[0] == 401
        as_token = {"Authorization": f"Bearer {secret.strip()}"}
        assert (await home.call("GET", "api/ward", None, as_token))[0] == 401
    assert (home.values("ann"), home.values("bob")) == ([99], [])
    assert [(one["subject"], one["reason"]) for one in home.stored("rejected")] == [
        ("ann", "unknown_form")
    ]


WRITES = [
    ("POST", "readings?subject=ann"),
    ("POST", "api/v1/entries"),
    ("PUT", "subjects/ann"),
    ("DELETE", "subjects/ann"),
    ("POST", "api/notifications/test"),
]


async def test_with_a_token_nothing_is_read_or_written_without_it(home):
    reads = [("GET", path) for path in ("events", "subjects", "subjects/ann/upload-secret")]
    async with home.serving(web_token=TOKEN):
        for method, path in WRITES + reads:
            for headers in (None, api_secret("wrong"), {"Authorization": "Bearer wrong"}):
                assert (await home.call(method, path, entry(home.now, 99), headers))[0] == 401
        assert (await home.call("POST", "readings?subject=a", entry(home.now, 99), BEARER))[
            0
        ] == 200
    assert len(home.stored("traces")) == 1


async def test_on_a_network_with_no_token_only_the_probes_are_served(home):
    async with home.serving(web_bind="0.0.0.0", page=False):
        for method, path in [*WRITES, ("GET", "events")]:
            assert (await home.call(method, path, entry(home.now, 99)))[0] == 404
        assert (await home.call("GET", "ready"))[0] == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example", "Origin": "http://other.example"},
    ],
)
async def test_a_page_of_another_site_cannot_write(home, headers):
    async with home.serving():
        for method, path in WRITES:
            assert (await home.call(method, path, entry(home.now, 99), headers))[0] == 403
        assert home.stored("traces") == []
        own = {"Origin": home.url.rstrip("/")}
        assert (await home.call("POST", "api/v1/entries", entry(home.now, 99), own))[0] == 200


async def test_a_subjects_settings_take_effect_and_outlast_a_restart(home):
    async with home.serving():
        assert (await home.call("PUT", "subjects/ann", {"thresholds": {"hypo_l1": 90}}))[0] == 200
        assert (await home.call("PUT", "subjects/a%2Fb", {"profile": "older"}))[0] == 200
        for bad in (b"", {"profil": "older"}, {"tz": "Mars"}, {"subject": "bob"}):
            assert (await home.call("PUT", "subjects/ann", bad))[0] == 422
    async with home.serving():
        assert set((await home.call("GET", "subjects"))[1]) == {"ann", "a/b"}
        await home.post([glucose("ann", home.now - 300 * back, 85) for back in range(5)])
        assert [one["threshold"] for one in home.stored("alerts")][:1] == [90]
        assert (await home.call("DELETE", "subjects/ann"))[1]["thresholds"] == {}
    async with home.serving():
        assert set((await home.call("GET", "subjects"))[1]) == {"a/b"}


async def test_thresholds_that_cross_the_agents_are_refused_then_or_later(home):
    own = {"thresholds": {"hyper_l1": 100}}
    async with home.serving():
        assert (await home.call("PUT", "subjects/ann", own))[0] == 200
    async with home.serving(thresholds="hypo_l1=110"):
        assert (await home.call("PUT", "subjects/bob", own))[0] == 422
    rejected = [(one["subject"], one["reason"]) for one in home.stored("rejected")]
    assert rejected == [("ann", "invalid_settings")]


async def test_a_feeds_position_is_saved_with_the_last_of_its_readings(home):
    week = [Payload(json.dumps(one).encode(), None) for one in history("ann", home.now, 9000, 60)]
    seen = []
    async with home.serving() as box:
        box.sink.listeners.add(
            lambda _: seen.append((len(home.values("ann")), dict(box.writer.saved("feed site"))))
        )
        await box.send(week, Position("site", "ann", {"a": b"1", "b": b"2"}))
        await box.send([], Position("site", "ann", {"a": None}))
    assert {count for count, position in seen if position} == {len(week)}
    assert any(0 < count < len(week) for count, _ in seen)
    async with home.serving() as box:
        assert await box.position("site", "ann") == {"b": b"2"}
        assert await box.position("site", "bob") == {}
