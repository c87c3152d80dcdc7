"""Creates the topics, or checks the ones that are there."""

import asyncio
import logging
from collections.abc import Collection, Iterator, Mapping

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import IncompatibleBrokerVersion, TopicAlreadyExistsError, for_code

from vitalmend.agent.kafka.clients import BrokerError, SetupError, broker_errors, open_admin
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.stream.messages import TOPIC_TYPES

log = logging.getLogger(__name__)

_DAY_MS = 86_400_000
_KEEP_ALL = {"cleanup.policy": "delete"}
# The cleaner never touches the open segment, so deleted records go only when segments roll.
_KEEP_LATEST = {
    "cleanup.policy": "compact",
    "segment.ms": str(_DAY_MS // 4),
    "max.compaction.lag.ms": str(_DAY_MS),
}
TOPIC_CONFIGS: dict[str, dict[str, str]] = {
    "readings": _KEEP_ALL,
    "subjects": _KEEP_LATEST,
    # One record batch must hold all that is known of a subject.
    "state": _KEEP_LATEST | {"max.message.bytes": str(8 << 20), "segment.bytes": str(128 << 20)},
    **dict.fromkeys(TOPIC_TYPES, _KEEP_ALL),
}


async def ensure_topics(
    settings: KafkaSettings, names: Collection[str] = tuple(TOPIC_CONFIGS)
) -> dict[str, int]:
    """Create those of `names` that are missing, and check them all. Returns their partitions."""
    with broker_errors(settings):
        async with open_admin(settings) as admin:
            counts = await _partition_counts(admin, settings)
            if missing := [name for name in names if name not in counts]:
                await _create(admin, settings, missing, counts.get("readings", settings.partitions))
                counts = await _await_topics(admin, settings, missing)
            policies = await _cleanup_policies(admin, settings, names)
    counts = {name: counts[name] for name in names}
    if problems := list(_mismatches(settings, counts, policies)):
        raise SetupError("; ".join(problems))
    return counts


async def existing_topics(settings: KafkaSettings, names: Collection[str]) -> dict[str, int]:
    """The partitions of each of `names`, for a client that has no business creating them."""
    with broker_errors(settings):
        async with open_admin(settings) as admin:
            counts = await _partition_counts(admin, settings)
    if missing := [settings.topic(name) for name in names if name not in counts]:
        raise SetupError(
            f"{settings.broker} has no topic {', '.join(missing)}: check --topic-prefix, "
            "or start `vitalmend run`, which creates the topics"
        )
    return {name: counts[name] for name in names}


async def is_embedded(settings: KafkaSettings) -> bool:
    with broker_errors(settings):
        async with open_admin(settings) as admin:
            cluster = await admin.describe_cluster()
    return str(cluster.get("cluster_id")).startswith("mockCluster")


async def _partition_counts(admin: AIOKafkaAdminClient, settings: KafkaSettings) -> dict[str, int]:
    # Asking for a topic by name would make many brokers create it, with the wrong settings.
    found = {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics()}
    return {name: count for name in TOPIC_CONFIGS if (count := found.get(settings.topic(name)))}


async def _create(
    admin: AIOKafkaAdminClient, settings: KafkaSettings, names: list[str], partitions: int
) -> None:
    cluster = await admin.describe_cluster()
    if cluster["controller_id"] not in (broker["node_id"] for broker in cluster["brokers"]):
        raise BrokerError(f"{settings.broker} has no controller yet, so it cannot create topics")
    replicas = settings.replication or min(3, len(cluster["brokers"]))
    topics = [
        NewTopic(settings.topic(name), partitions, replicas, topic_configs=TOPIC_CONFIGS[name])
        for name in names
    ]
    try:
        response = await admin.create_topics(topics)
    except IncompatibleBrokerVersion:
        raise SetupError(
            f"{settings.broker} lacks {', '.join(topic.name for topic in topics)} and cannot "
            "create topics: give `vitalmend broker` the same --topic-prefix"
        ) from None
    for topic, code, *message in response.topic_errors:
        if code == 0:
            log.info("created topic", extra={"topic": topic, "partitions": partitions})
        elif code != TopicAlreadyExistsError.errno:  # another worker was first
            cause = next(filter(None, message), for_code(code).__name__)
            raise SetupError(f"cannot create the topic {topic}: {cause}")


async def _await_topics(
    admin: AIOKafkaAdminClient, settings: KafkaSettings, names: list[str]
) -> dict[str, int]:
    for _ in range(50):
        counts = await _partition_counts(admin, settings)
        if all(name in counts for name in names):
            return counts
        await asyncio.sleep(0.2)
    raise BrokerError(f"{settings.broker} does not list the topics that it has just created")


async def _cleanup_policies(
    admin: AIOKafkaAdminClient, settings: KafkaSettings, names: Collection[str]
) -> dict[str, str]:
    by_topic = {settings.topic(name): name for name in names}
    resources = [
        ConfigResource(ConfigResourceType.TOPIC, topic, {"cleanup.policy": None})
        for topic in by_topic
    ]
    try:
        responses = await admin.describe_configs(resources)
    except IncompatibleBrokerVersion:  # the embedded broker, which has no policies
        return {}
    policies = {}
    for response in responses:
        for code, _, _, topic, entries in response.resources:
            if code:
                cause = for_code(code).__name__
                log.warning("cannot check cleanup.policy", extra={"topic": topic, "cause": cause})
            for key, value, *_ in entries:
                if key == "cleanup.policy":
                    policies[by_topic[topic]] = value
    return policies


def _mismatches(
    settings: KafkaSettings, counts: Mapping[str, int], policies: Mapping[str, str]
) -> Iterator[str]:
    if "state" in counts and counts["state"] != counts["readings"]:
        yield (
            f"{settings.topic('state')} has {counts['state']} partitions and "
            f"{settings.topic('readings')} has {counts['readings']}, but they must be equal"
        )
    for name, policy in policies.items():
        if policy != (needed := TOPIC_CONFIGS[name]["cleanup.policy"]):
            yield f"{settings.topic(name)} has cleanup.policy={policy}, but needs {needed}"
