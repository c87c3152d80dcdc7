import asyncio
import json
from contextlib import asynccontextmanager

import polars as pl
from click.testing import CliRunner

from benchmarks.box.rig import PATIENCE_S, glucose, history
from vitalmend.agent.cli import main
from vitalmend.agent.kafka.clients import open_producer
from vitalmend.agent.kafka.embedded import EmbeddedBroker
from vitalmend.agent.kafka.settings import TopicSettings
from vitalmend.stream.messages import TOPIC_TYPES, TracePoint


@asynccontextmanager
async def events(home, query, **headers):
    """Gives a function that waits for the next event with data."""

    async def next_event():
        async with asyncio.timeout(PATIENCE_S):
            while True:
                lines = (await response.content.readuntil(b"\n\n")).decode().splitlines()
                event = dict(line.partition(": ")[::2] for line in lines)
                if "data" in event:
                    return event | {"data": json.loads(event["data"])}

    async with home.client.get(f"{home.url}events?{query}", headers=headers) as response:
        assert response.content_type == "text/event-stream"
        yield next_event


async def test_events_resume_after_a_restart_with_none_missed_or_repeated(home):
    async with home.serving(), events(home, "topic=traces&subject=ann") as next_event:
        await home.post(glucose("bob", home.now, 90))
        await home.post([glucose("ann", home.now - 300 * back, 100 + back) for back in (3, 2)])
        first = await next_event()
    async with home.serving():
        await home.post(glucose("ann", home.now - 300, 101))
        async with events(home, "topic=traces", **{"Last-Event-ID": first["id"]}) as next_event:
            await home.post(glucose("ann", home.now, 100))
            rest = [await next_event() for _ in range(3)]
    assert [event["data"]["value"] for event in (first, *rest)] == [103, 102, 101, 100]


async def test_events_can_start_now_and_tell_of_a_gap(home):
    async with home.serving():
        await home.post(glucose("ann", home.now, 42))
        async with events(home, "topic=alerts&after=now") as next_event:
            await home.post(glucose("bob", home.now, 42))
            assert (await next_event())["data"]["subject"] == "bob"
            await home.command("forget", "bob")
            while (alert := (await next_event())["data"])["state"] != "ended":
                pass
            assert (alert["subject"], alert["end_reason"]) == ("bob", "discharged")
        async with events(home, "", **{"Last-Event-ID": "99999"}) as next_event:
            assert (await next_event())["event"] == "gap"
            assert (await next_event())["data"]["subject"] == "ann"
        for query in ("topic=state", "topic=", "after=-1", "after=" + "9" * 30):
            assert (await home.call("GET", f"events?{query}"))[0] == 400


async def test_tail_prints_a_stores_messages(home):
    async with home.serving():
        await home.post([glucose("ann", home.now, 42), glucose("b\x1b[2J", home.now, 100)])
        traces = (await home.command("tail", "--once")).stdout
    assert [json.loads(line) for line in traces.splitlines()] == home.stored("traces")
    assert "\x1b" not in traces
    assert "urgent_low" in (await home.command("tail", "alerts", "--once")).stdout
    assert not (await home.command("tail", "alerts", "--once", "--subject", "bob")).stdout
    assert not (await home.command("tail", "--once", "--new")).stdout
    assert (await home.command("tail", "readings")).exit_code == 2


async def fill_store(home):
    """Two days whose first fill comes late, with one fill replaced by a late reading."""
    days = history("=ann", home.now - 300, 600, recorded=True)
    async with home.serving():
        await home.post(days[:300])
        await home.post(days[300:])
        await home.post(glucose("=ann", home.now - 300 * 12, 133, recorded=True))
        await home.post([glucose("=ann", home.now, 42), glucose("bob", home.now, 5000)])


async def test_an_export_has_each_point_once_and_every_column(home, tmp_path):
    await fill_store(home)
    out = tmp_path / "tables [1]"
    assert (await home.command("export", "--out", out)).exit_code == 0
    assert {path.name for path in out.iterdir()} == {f"{topic}.parquet" for topic in TOPIC_TYPES}
    tables = {path.stem: pl.read_parquet(path.read_bytes()) for path in out.iterdir()}

    traces, messages = tables["traces"], home.stored("traces")
    newest = {one["time"]: one for one in sorted(messages, key=lambda one: one["revision"])}
    assert len(newest) < len(messages)
    assert traces.columns == list(TracePoint.__struct_fields__)
    assert traces.schema["time"] == pl.Datetime("us", "UTC")
    assert traces["value", "lower", "status"].rows() == [
        (one["value"], one.get("lower"), one["status"]) for _, one in sorted(newest.items())
    ]
    assert traces["lower"].count() == len(traces.filter(status="filled")) > 0
    assert tables["alerts"]["id"].is_unique().all()
    assert "urgent_low" in tables["alerts"]["kind"]
    assert tables["burden"]["measured_mean"].is_between(85, 165).all()
    assert set(tables["forecasts"]["horizon_minutes"]) == {15, 30, 60}
    assert (
        tables["burden"]["interval_mean_lower"] <= tables["burden"]["interval_mean_upper"]
    ).all()
    assert tables["embeddings"]["vector"].list.len().min() > 1
    assert tables["rejected"]["reason"].to_list() == ["impossible_value"]

    assert (await home.command("export", "--out", out, "--format", "csv")).exit_code == 0
    for topic, table in tables.items():
        text = pl.read_csv((out / f"{topic}.csv").read_bytes(), infer_schema=False)
        assert (text.columns, len(text)) == (table.columns, len(table))
    text = pl.read_csv((out / "traces.csv").read_bytes(), infer_schema=False)
    assert (text["subject"][0], text["time"][0]) == ("'=ann", min(newest))

    await home.command("export", "--out", out, "--subject", "nobody", "--topic", "traces")
    assert pl.read_parquet((out / "traces.parquet").read_bytes()).schema == traces.schema


async def test_kafka_exports_as_a_store_does(home, tmp_path):
    await fill_store(home)
    await home.command("export", "--out", tmp_path / "a")
    with EmbeddedBroker(TopicSettings(partitions=2)) as broker:
        async with open_producer(broker.settings) as producer:
            await producer.send(broker.settings.topic("traces"), b"someone else's")
            for topic in TOPIC_TYPES:
                for one in home.stored(topic) * 2:  # delivery is at least once
                    value, key = json.dumps(one).encode(), one["subject"].encode()
                    await producer.send(broker.settings.topic(topic), value, key)
            await producer.flush()
        arguments = ["export", "--broker", broker.settings.broker, "--out", str(tmp_path / "b")]
        result = await asyncio.to_thread(CliRunner().invoke, main, arguments)
    assert "Left out 1 " in result.stderr
    for path in (tmp_path / "a").iterdir():
        assert pl.read_parquet(path).equals(pl.read_parquet(tmp_path / "b" / path.name))


async def test_a_folder_that_is_no_store_is_an_error_and_keeps_the_last_export(home, tmp_path):
    (tmp_path / "traces.parquet").write_text("earlier")
    for arguments in (["export", "--out", tmp_path], ["tail"], ["forget", "ann"]):
        result = await home.command(*arguments)
        assert (result.exit_code, "is not a store" in result.stderr) == (1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
