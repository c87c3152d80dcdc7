"""Other people's clients, and the limits of a request."""

import asyncio
import json
import random
import subprocess

import msgspec
from confluent_kafka import Producer as TheirProducer

from tests.kafka.apache.cluster import java
from vitalmend.agent.kafka.outbox import BATCH_BYTES, Outbox, home_partition
from vitalmend.agent.kafka.producer import Producer
from vitalmend.agent.kafka.sender import ReadingSender


async def run_java(rig, main_class, name, *arguments, lines=b""):
    where = "--bootstrap-server", rig.settings.broker, "--topic", rig.settings.topic(name)
    command = java(f"org.apache.kafka.tools.{main_class}", *where, *arguments)
    done = await asyncio.to_thread(subprocess.run, command, input=lines, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


async def test_kafkas_own_producer_and_consumer(cluster):
    await cluster.make_topics()
    subjects = [f"é-{number}" for number in range(20)]
    lines = b"".join(
        b"%s\t%s\n" % (subject.encode(), msgspec.json.encode(reading))
        for subject in subjects
        for reading in cluster.glucose(subject, range(2))
    )
    keyed = "--reader-property", "parse.key=true", "--compression-codec", "zstd"
    await run_java(cluster, "ConsoleProducer", "readings", *keyed, lines=lines)
    async with cluster.worker() as worker:
        await cluster.settle(worker)
        assert (worker.stats.readings, worker.stats.forwarded) == (40, 0)
    everything = "--from-beginning", "--max-messages", 40, "--timeout-ms", 120_000
    printed = await run_java(cluster, "consumer.ConsoleConsumer", "traces", *everything)
    assert sorted(json.loads(line)["subject"] for line in printed) == sorted(subjects * 2)


async def test_only_committed_transactions_count(cluster):
    await cluster.make_topics()
    settings, home = cluster.settings, home_partition("ann", 3)

    def transact():
        producer = TheirProducer(
            {"bootstrap.servers": settings.broker, "transactional.id": settings.group}
        )
        producer.init_transactions()
        for slots, value in ((range(3), 110), (range(3, 6), 45), (range(3, 5), 120), ([5], 45)):
            producer.begin_transaction()
            for reading in cluster.glucose("ann", slots, value):
                producer.produce(
                    settings.topic("readings"), msgspec.json.encode(reading), "ann", home
                )
            producer.flush()
            (producer.abort_transaction if value == 45 else producer.commit_transaction)()

    async with cluster.worker() as worker:
        await asyncio.to_thread(transact)
        await cluster.until(lambda: worker.positions.get(home) == 9 + 4, worker)  # with the markers
    assert [point["value"] for point in await cluster.messages("traces")] == [110] * 3 + [120] * 2
    assert await cluster.messages("rejected") == []


async def test_requests_stay_under_a_megabyte(cluster):
    """These brokers cut off a larger one, as Event Hubs does."""
    await cluster.create("state", replicas=[[1]] * 12, config={"max.message.bytes": str(8 << 20)})
    outbox, chance = Outbox(), random.Random(1)
    for partition in range(12):
        outbox.add(cluster.place("state", partition), [(b"k", chance.randbytes(BATCH_BYTES))])
    one_subject = [(b"k", chance.randbytes(20_000) + bytes(80_000)) for _ in range(20)]
    outbox.add_groups(cluster.place("state", 0), one_subject, [0])
    async with Producer(cluster.settings) as producer:
        assert sum((await producer.send(outbox)).values()) == 12 + 20


async def test_a_steady_trickle_is_gathered_into_batches(cluster):
    await cluster.make_topics()
    async with cluster.worker() as worker, ReadingSender(cluster.settings) as sender:
        for reading in cluster.glucose("ann", range(80)):
            await sender.send([reading])
            await asyncio.sleep(0.05)
        await cluster.settle(worker)
    heads = [one for one in await cluster.records("state") if one.key.endswith(b"|glucose|ann")]
    assert len(await cluster.messages("traces")) == 80
    assert len(heads) < 60
