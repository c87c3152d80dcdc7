"""The `page` topic. Unlike the others, a worker does its job without it."""

from aiokafka.admin import NewTopic
from aiokafka.errors import IncompatibleBrokerVersion

from agent.kafka.clients import SetupError, broker_errors, open_admin
from agent.kafka.settings import KafkaSettings

QUESTIONS, ANSWERS = range(2)  # its partitions
# Answers hold health data and are of use for seconds. Only a closed segment can be deleted.
_CONFIG = {"cleanup.policy": "delete", "retention.ms": "600000", "segment.ms": "600000"}


async def ensure_page_topic(kafka: KafkaSettings) -> None:
    name = kafka.topic("page")
    with broker_errors(kafka):
        async with open_admin(kafka) as admin:
            found = [topic for topic in await admin.describe_topics() if topic["topic"] == name]
            if not found:
                brokers = len((await admin.describe_cluster())["brokers"])
                replicas = kafka.replication or min(3, brokers)
                try:
                    await admin.create_topics([NewTopic(name, 2, replicas, topic_configs=_CONFIG)])
                except IncompatibleBrokerVersion:  # the embedded broker makes what it is asked for
                    await admin.describe_topics([name])
                found = [topic for topic in await admin.describe_topics() if topic["topic"] == name]
    if not found or len(found[0]["partitions"]) <= ANSWERS:
        raise SetupError(f"it needs the topic {name}, with two partitions")
