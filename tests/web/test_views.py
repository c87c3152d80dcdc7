import json
from datetime import datetime, timedelta

import pytest

from vitalmend.agent.kafka.clients import open_producer
from vitalmend.agent.kafka.subjects import send_settings
from vitalmend.agent.web import peers, weekly
from vitalmend.stream.signals import FILLED, MISSING
from vitalmend.stream.subjects import SubjectSettings

STEADY = [110] * 12


def names(answer):
    return [row["subject"] for row in answer["ward"]["rows"]]


def milliseconds(time):
    return round(datetime.fromisoformat(time).timestamp() * 1000)


def standing(records, key):
    """What a subscriber is left with."""
    messages = sorted((json.loads(r.value) for r in records), key=lambda m: m["revision"])
    newest = {message[key]: message for message in messages}.values()
    return [m for m in newest if "retracted" not in (m.get("state"), m.get("status"))]


async def test_the_ward_is_worst_first(site):
    ward = {
        "g-urgent": [*STEADY, 50],
        "f-low": [*STEADY, 65, 64, 63, 62],
        "e-very-high": [*STEADY, 260, 270, 280, 290],
        "d-just-low": [*STEADY, 66],  # too sudden to be foreseen
        "c-high": [*STEADY, 190, 190, 190, 190],
        "b-calm": STEADY,
        "a-gone": [*STEADY, 50],
    }
    async with site.worker() as app:
        await site.feed([r for name in ward for r in site.readings(name, ward[name])], app)
        await send_settings(site.kafka, [SubjectSettings("a-gone", status="discharged")])
        streams = app.readings.engine.streams
        await site.until(lambda: streams["a-gone"]["glucose"].policy.status == "discharged")
        answer = await site.ask(app, "ward")
        gone = (await site.ask(app, "subject", subject="a-gone"))["subject"]

    assert names(answer) == list(ward)
    assert answer["ward"]["by_severity"] == {"urgent": 1, "warning": 2, "info": 1}
    latest = [row["streams"][0]["latest"] for row in answer["ward"]["rows"]]
    assert [(it["level"], it["zone"], it["trend"]) for it in latest[1:6]] == [
        (62, "low", 0),
        (290, "high", 2),
        (66, "low", -2),
        (190, "high", 0),
        (110, "in_range", 0),
    ]
    assert gone["status"] == "discharged"
    assert [episode["end"] is None for episode in gone["streams"][0]["episodes"]] == [False]


async def test_a_subjects_view_agrees_with_the_topics(site):
    low = [90, 75, 66, None, None, None, 60, 65, 80, 95]
    values = [*site.days(2), *low, *STEADY, *[None] * 20, *STEADY, 200, 210, 220, 230]
    async with site.worker() as app:
        await site.feed(site.readings("ann", values), app)
        view = (await site.ask(app, "subject", subject="ann"))["subject"]
        again = await site.ask(app, "subject", subject="ann", version=view["version"])
        drift = (await site.ask(app, "embedding", subject="ann"))["drift"]
    assert again["subject"]["streams"] is None

    [stream] = view["streams"]
    points, trace = stream["points"], standing(await site.records("traces"), "time")
    trace.sort(key=lambda point: point["time"])
    assert len(trace) == len(points["kinds"])
    assert points["start"] + 1000 * sum(points["steps_s"]) == milliseconds(trace[-1]["time"])
    status = {0: "measured", FILLED: "filled", MISSING: "missing"}
    for point, kind, level in zip(trace, points["kinds"], points["levels"], strict=True):
        assert (point["status"], point["value"]) == (
            status[kind],
            None if kind == MISSING else level,
        )
    fills = [(point["lower"], point["upper"]) for point in trace if point["status"] == "filled"]
    assert len(fills) == 3
    assert fills == list(zip(points["lower"], points["upper"], strict=True))

    alerts = standing(await site.records("alerts"), "id")
    episodes = [alert for alert in alerts if alert["kind"].startswith(("hyp", "urgent"))]
    assert {"hypo_l1", "hyper_l1"} <= {alert["kind"] for alert in episodes}
    assert {(e["id"], e["start"], e["end"]) for e in stream["episodes"]} == {
        (a["id"], milliseconds(a["start"]), a["end"] and milliseconds(a["end"])) for a in episodes
    }
    still_open = [alert["kind"] for alert in alerts if alert["state"] != "ended"]
    assert sorted(alert["kind"] for alert in stream["alerts"]) == sorted(still_open)
    assert stream["cover"]["measured"] == pytest.approx((288 - 23) / 288, abs=0.001)
    assert stream["day"]["with_fills"]["below_70"] > stream["day"]["measured"]["below_70"]

    assert drift["model"] == json.loads((await site.records("embeddings"))[0].value)["model"]
    assert drift["times"][-1] == milliseconds(trace[-1]["time"])
    assert max(drift["distances"]) > min(drift["distances"]) >= 0


async def test_subjects_with_little_or_nothing_to_show(site):
    readings = [
        *site.readings("wrong-unit", [5.5]),
        *site.readings("one", ["low"]),
        *site.readings("context", [97, 98], "activity", 1),
        *site.readings("cuff", [80, 81, 80, None, None, 60], "map_cuff", 15),
        *site.readings("flat", [100] * 600),
    ]
    async with site.worker() as app:
        await site.feed(readings, app)
        rows = {row["subject"]: row for row in (await site.ask(app, "ward"))["ward"]["rows"]}
        for name in rows:
            await site.ask(app, "subject", subject=name)
            drift = (await site.ask(app, "embedding", subject=name))["drift"]
            assert (drift is None) == (name != "flat")
        assert (await site.get(app, "api/subject?subject=%ED%A0%80%FF%00")).status == 404
        refused = [
            (await site.get(app, f"api/{query}")).status
            for query in ("subject?subject=nobody", "subject", "ward?after_rank=x", "ward?limit=9")
        ]
    assert len(rows) == 5
    assert rows["cuff"]["streams"][0]["points"]["kinds"] == [0, 0, 0, MISSING, 0]
    assert [alert["kind"] for alert in rows["wrong-unit"]["streams"][0]["alerts"]] == ["data_fault"]
    assert rows["one"]["streams"][0]["latest"]["trend"] is None
    assert refused == [404, 400, 400, 400]


async def test_any_worker_shows_the_whole_ward_and_says_what_it_lacks(site, monkeypatch):
    subjects = [f"p{number:03}" for number in range(120)]
    readings = [
        r for name in subjects for r in site.readings(name, [110, 50 if "7" in name else 99])
    ]
    async with site.worker(web_port=None) as one, site.worker(web_port=None) as other:
        await site.until(
            lambda: len(one.readings.partitions) == len(other.readings.partitions) == 2
        )
        await site.feed(readings, one, other)
        assert one.http.url != other.http.url
        async with open_producer(site.kafka) as producer:
            for partition in (0, 1):
                await producer.send_and_wait("vitals.page", b"not ours", partition=partition)

        for app in (one, other):
            listed, after = [], {}
            for _ in range(3):
                answer = await site.ask(app, "ward", **after)
                last = answer["ward"]["rows"][-1]
                listed += names(answer)
                after = {
                    "after": last["subject"],
                    "after_rank": last["rank"],
                    "after_depth": last["depth"],
                }
            assert listed == sorted(subjects, key=lambda name: "7" not in name)
            assert (answer["workers"], answer["unheard"]) == (2, [])
            assert names(await site.ask(app, "ward", search=" P10")) == [
                "p107",
                *subjects[100:107],
                "p108",
                "p109",
            ]

        theirs = next(iter(other.readings.engine.streams))
        assert await site.ask(one, "subject", subject=theirs) == await site.ask(
            other, "subject", subject=theirs
        )

        monkeypatch.setattr(peers, "PATIENCE_S", 0.3)
        await other.http.stop()
        answer = await site.ask(one, "ward")
        assert answer["unheard"] == other.readings.partitions
        assert answer["ward"]["subjects"] == len(one.readings.engine.streams) < 120
        assert (await site.get(one, "api/subject", subject=theirs)).status == 503


async def test_silence_shows_without_any_new_reading(site):
    async with site.worker() as app:
        await site.feed(site.readings("ann", STEADY), app)
        before = (await site.ask(app, "subject", subject="ann"))["subject"]
        site.now += timedelta(minutes=30)
        await site.until(lambda: app.readings.stats.published["alerts"])
        answer = await site.ask(app, "subject", subject="ann", version=before["version"])
    [stream] = answer["subject"]["streams"]
    assert [alert["kind"] for alert in stream["alerts"]] == ["no_data"]
    assert stream["latest"]["current_until"] < answer["now"]


async def test_a_worker_that_cannot_use_the_page_topic_still_works(site, caplog):
    site.broker.create_topic("vitals.page", 1)
    async with site.worker() as app:
        await site.feed(site.readings("ann", STEADY), app)
        assert names(await site.ask(app, "ward")) == ["ann"]
        await site.until(lambda: "vitals.page needs two partitions" in caplog.text)


async def test_a_large_wards_review_says_how_many_it_has_yet_to_reach(site, monkeypatch):
    monkeypatch.setattr(weekly, "_REVIEWING_S", 0)  # one subject for each answer
    async with site.worker() as app:
        await site.feed([site.readings(f"p{n}", [100])[0] for n in range(3)], app)
        wards = [(await site.ask(app, "ward", view="week"))["ward"] for _ in range(3)]
    assert [(len(ward["rows"]), ward["unreviewed"]) for ward in wards] == [(1, 2), (2, 1), (3, 0)]
