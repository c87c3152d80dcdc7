import asyncio
from datetime import UTC, datetime

import pytest
from aiokafka import AIOKafkaClient
from aiokafka.protocol.commit import OffsetCommitRequest
from aiokafka.protocol.group import HeartbeatRequest

from benchmarks.faults.run import MUST_BE_ZERO, run_trials
from tests.kafka.apache.admin import prefer_other_leaders
from tests.kafka.rig import subject_on
from vitalmend.agent.host.clock import clock_ms
from vitalmend.agent.kafka import clients, producer
from vitalmend.agent.kafka.clients import BrokerError
from vitalmend.agent.kafka.progress import watch_progress
from vitalmend.agent.kafka.sender import ReadingSender
from vitalmend.agent.kafka.topics import TOPIC_CONFIGS, WORKER_TOPICS
from vitalmend.agent.worker import session


async def test_an_expelled_worker_commits_nothing_to_a_group_left_empty(cluster, monkeypatch):
    await cluster.make_topics()
    send, cut_off, reconnected = AIOKafkaClient.send, [], asyncio.Event()

    async def delayed_send(client, node, request, **options):
        if client in cut_off and isinstance(request, HeartbeatRequest | OffsetCommitRequest):
            await reconnected.wait()
        return await send(client, node, request, **options)

    monkeypatch.setattr(AIOKafkaClient, "send", delayed_send)
    async with cluster.worker(session_timeout_s=3) as expelled:
        await cluster.send(cluster.glucose("ann", range(5)))
        await cluster.settle(expelled)
        cut_off.append(expelled.source._member._client)
        async with cluster.worker() as successor:
            await cluster.send(cluster.glucose("ann", range(5, 9)))
            await cluster.settle(successor)
        # It stores these under an epoch that no longer counts.
        await cluster.send(cluster.glucose("ann", range(9, 13)))
        await cluster.settle(expelled)
        stream = expelled.engine.streams["ann"]["glucose"]
        reconnected.set()
        await cluster.until(
            lambda: expelled.engine.streams.get("ann", {}).get("glucose", stream) is not stream
        )
        await cluster.settle(expelled)
        assert len(expelled.engine.streams["ann"]["glucose"].history.trace().times) == 13


async def test_partitions_with_no_leader_hold_up_only_their_own_subjects(cluster, monkeypatch):
    # Broker 3 alone has one partition each of the input, the state and the traces.
    for name in WORKER_TOPICS:
        lone = {"readings": 1, "state": 2, "traces": 3}.get(name)
        replicas = [[3] if number == lone else [1 + number % 2] for number in range(4)]
        cluster.admin.create(cluster.settings.topic(name), None, replicas, TOPIC_CONFIGS[name])
    await cluster.spread()
    subjects, now, start = (
        [subject_on(number, 4) for number in range(4)],
        clock_ms(),
        datetime.now(UTC),
    )
    monkeypatch.setattr(clients, "REQUEST_TIMEOUT_S", 5)  # after which aiokafka would drop a batch
    monkeypatch.setattr(session, "GIVE_UP_AFTER_S", 10)

    def readings(numbers, slot):
        return [r for n in numbers for r in cluster.glucose(subjects[n], [slot], start=start)]

    def has(kind, subject):
        return lambda alerts: kind in cluster.open_alerts(alerts, subject)

    async with cluster.worker(lambda: now) as worker, ReadingSender(cluster.settings) as sender:
        await sender.send(readings(range(4), -2))
        await cluster.settle(worker)
        await asyncio.to_thread(cluster.broker.stop, 3)
        await sender.send(readings([2, 3], -1))
        await sender.send(cluster.glucose(subjects[0], [-1, 0], 45, start))
        await cluster.published("alerts", has("urgent_low", subjects[0]))
        await cluster.until(lambda: worker.trouble == session.PARTLY_UNREACHABLE, worker)
        with monkeypatch.context() as impatient, pytest.raises(BrokerError, match="nothing in"):
            impatient.setattr(producer, "PATIENCE_S", 1)
            await sender.send(readings([1], -1))
        await cluster.until(lambda: 1 not in worker.partitions, worker)
        now += 30 * 60_000
        await cluster.published("alerts", has("no_data", subjects[0]))

        await asyncio.to_thread(cluster.broker.start, 3)
        await sender.send(readings([1], -1) + readings([1, 2, 3], 0))
        await cluster.settle(worker)
        await cluster.until(lambda: worker.ready, worker)
    points = {(point["subject"], point["time"]) for point in await cluster.messages("traces")}
    assert len(points) == 4 * 3


async def test_a_worker_says_that_kafka_is_unreachable_and_outlasts_it(cluster, monkeypatch):
    await cluster.make_topics()
    async with cluster.worker() as worker, ReadingSender(cluster.settings) as sender:
        await sender.send(cluster.glucose("ann", range(3)))
        with cluster.broker.frozen(1, 2, 3):
            await cluster.until(lambda: worker.trouble == session.UNREACHABLE, worker)
            with monkeypatch.context() as impatient:
                impatient.setattr(session, "GIVE_UP_AFTER_S", 0)
                await cluster.until(lambda: not worker.partitions, worker)
        await sender.send(cluster.glucose("ann", range(3, 6)))
        await cluster.settle(worker)
    assert len({point["time"] for point in await cluster.messages("traces")}) == 6


async def test_offsets_are_found_after_the_groups_coordinator_has_moved(cluster):
    await cluster.make_topics()
    async with cluster.worker() as worker:
        await cluster.send(cluster.glucose(subject_on(0), range(3)))
        await cluster.settle(worker)
    async with watch_progress(cluster.settings) as progress:
        for _ in range(2):
            assert await progress.committed(cluster.place("readings", 0)) == 3
            await prefer_other_leaders(cluster.settings.broker)
            await cluster.eventually(cluster.admin.elect_preferred_leaders)
            await cluster.spread()
        assert await progress.committed(cluster.place("readings", 0)) == 3


async def test_a_rolling_restart(cluster):
    await cluster.make_topics()
    subjects, slots = [subject_on(number) for number in range(3)], 0

    def roll():
        for node in cluster.broker.nodes:
            cluster.broker.stop(node)
            cluster.broker.start(node)
            cluster.admin.wait_until_in_sync()

    async with cluster.worker() as worker, ReadingSender(cluster.settings) as sender:
        rolling = asyncio.ensure_future(asyncio.to_thread(roll))
        while not rolling.done():
            await sender.send(r for subject in subjects for r in cluster.glucose(subject, [slots]))
            slots += 1
            await asyncio.sleep(0.2)
        await rolling
        await cluster.settle(worker)
    points = {(point["subject"], point["time"]) for point in await cluster.messages("traces")}
    assert len(points) == 3 * slots


async def test_faults_lose_nothing_and_miss_no_page(cluster, tmp_path):
    plan = [
        "kill before state",
        "cut after state",
        "kill a broker",
        "freeze before state",
        "move leaders",
        "leave",
        "kill before page",
        "kill before commit",
    ]
    log = tmp_path / "workers.log"
    result = await run_trials(cluster.broker, [cluster.settings], plan, log, speed=240)
    assert {name: result[name] for name in MUST_BE_ZERO} == dict.fromkeys(MUST_BE_ZERO, 0)
    assert result["repeated_messages"] > 0  # the faults did fall inside batches
    assert result["leaders_moved"] > 0
