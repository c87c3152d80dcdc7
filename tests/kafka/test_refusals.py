"""What a worker must refuse or report, because going on in silence would lose readings."""

import pytest

from vitalmend.agent.kafka.clients import SetupError, open_producer
from vitalmend.agent.kafka.embedded import EmbeddedBroker
from vitalmend.agent.kafka.outbox import Outbox, home_partition
from vitalmend.agent.kafka.settings import TopicSettings

HOME = home_partition("ann", 3)


async def state_after_readings(rig):
    async with rig.worker() as worker:
        await rig.send(rig.glucose("ann", range(20)))
        await rig.settle(worker)
    return await rig.records("state")


async def put(rig, name, partition, records):
    outbox = Outbox()
    outbox.add(rig.place(name, partition), records)
    async with open_producer(rig.settings) as producer:
        await outbox.send(producer)


@pytest.mark.parametrize(
    ("partitions", "new_readings", "cause"),
    [(3, 5, "recreated or cut back"), (3, 40, "has no offset"), (7, 40, "number of partitions")],
)
async def test_old_state_beside_a_new_input_topic(embedded, partitions, new_readings, cause):
    state = [(r.key, r.value) for r in await state_after_readings(embedded) if r.partition == HOME]
    with EmbeddedBroker(TopicSettings(partitions=partitions)) as broker:
        rig = type(embedded)(broker.settings)
        await put(rig, "state", HOME, state)
        await rig.send(rig.glucose("ann", range(20, 20 + new_readings)))
        error = await rig.refusal()
        assert isinstance(error, SetupError)
        assert cause in str(error)
        assert await rig.records("traces") == []


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        (b"2|7|glucose|ann", b"\x01", "run a newer vitalmend"),
        (b"1|0|glucose|ann", b"\x63", "newer vitalmend"),
        (b"order-17", b"{}", "another program"),
    ],
)
async def test_state_that_is_not_ours_to_read(kafka, key, value, cause):
    await kafka.send_raw("state", value, key, HOME)
    error = await kafka.refusal()
    assert isinstance(error, SetupError)
    assert cause in str(error)


async def test_damaged_state_costs_only_its_subject(kafka, caplog):
    await kafka.send_raw("state", b"\x01\xc1", b"1|0|glucose|ann", HOME)
    async with kafka.worker() as worker:
        await kafka.send(kafka.glucose("ann", range(3)))
        await kafka.settle(worker)
    assert "state is damaged" in caplog.text
    async with kafka.worker() as worker:
        assert len(worker.engine.streams["ann"]["glucose"].history.points) == 3


async def test_input_that_expired_unread_is_reported(embedded, caplog):
    await state_after_readings(embedded)
    await embedded.send(embedded.glucose("ann", range(20, 30)))
    await put(embedded, "readings", HOME, [(b"ann", bytes(400_000))] * 14)  # past the 5 MiB
    async with embedded.worker() as worker:
        await embedded.settle(worker)
        assert worker.stats.expired >= 10
    assert "input was lost" in caplog.text
    rejected = await embedded.messages("rejected")
    assert [entry["offset"] for entry in rejected if entry["reason"] == "input_expired"] == [20]


async def test_a_state_log_that_was_cut_short_is_reported(embedded, caplog):
    await state_after_readings(embedded)
    assert "cut short" not in caplog.text
    await put(embedded, "state", HOME, [(b"1|claim", bytes(400_000))] * 14)
    async with embedded.worker():
        assert "cut short" in caplog.text
