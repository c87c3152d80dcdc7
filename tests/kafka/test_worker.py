import asyncio
import json
import zlib
from collections import Counter
from datetime import UTC, datetime

import msgspec
import pytest
from aiokafka.errors import KafkaConnectionError, MessageSizeTooLargeError
from confluent_kafka import Producer

from vitalmend.agent.host.clock import clock_ms
from vitalmend.agent.kafka.outbox import Outbox, home_partition
from vitalmend.agent.kafka.progress import watch_progress
from vitalmend.agent.kafka.sender import ReadingSender
from vitalmend.agent.kafka.subjects import erase_settings, send_settings
from vitalmend.agent.worker.ledger import Ledger
from vitalmend.stream.subjects import SubjectSettings

MINUTE = 60_000
HOME = home_partition("ann", 3)


def compacted(records):
    latest = {record.key: record.value for record in records}
    return {key: value for key, value in latest.items() if value is not None}


def latest_alerts(messages):
    return {alert["id"]: alert for alert in sorted(messages, key=lambda a: a["revision"])}


async def test_a_gap_is_filled_and_bad_input_stops_nothing(kafka):
    home = home_partition("ann", 3)
    async with kafka.worker() as worker:
        await kafka.send(kafka.glucose("ann", range(30)))
        for garbage in (b"\xff\xfe", b"[" * 100_000, b"", b'{"subject": "ann", "value": NaN}'):
            await kafka.send_raw("readings", garbage, b"ann", home)
        await kafka.send(kafka.glucose("ann", [33]))
        await kafka.settle(worker)
        assert worker.stats.rejections.total() == 4
        assert sum(worker.stats.latency.counts) == 35
    statuses = Counter(point["status"] for point in await kafka.messages("traces"))
    assert statuses == {"measured": 31, "filled": 3}
    rejected = await kafka.messages("rejected")
    assert sorted(entry["offset"] for entry in rejected) == [30, 31, 32, 33]
    assert {entry["origin"] for entry in rejected} == {f"{kafka.settings.topic('readings')}/{home}"}


async def test_no_input_makes_an_output_that_the_broker_would_refuse(kafka):
    (reading,) = kafka.glucose("ann", [0])
    reading.signal = '"' * 250_000
    async with kafka.worker() as worker:
        for partition in range(3):
            await kafka.send_raw("readings", msgspec.json.encode(reading), b"ann", partition)
        await kafka.send_raw("readings", json.dumps([{"value": 1}] * 4000).encode())
        await kafka.settle(worker)
    sizes = [len(record.value) for record in await kafka.records("rejected")]
    assert len(sizes) == 4
    assert max(sizes) < 20_000


async def test_a_new_worker_restores_seven_days_and_repeats_nothing(kafka):
    async with kafka.worker() as first:
        await kafka.send(kafka.glucose("ann", range(2016)) + kafka.glucose("bob|/é", range(9), 60))
        await kafka.settle(first)
        before = {subject: first.engine.snapshot(subject) for subject in ("ann", "bob|/é")}
    async with kafka.worker() as second:
        assert {subject: second.engine.snapshot(subject) for subject in before} == before
        await kafka.send(kafka.glucose("ann", [2016]))
        await kafka.settle(second)
        assert second.stats.readings == 1
    assert len(await kafka.records("traces")) == 2016 + 9 + 1


async def test_workers_share_the_partitions_and_keep_what_stays_theirs(kafka, caplog):
    caplog.set_level("INFO", "vitalmend")
    subjects = [f"p{number}" for number in range(12)]
    async with kafka.worker() as first:
        await kafka.send([r for subject in subjects for r in kafka.glucose(subject, range(20))])
        await kafka.settle(first)
        async with kafka.worker() as second:
            await kafka.until(lambda: len(first.partitions + second.partitions) == 3)
            assert sorted([*first.engine.streams, *second.engine.streams]) == sorted(subjects)
            await kafka.send([r for subject in subjects for r in kafka.glucose(subject, [22])])
            await kafka.settle(first, second)
        await kafka.until(lambda: first.partitions == [0, 1, 2], first)
        assert all(
            len(own["glucose"].history.points) == 23 for own in first.engine.streams.values()
        )
    # A write that a rebalance cuts short makes a worker restore everything, so not every time.
    takeovers = [record for record in caplog.records if record.message == "ready"]
    assert any(len(one.restored) < len(one.partitions) for one in takeovers)


async def test_readings_from_other_partitioners_come_together(kafka):
    readings = kafka.glucose("ann", range(9))
    async with kafka.worker() as worker:
        for number, reading in enumerate(readings):
            key = (None, b"bed-4", b"ann")[number % 3]
            partition = zlib.crc32(b"%d" % number) % 3
            await kafka.send_raw("readings", msgspec.json.encode(reading), key, partition)
        await kafka.settle(worker)
        assert worker.stats.readings == 9
        assert worker.stats.forwarded > 0
    traces = await kafka.messages("traces")
    assert len({point["time"] for point in traces if point["status"] == "measured"}) == 9


async def test_librdkafka_with_its_own_partitioner_and_any_compression(kafka):
    codecs = ("none", "gzip", "snappy", "lz4", "zstd")
    for codec in codecs:
        producer = Producer({"bootstrap.servers": kafka.settings.broker, "compression.type": codec})
        for reading in kafka.glucose(codec, range(50)):
            producer.produce(kafka.settings.topic("readings"), msgspec.json.encode(reading), codec)
        assert producer.flush(30) == 0
    async with kafka.worker() as worker:
        await kafka.settle(worker)
        assert 0 < worker.stats.forwarded < worker.stats.readings
    traces = await kafka.messages("traces")
    assert Counter(point["subject"] for point in traces) == dict.fromkeys(codecs, 50)


async def test_forget_empties_the_state_and_ends_open_alerts(kafka):
    async with kafka.worker() as worker:
        await kafka.send(kafka.glucose("ann", range(50), 50) + kafka.glucose("bob", range(50)))
        await kafka.settle(worker)
    async with ReadingSender(kafka.settings) as sender:
        await sender.send(kafka.glucose("bob", [50]))
        await sender.forget("ann")
        await sender.forget("bob")
        await sender.forget("nobody")
        await sender.send(kafka.glucose("bob", [51]))
    async with kafka.worker() as worker:
        await kafka.settle(worker)
    assert not any(key.endswith(b"|ann") for key in compacted(await kafka.records("state")))
    alerts = latest_alerts(await kafka.messages("alerts")).values()
    assert {alert["state"] for alert in alerts} == {"ended"}
    async with kafka.worker() as worker:
        assert list(worker.engine.streams) == ["bob"]
        assert len(worker.engine.streams["bob"]["glucose"].history.points) == 1


async def test_settings_apply_from_the_start_and_while_running(kafka):
    strict = SubjectSettings("ann", thresholds={"hypo_l1": 90})
    await send_settings(kafka.settings, [strict, SubjectSettings("bob", "pregnancy")])
    await erase_settings(kafka.settings, "bob")
    await kafka.send_raw("subjects", b'{"tz": "Mars/Olympus"}', b"cy")
    await kafka.send_raw("subjects", b'{"thresholds": {"hyper_l1": 65}}', b"di")
    await kafka.send_raw("subjects", b'{"subject": "ann", "status": "paused"}', b"dee")
    await kafka.send(kafka.glucose("ann", range(5), 85) + kafka.glucose("bob", range(5), 150))
    async with kafka.worker() as worker:
        await kafka.settle(worker)
        before = worker.stats.published["alerts"]
        await send_settings(kafka.settings, [msgspec.structs.replace(strict, status="discharged")])
        await kafka.until(lambda: worker.stats.published["alerts"] > before, worker)
    (alert,) = latest_alerts(await kafka.messages("alerts")).values()
    assert (alert["subject"], alert["kind"], alert["end_reason"]) == (
        "ann",
        "hypo_l1",
        "discharged",
    )
    rejected = await kafka.messages("rejected")
    assert [(entry["subject"], entry["reason"]) for entry in rejected] == [
        ("cy", "invalid_settings"),
        ("di", "invalid_settings"),
        ("dee", "invalid_settings"),
    ]


async def test_silence_raises_no_data_and_a_week_of_it_drops_the_stream(kafka):
    now = clock_ms()
    async with kafka.worker(clock=lambda: now) as worker:
        await kafka.send(kafka.glucose("ann", range(-3, 1), start=datetime.now(UTC)))
        await kafka.settle(worker)
        now += 30 * MINUTE
        await kafka.until(lambda: worker.stats.published["alerts"] == 1, worker)
        now += 8 * 1440 * MINUTE
        await kafka.until(lambda: worker.stats.published["alerts"] == 2, worker)
    alerts = await kafka.messages("alerts")
    assert [(a["kind"], a["state"]) for a in alerts] == [
        ("no_data", "started"),
        ("no_data", "ended"),
    ]
    assert not any(key.endswith(b"|ann") for key in compacted(await kafka.records("state")))


@pytest.mark.parametrize("failing", ["store", "commit", "publish"])
async def test_a_timers_alert_survives_a_failure_at_each_step(kafka, monkeypatch, failing):
    now, real = clock_ms(), getattr(Ledger, failing)
    monkeypatch.setattr("vitalmend.agent.worker.service.RETRY_S", 0.2)

    async def fail_once(ledger, *arguments):
        if arguments and not arguments[-1]:
            return  # nothing to write
        monkeypatch.setattr(Ledger, failing, real)
        raise KafkaConnectionError

    async with kafka.worker(clock=lambda: now) as worker:
        await kafka.send(kafka.glucose("ann", range(-3, 0), start=datetime.now(UTC)))
        await kafka.settle(worker)
        async with watch_progress(kafka.settings) as progress:
            await progress.reach({kafka.place("readings", home_partition("ann", 3)): 3})
        monkeypatch.setattr(Ledger, failing, fail_once)
        now += 30 * MINUTE
        await kafka.until(lambda: getattr(Ledger, failing) is real, worker)
        await kafka.until(lambda: not worker.ready, worker)
        await kafka.published("alerts", lambda alerts: alerts)
        await kafka.send(kafka.glucose("ann", [5], start=datetime.now(UTC)))
        await kafka.settle(worker)
    alerts = await kafka.messages("alerts")
    assert len({alert["id"] for alert in alerts}) == 1
    assert [alert["state"] for alert in alerts] == ["started", "ended"]


async def test_lag_is_not_taken_for_silence(kafka):
    now = clock_ms()
    async with kafka.worker(clock=lambda: now) as worker:
        await kafka.send(kafka.glucose("ann", range(3)))
        await kafka.settle(worker)
    # Ann's next reading waits behind several batches of someone else's.
    other = next(s for s in map(str, range(99)) if home_partition(s, 3) == home_partition("ann", 3))
    await kafka.send(kafka.glucose(other, range(7000)) + kafka.glucose("ann", [3]))
    async with kafka.worker(clock=lambda: now + 60 * MINUTE) as worker:
        await kafka.settle(worker)
    assert "no_data" not in {alert["kind"] for alert in await kafka.messages("alerts")}


async def test_state_costs_under_300_bytes_a_reading(kafka):
    subjects = [f"patient-{number:06}" for number in range(40)]
    async with kafka.worker() as worker, ReadingSender(kafka.settings) as sender:
        for slot in range(36):  # one reading per subject and batch, the dearest case
            sent = await sender.send(r for s in subjects for r in kafka.glucose(s, [slot]))
            await kafka.until(
                lambda sent=sent: all(worker.positions[at.partition] == sent[at] for at in sent)
            )
        assert 50 < worker.stats.state_bytes / worker.stats.readings < 300


async def test_an_outage_is_waited_out(embedded):
    async with embedded.worker() as worker:
        await embedded.send(embedded.glucose("ann", range(5)))
        with embedded.broker.outage():
            await asyncio.sleep(2)
        await embedded.send(embedded.glucose("ann", range(5, 10)))
        await embedded.settle(worker)
    times = {json.loads(record.value)["time"] for record in await embedded.records("traces")}
    assert len(times) == 10


async def test_a_fresh_reading_passes_the_backfills_before_it(kafka):
    *others, urgent = [s for s in map(str, range(99)) if home_partition(s, 3) == 0][:13]
    # Over a megabyte, so that one fetch does not reach the fresh reading.
    weeks = [msgspec.json.encode(kafka.glucose(s, range(1000))) + b" " * 200_000 for s in others]
    await kafka.put("readings", 0, list(zip(map(str.encode, others), weeks, strict=True)))
    await kafka.send(kafka.glucose(urgent, [0], 45))
    async with kafka.worker() as worker:
        await kafka.settle(worker)
    in_order = list(dict.fromkeys(record.key.decode() for record in await kafka.records("traces")))
    assert sorted(in_order) == sorted([*others, urgent])
    assert in_order.index(urgent) <= 8  # two batches of four; in offset order it would be last


async def test_a_change_too_large_for_kafka_is_stored_after_a_takeover(kafka, monkeypatch):
    async def refuse_what_is_oversized(outbox, producer):
        if outbox.oversized:
            refusals.append(outbox)
            raise MessageSizeTooLargeError
        return await send(outbox, producer)

    send, refusals = Outbox.send, []
    monkeypatch.setattr(Outbox, "send", refuse_what_is_oversized)
    monkeypatch.setattr("vitalmend.agent.kafka.outbox.REQUEST_BYTES", 8000)
    monkeypatch.setattr("vitalmend.agent.kafka.state_log.BATCH_BYTES", 1000)
    async with kafka.worker() as worker:
        for slots in (range(3), range(3, 2000)):
            await kafka.send_raw(
                "readings", msgspec.json.encode(kafka.glucose("ann", slots)), b"ann", HOME
            )
            await kafka.settle(worker)
        before = worker.engine.snapshot("ann")
    assert refusals
    async with kafka.worker() as worker:
        assert worker.engine.snapshot("ann") == before
