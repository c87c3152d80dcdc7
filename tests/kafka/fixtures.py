"""The brokers of the tests.

`embedded` is always the embedded broker, and `cluster` is always Apache Kafka. `kafka` is the first
in a plain run and the second under `--kafka`, which runs only the tests that use Apache Kafka.
With `--kafka`, VITALMEND_TEST_BROKER=HOST:PORT points `kafka` at a cluster of your own.
"""

import asyncio
import os
import uuid

import pytest


def pytest_addoption(parser):
    parser.addoption("--kafka", action="store_true", help="run the tests on Apache Kafka")


def pytest_collection_modifyitems(config, items):
    def runs(item):
        if config.getoption("kafka"):
            return bool({"kafka", "apache_kafka"} & set(item.fixturenames))
        return "apache_kafka" not in item.fixturenames

    config.hook.pytest_deselected(items=[item for item in items if not runs(item)])
    items[:] = filter(runs, items)


@pytest.fixture
def embedded():
    from tests.kafka.rig import Rig
    from vitalmend.agent.kafka.embedded import EmbeddedBroker
    from vitalmend.agent.kafka.settings import TopicSettings

    with EmbeddedBroker(TopicSettings(partitions=3)) as broker:
        yield Rig(broker.settings.model_copy(update={"session_timeout_s": 1.5}), broker)


@pytest.fixture(scope="session")
def apache_kafka():
    from tests.kafka.apache.secured import secured_cluster

    with secured_cluster() as running:
        yield running


@pytest.fixture
def cluster(apache_kafka):
    """Three brokers, and a prefix with no topics yet. Brokers that a test ends are restarted."""
    from tests.kafka.apache.rig import ClusterRig

    rig = ClusterRig(_own_settings(apache_kafka.address()), apache_kafka)
    yield rig
    asyncio.run(rig.clean_up())


@pytest.fixture
def kafka(request):
    """A broker whose topics are ready."""
    from tests.kafka.rig import Rig

    if not request.config.getoption("kafka"):
        return request.getfixturevalue("embedded")
    address = os.environ.get("VITALMEND_TEST_BROKER")
    rig = Rig(_own_settings(address)) if address else request.getfixturevalue("cluster")
    asyncio.run(rig.make_topics())
    return rig


def _own_settings(address):
    from vitalmend.agent.kafka.settings import KafkaSettings

    name = f"vitalmend-test-{uuid.uuid4().hex[:8]}"
    return KafkaSettings(broker=address, topic_prefix=f"{name}.", group=name, partitions=3)
