"""The `page` topic. Unlike the others, a worker does its job without it."""

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import IncompatibleBrokerVersion, TopicAlreadyExistsError, for_code

from vitalmend.agent.kafka.clients import SetupError, broker_errors, open_admin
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
                await _create(admin, name, kafka.replication)
            elif len(found[0]["partitions"]) <= ANSWERS:
                raise SetupError(f"the topic {name} needs two partitions")


async def _create(admin: AIOKafkaAdminClient, name: str, replicas: int | None) -> None:
    replicas = replicas or min(3, len((await admin.describe_cluster())["brokers"]))
    try:
        response = await admin.create_topics([NewTopic(name, 2, replicas, topic_configs=_CONFIG)])
    except IncompatibleBrokerVersion:
        await admin.describe_topics([name])  # the embedded broker makes what it is asked about
        return
    for _, code, *_ in response.topic_errors:
        if code not in (0, TopicAlreadyExistsError.errno):
            raise SetupError(f"cannot create the topic {name}: {for_code(code).__name__}")
