"""The feeds onto a broker, and positions that last only as long as the broker's data."""

import asyncio
import json
import shutil
from pathlib import Path

import aiohttp
import pytest
from hl7.mllp import open_hl7_connection

from tests.feeds.services import DAY, NOW, PASSWORD, TOKEN, command, logged
from tests.inputs.examples import obx, oru
from vitalmend.agent.feeds import kafka_sink
from vitalmend.agent.feeds.kafka_sink import open_kafka_sink
from vitalmend.agent.feeds.nightscout import Nightscout
from vitalmend.agent.feeds.nightscout_site import Site, address_of
from vitalmend.agent.feeds.polling import Poller, follow, sent_in
from vitalmend.agent.feeds.sink import Payload
from vitalmend.agent.feeds.state_file import load_state
from vitalmend.agent.kafka import producer
from vitalmend.agent.kafka.clients import open_admin
from vitalmend.agent.kafka.embedded import EmbeddedBroker
from vitalmend.agent.kafka.subscriber import subscribe
from vitalmend.agent.kafka.topics import ensure_topics
from vitalmend.stream.readings import InputError

FIRST_FORMAT = Path(__file__).parent / "fixtures/state-format-1.json"


@pytest.fixture
async def source(site):
    async with aiohttp.ClientSession() as session:
        yield Nightscout(Site(address_of(site.url, TOKEN, False), session), 7 * DAY)


async def poll_once(settings, source, state):
    async with open_kafka_sink(settings, state, [(source.name, "anna")]) as sink:
        return await Poller(source, "anna", sink).poll(NOW)


async def readings_on(settings, count):
    records = []
    async with asyncio.timeout(120), subscribe(settings, ["readings"]) as subscriber:
        while len(records) < count:
            records += await subscriber.poll(200)
    return [(record.key.decode(), json.loads(record.value)["value"]) for record in records]


async def test_a_position_goes_when_the_brokers_data_goes(site, source, tmp_path, caplog):
    state = tmp_path / "feed.json"
    site.upload(600)
    site.upload(5)
    with EmbeddedBroker() as broker:
        assert await poll_once(broker.settings, source, state) == 2
        site.upload(0)
        assert await poll_once(broker.settings, source, state) == 1
    assert "no longer has" not in caplog.text and state.stat().st_mode & 0o077 == 0
    with EmbeddedBroker() as broker:
        async with open_kafka_sink(broker.settings) as sink:  # the offsets alone would look right
            await sink.send([Payload(b"{}", b"anna")] * 9)
        assert await poll_once(broker.settings, source, state) == 3
        assert await poll_once(broker.settings, source, state) == 0
    assert caplog.text.count("no longer has") == 1


async def test_a_running_feed_refills_a_broker_that_comes_back_empty(site, source, monkeypatch):
    monkeypatch.setattr(kafka_sink, "CHECK_HOLDS_S", 0)
    site.upload(600, sgv=101)
    first = EmbeddedBroker().__enter__()
    async with open_kafka_sink(first.settings) as sink:
        feed = asyncio.create_task(follow(Poller(source, "anna", sink), 0.2))
        try:
            await readings_on(first.settings, 1)
        finally:
            await asyncio.to_thread(first.__exit__)
        site.upload(0, sgv=102)
        with EmbeddedBroker(port=first.port) as second:
            assert (await readings_on(second.settings, 2))[:2] in (
                [("anna", 101), ("anna", 102)],
                [("anna", 102), ("anna", 101)],  # it was under way when the broker went
            )
            feed.cancel()
            await asyncio.wait([feed])


async def test_a_topic_that_was_deleted_is_made_and_filled_again(cluster, site, source, tmp_path):
    site.upload(5)
    state, topic = tmp_path / "feed.json", cluster.settings.topic("readings")
    assert [await poll_once(cluster.settings, source, state) for _ in range(2)] == [1, 0]
    async with open_admin(cluster.settings) as admin:
        await admin.delete_topics([topic])
    await cluster.spread()
    assert await poll_once(cluster.settings, source, state) == 1
    assert await readings_on(cluster.settings, 1) == [("anna", 100)]


async def test_a_feed_that_may_only_write_keeps_its_position(cluster, site, source, tmp_path):
    await ensure_topics(cluster.settings, ["readings"])
    rig = await cluster.user_with([("TOPIC", cluster.settings.topic("readings"), "WRITE")])
    for minutes_ago in (5, 0):
        site.upload(minutes_ago)
        assert await poll_once(rig.settings, source, tmp_path / "feed.json") == 1
    assert (
        load_state(
            tmp_path / "feed.json", rig.settings.topic("readings"), [(source.name, "anna")]
        ).witness.offset
        == 1
    )


async def test_a_feed_sends_again_after_kafka_gave_no_answer(kafka, site, source, monkeypatch):
    monkeypatch.setattr(producer, "PATIENCE_S", 2)
    site.upload(5, sgv=101)
    async with open_kafka_sink(kafka.settings) as sink:
        await follow(Poller(source, "anna", sink), 1, once=True)
        is_cluster = hasattr(kafka.broker, "frozen")
        outage = kafka.broker.frozen(1, 2, 3) if is_cluster else kafka.broker.outage()
        with outage, pytest.raises(OSError, match="Kafka"):
            await sink.send([Payload(b'{"value": 0}', b"anna")])
        monkeypatch.undo()
        site.upload(0, sgv=102)
        await follow(Poller(source, "anna", sink), 1, once=True)
    values = [message["value"] for message in await kafka.messages("readings")]
    assert [value for value in values if value] == [101, 102]


async def test_a_file_of_the_first_format_opens_whole(tmp_path):
    state, feed = Path(shutil.copy(FIRST_FORMAT, tmp_path)), ("cgm.example.org", "anna")
    with EmbeddedBroker() as broker:
        async with open_kafka_sink(broker.settings) as sink:
            await sink.send([Payload(b"{}", b"anna")])
        for _ in ("as it was", "as it is saved now"):
            async with open_kafka_sink(broker.settings, state, [feed]) as sink:
                assert sent_in(await sink.position(*feed)) == {
                    1798790400000: {"sgv 100"},
                    1798790700000.5: {"sgv 104", "mbg None"},
                }
            assert load_state(state, "vitals.readings", [feed]).witness
    shutil.copy(FIRST_FORMAT, state)
    with EmbeddedBroker() as broker:
        async with open_kafka_sink(broker.settings, state, [feed]) as sink:
            assert await sink.position(*feed) == {}


def test_someone_elses_file_is_refused(tmp_path):
    for topic, subject in (("vitals.readings", "ben"), ("other.readings", "anna")):
        with pytest.raises(InputError, match="another site"):
            load_state(FIRST_FORMAT, topic, [("cgm.example.org", subject)])
    (tmp_path / "newer").write_text('{"format": 3, "topic": "vitals.readings"}')
    with pytest.raises(InputError, match="this version"):
        load_state(tmp_path / "newer", "vitals.readings", [])


async def test_the_nightscout_command_runs_until_it_is_stopped(site):
    site.upload(5, sgv=100)
    with EmbeddedBroker() as broker:
        async with command(
            *("feed", "nightscout", site.url, "--broker", broker.address, "--subject", "anna"),
            *("--interval-s", 0.1, "--log-level", "debug"),
            nightscout_token=TOKEN,
        ) as process:
            await readings_on(broker.settings, 1)
            site.upload(0, sgv=105)
            assert await readings_on(broker.settings, 2) == [("anna", 100), ("anna", 105)]
    assert process.returncode == 0
    assert "published" in process.logs and TOKEN not in process.logs and "anna" not in process.logs


async def test_the_dexcom_command(share):
    share.upload(0, 88)
    with EmbeddedBroker() as broker:
        async with command(
            *("feed", "dexcom", "anna=wearer", "--once", "--broker", broker.address),
            *("--dexcom-url", share.url, "--log-level", "debug"),
            dexcom_password=PASSWORD,
        ) as process:
            assert await process.wait() == 0
        assert await readings_on(broker.settings, 1) == [("anna", 88)]
    assert not any(secret in process.logs for secret in (PASSWORD, share.session, "wearer"))


async def test_the_mllp_command():
    with EmbeddedBroker() as broker:
        async with command("feed", "mllp", "--mllp-port", 0, "--broker", broker.address) as process:
            line = await logged(process, message="listening for HL7")
            reader, writer = await open_hl7_connection("127.0.0.1", line["port"])
            writer.writeblock(oru(obx()).encode())
            assert (await reader.readmessage())["MSA.1"] == "AA"
            assert await readings_on(broker.settings, 1) == [("CITY|007", 72)]
        writer.close()
    assert process.returncode == 0 and "Traceback" not in process.logs
