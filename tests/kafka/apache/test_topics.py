import asyncio

import pytest

from vitalmend.agent.kafka import creation
from vitalmend.agent.kafka.clients import BrokerError, SetupError
from vitalmend.agent.kafka.topics import TOPIC_CONFIGS, WORKER_TOPICS, ensure_topics
from vitalmend.agent.web.topic import ensure_page_topic


async def test_missing_topics_are_created_to_match_the_readings(cluster):
    topic, admin = cluster.settings.topic, cluster.admin
    await cluster.create("readings", 2)
    assert await ensure_topics(cluster.settings) == dict.fromkeys(WORKER_TOPICS, 2)
    await ensure_page_topic(cluster.settings)
    await cluster.eventually(lambda: admin.config(topic("page"))["retention.ms"] == "600000")
    for name in set(WORKER_TOPICS) - {"readings"}:
        assert [len(one.replicas) for one in admin.partitions(topic(name))] == [3, 3]
        wanted = TOPIC_CONFIGS[name] | {"min.insync.replicas": "2"}
        assert wanted.items() <= admin.config(topic(name)).items()


async def test_each_mismatch_is_named(cluster, caplog):
    await cluster.create("readings", 3)
    await cluster.create("state", 2, config={"cleanup.policy": "compact,delete"})
    await cluster.create("alerts", 1, config={"cleanup.policy": "compact"})
    with pytest.raises(SetupError) as refusal:
        await ensure_topics(cluster.settings, ["readings", "state", "alerts"])
    assert str(refusal.value).replace(cluster.settings.topic_prefix, "").split("; ") == [
        "state has 2 partitions and readings has 3, but they must be equal",
        "state has cleanup.policy=compact,delete, but needs compact",
        "alerts has cleanup.policy=compact, but needs delete",
    ]
    assert "min.insync.replicas=2" in caplog.text


async def test_topics_are_made_where_segment_settings_are_forbidden(cluster, caplog):
    prefix = "managed-" + cluster.settings.topic_prefix
    settings = cluster.settings.model_copy(update={"topic_prefix": prefix, "partitions": 1})
    await ensure_topics(settings, ["readings", "state"])
    await ensure_page_topic(settings)
    config = cluster.admin.config(settings.topic("state"))
    assert (config["cleanup.policy"], config["max.compaction.lag.ms"]) == ("compact", "86400000")
    refused = [record.settings for record in caplog.records if "forbids" in record.message]
    assert refused == [["segment.ms", "segment.bytes"], ["segment.ms"]]


async def test_a_start_beside_a_booting_cluster_waits_for_three_replicas(cluster, monkeypatch):
    cluster.broker.stop(3)
    await cluster.eventually(lambda: cluster.admin.brokers() == {1, 2})
    with monkeypatch.context() as impatient:
        impatient.setattr(creation, "BOOT_PATIENCE_S", 0)
        with pytest.raises(BrokerError, match="has 2 of the 3 brokers"):
            await ensure_topics(cluster.settings)
    monkeypatch.setattr(creation, "BOOT_PATIENCE_S", 300)
    creating = asyncio.create_task(ensure_topics(cluster.settings, ["readings"]))
    await asyncio.to_thread(cluster.broker.start, 3)
    await creating
    topic = cluster.settings.topic("readings")
    await cluster.eventually(
        lambda: [len(one.replicas) for one in cluster.admin.partitions(topic)] == [3, 3, 3]
    )
