"""Input, offsets and state that Kafka has dropped."""

from tests.kafka.rig import subject_on
from vitalmend.agent.kafka.clients import SetupError
from vitalmend.agent.kafka.outbox import home_partition

HOME = home_partition("ann", 3)


async def process(rig, readings):
    async with rig.worker() as worker:
        await rig.send(readings)
        await rig.settle(worker)
    return worker


async def test_input_that_expired_unread_is_reported(cluster):
    await cluster.make_topics()
    await process(cluster, cluster.glucose("ann", range(20)))
    await cluster.send(cluster.glucose("ann", range(20, 30)))
    cluster.admin.delete_records(cluster.settings.topic("readings"), HOME, before=26)
    worker = await process(cluster, [])
    assert (worker.stats.expired, worker.stats.readings) == (6, 4)
    (lost,) = await cluster.messages("rejected")
    assert (lost["reason"], lost["offset"]) == ("input_expired", 20)


async def test_a_group_whose_offsets_expired_goes_on_where_it_stopped(cluster):
    await cluster.make_topics()
    await process(cluster, cluster.glucose("ann", range(20)))
    cluster.admin.delete_group(cluster.settings.group)  # as Kafka does after seven days
    assert "check --group" in str(await cluster.refusal(group=cluster.settings.group + "-other"))
    await cluster.send(cluster.glucose("ann", range(20, 25)))
    worker = await process(cluster, [])
    assert worker.stats.readings == 5
    assert len(await cluster.records("traces")) == 25


async def test_a_recreated_input_topic_is_still_refused(cluster):
    await cluster.make_topics()
    await process(cluster, cluster.glucose("ann", range(20)))
    cluster.admin.delete(cluster.settings.topic("readings"))
    await cluster.spread()
    await cluster.make_topics()
    await cluster.eventually(lambda: not cluster.admin.committed(cluster.settings.group))
    await cluster.send(cluster.glucose("ann", range(20, 60)))
    error = await cluster.refusal()
    assert isinstance(error, SetupError)
    assert "was recreated" in str(error)


async def test_alerts_whose_state_was_cut_away_are_ended(cluster, caplog):
    await cluster.make_topics()
    survivor = subject_on(HOME)
    await process(cluster, cluster.glucose("ann", range(6), 45))
    cut = max(r.offset for r in await cluster.records("state") if r.partition == HOME) + 1
    await process(cluster, cluster.glucose(survivor, range(6), 45))
    await cluster.cut_state(HOME, before=cut)
    async with cluster.worker():
        await cluster.published("alerts", lambda some: any(a["state"] == "ended" for a in some))
    assert "cut short" in caplog.text
    alerts = await cluster.messages("alerts")
    assert not cluster.open_alerts(alerts, "ann")
    assert "urgent_low" in cluster.open_alerts(alerts, survivor)
    caplog.clear()
    await process(cluster, [])
    assert "cut short" not in caplog.text
