"""What a worker must refuse or report, because going on in silence would lose readings."""

import pytest

from tests.kafka.rig import subject_on
from vitalmend.agent.kafka.clients import SetupError
from vitalmend.agent.kafka.embedded import EmbeddedBroker
from vitalmend.agent.kafka.outbox import home_partition
from vitalmend.agent.kafka.settings import TopicSettings

HOME = home_partition("ann", 3)


async def state_after_readings(rig):
    async with rig.worker() as worker:
        await rig.send(rig.glucose("ann", range(20)))
        await rig.settle(worker)
    return await rig.records("state")


@pytest.mark.parametrize(
    ("partitions", "new_readings", "cause"),
    [(3, 5, "recreated or cut back"), (3, 40, "has no offset"), (7, 40, "number of partitions")],
)
async def test_old_state_beside_a_new_input_topic(embedded, partitions, new_readings, cause):
    state = [(r.key, r.value) for r in await state_after_readings(embedded) if r.partition == HOME]
    with EmbeddedBroker(TopicSettings(partitions=partitions)) as broker:
        rig = type(embedded)(broker.settings)
        await rig.put("state", HOME, state)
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


async def test_alerts_whose_state_is_damaged_are_ended(kafka):
    neighbour = subject_on(HOME)
    async with kafka.worker() as worker:
        await kafka.send(
            kafka.glucose("ann", range(6), 45) + kafka.glucose(neighbour, range(6), 45)
        )
        await kafka.settle(worker)
    keys = {record.key for record in await kafka.records("state") if record.key.endswith(b"|ann")}
    await kafka.put("state", HOME, [(key, b"\x01\xc1") for key in keys])
    async with kafka.worker():
        await kafka.published("alerts", lambda some: any(a["state"] == "ended" for a in some))
    alerts = await kafka.messages("alerts")
    assert not kafka.open_alerts(alerts, "ann")
    assert "urgent_low" in kafka.open_alerts(alerts, neighbour)
