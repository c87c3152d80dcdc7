"""The `page` topic. Unlike the others, a worker does its job without it."""

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import IncompatibleBrokerVersion

from vitalmend.agent.kafka.clients import SetupError, broker_errors, open_admin
from vitalmend.agent.kafka.creation import create_topic
from vitalmend.agent.kafka.settings import KafkaSettings

QUESTIONS, ANSWERS = range(2)  # its partitions
# Answers hold health data and are of use for seconds. Only a closed segment can be deleted.
_CONFIG = {"cleanup.policy": "delete", "retention.ms": "600000", "segment.ms": "600000"}


async def ensure_page_topic(kafka: KafkaSettings) -> None:
    name = kafka.topic("page")
    with broker_errors(kafka):
        async with open_admin(kafka) as admin:
            found = [topic for topic in await admin.describe_topics() if topic["topic"] == name]
            if not found:
                await _create(admin, kafka, name)
            elif len(found[0]["partitions"]) <= ANSWERS:
                raise SetupError(f"the topic {name} needs two partitions")


async def _create(admin: AIOKafkaAdminClient, kafka: KafkaSettings, name: str) -> None:
    try:
        await create_topic(admin, kafka, name, 2, _CONFIG)
    except IncompatibleBrokerVersion:
        await admin.describe_topics([name])  # the embedded broker makes what it is asked about
