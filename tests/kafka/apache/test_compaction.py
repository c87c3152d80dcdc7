import asyncio
from functools import partial

from tests.kafka.rig import subject_on
from vitalmend.agent.kafka.outbox import home_partition
from vitalmend.agent.kafka.sender import ReadingSender
from vitalmend.agent.kafka.state_log import CLAIM
from vitalmend.agent.kafka.subjects import erase_settings, send_settings
from vitalmend.agent.worker import ledger, session
from vitalmend.agent.worker.takeover import Takeover
from vitalmend.stream.subjects import SubjectSettings

HOME = home_partition("ann", 3)
AT_ONCE = {"segment.ms": 300, "max.compaction.lag.ms": 300, "delete.retention.ms": 300}


async def compact(rig):
    """Until each key of the partition's present records is there once at most."""
    end = max(record.offset for record in await rig.records("state") if record.partition == HOME)
    rig.admin.configure(rig.settings.topic("state"), AT_ONCE | {"delete.retention.ms": 3_600_000})
    async with rig.patience():
        while True:
            await rig.put("state", HOME, [CLAIM])
            records = await rig.records("state")
            keys = [r.key for r in records if r.partition == HOME and r.offset <= end]
            if len(keys) == len(set(keys)):
                return
            await asyncio.sleep(0.4)


async def feed_singly(rig, worker, subject, slots):
    async with ReadingSender(rig.settings) as sender:
        for slot in slots:
            end = sum((await sender.send(rig.glucose(subject, [slot]))).values())
            await rig.until(lambda end=end: worker.positions.get(HOME) == end, worker)


async def test_a_restore_while_the_log_is_compacted(cluster, monkeypatch, caplog):
    await cluster.make_topics()
    async with cluster.worker() as worker:
        await feed_singly(cluster, worker, "ann", range(12))
        before = worker.engine.snapshot("ann")
    next_records, fetches = Takeover._next_records, []

    async def interrupted(takeover, place):
        if place.partition == HOME:
            fetches.append(place)
            if len(fetches) == 4:
                await compact(cluster)
        return await next_records(takeover, place)

    one_batch_at_a_time = partial(session.open_consumer, max_partition_fetch_bytes=1)
    monkeypatch.setattr(session, "open_consumer", one_batch_at_a_time)
    monkeypatch.setattr(Takeover, "_next_records", interrupted)
    async with cluster.worker() as worker:
        assert worker.engine.snapshot("ann") == before
    assert len(fetches) > 4
    assert "cut short" not in caplog.text


async def test_a_stalled_workers_late_write_loses_even_after_compaction(cluster):
    await cluster.make_topics()
    forgotten = subject_on(HOME)
    async with cluster.worker() as worker:
        await cluster.send(cluster.glucose("ann", range(5)) + cluster.glucose(forgotten, range(5)))
        await cluster.settle(worker)
    late = [(r.key, r.value) for r in await cluster.records("state") if r.partition == HOME]
    async with cluster.worker() as successor, ReadingSender(cluster.settings) as sender:
        await sender.send(cluster.glucose("ann", range(5, 9)))
        await sender.forget(forgotten)
        await cluster.settle(successor)
        before = successor.engine.snapshot("ann")
    await cluster.put("state", HOME, late)
    await compact(cluster)
    async with cluster.worker() as worker:
        assert list(worker.engine.streams) == ["ann"]
        assert worker.engine.snapshot("ann") == before


async def test_forget_leaves_no_bytes_on_a_quiet_partition(cluster, monkeypatch):
    await cluster.make_topics()
    name, topics = "Ann Example", [cluster.settings.topic(n) for n in ("state", "subjects")]

    def copies(topic):
        return sum(name.encode() in file.read_bytes() for file in cluster.broker.log_files(topic))

    await send_settings(cluster.settings, [SubjectSettings(name, "pregnancy")])
    monkeypatch.setattr(ledger, "KEEP_ROLLING_EVERY_S", 1)
    async with cluster.worker() as worker, ReadingSender(cluster.settings) as sender:
        await sender.send(cluster.glucose(name, range(50)))
        await cluster.settle(worker)
        await cluster.eventually(lambda: all(copies(topic) == 3 for topic in topics))
        await sender.forget(name)
        await erase_settings(cluster.settings, name)
        await cluster.settle(worker)
        for topic in topics:
            cluster.admin.configure(topic, AT_ONCE)
        await cluster.eventually(lambda: not any(map(copies, topics)))
