"""Creates the topics, or checks the ones that are there."""

import asyncio
import logging
from collections.abc import Collection, Iterator, Mapping

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import IncompatibleBrokerVersion, UnknownTopicOrPartitionError, for_code

from vitalmend.agent.kafka.clients import BrokerError, SetupError, broker_errors, open_admin
from vitalmend.agent.kafka.creation import REPLICAS, create_topic
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.models.durations import DAY_MS
from vitalmend.stream.messages import TOPIC_TYPES

log = logging.getLogger(__name__)

_KEEP_ALL = {"cleanup.policy": "delete"}
# The cleaner never touches the open segment, so deleted records go only when segments roll.
_KEEP_LATEST = {
    "cleanup.policy": "compact",
    "segment.ms": str(DAY_MS // 4),
    "max.compaction.lag.ms": str(DAY_MS),
    "delete.retention.ms": str(DAY_MS),  # a tombstone holds a name, and Redpanda would keep it
}
# A takeover must read all that is not yet compacted.
_QUICK_TO_RESTORE = {"segment.bytes": str(50 << 20), "min.cleanable.dirty.ratio": "0.1"}
TOPIC_CONFIGS: dict[str, dict[str, str]] = {
    "readings": _KEEP_ALL,
    "subjects": _KEEP_LATEST,
    # One record batch must hold all that is known of a subject.
    "state": _KEEP_LATEST | _QUICK_TO_RESTORE | {"max.message.bytes": str(8 << 20)},
    **dict.fromkeys(TOPIC_TYPES, _KEEP_ALL),
    "notifications": _KEEP_LATEST,
}
WORKER_TOPICS = ("readings", "subjects", "state", *TOPIC_TYPES)

_Configs = dict[str, dict[str, str]]  # by the topic's full name


async def ensure_topics(
    settings: KafkaSettings, names: Collection[str] = WORKER_TOPICS
) -> dict[str, int]:
    """Create those of `names` that are missing, and check them all. Returns their partitions."""
    with broker_errors(settings):
        async with open_admin(settings) as admin:
            counts = await _partition_counts(admin, settings)
            if missing := [name for name in names if name not in counts]:
                await _create(admin, settings, missing, counts.get("readings", settings.partitions))
                counts = await _await_topics(admin, settings, missing)
            configs = await _configs(admin, settings, names)
            await _warn_of_weak_replication(admin, configs)
    counts = {name: counts[name] for name in names}
    if problems := list(_mismatches(settings, counts, configs)):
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
    try:
        for name in names:
            await create_topic(
                admin, settings, settings.topic(name), partitions, TOPIC_CONFIGS[name]
            )
    except IncompatibleBrokerVersion:
        raise SetupError(
            f"{settings.broker} lacks {', '.join(map(settings.topic, names))} and cannot "
            "create topics: give `vitalmend broker` the same --topic-prefix"
        ) from None


async def _await_topics(
    admin: AIOKafkaAdminClient, settings: KafkaSettings, names: list[str]
) -> dict[str, int]:
    for _ in range(150):
        counts = await _partition_counts(admin, settings)
        if all(name in counts for name in names):
            return counts
        await asyncio.sleep(0.2)
    raise BrokerError(f"{settings.broker} does not list the topics that it has just created")


async def _configs(
    admin: AIOKafkaAdminClient, settings: KafkaSettings, names: Collection[str]
) -> _Configs:
    """The settings that are checked, where the broker tells them."""
    configs: _Configs = {settings.topic(name): {} for name in names}
    checked = dict.fromkeys(["cleanup.policy", "min.insync.replicas"])
    resources = [ConfigResource(ConfigResourceType.TOPIC, topic, checked) for topic in configs]
    try:
        (response,) = await admin.describe_configs(resources)
    except IncompatibleBrokerVersion:  # the embedded broker, which has no settings
        return configs
    for code, _, _, topic, entries in response.resources:
        # A broker may not yet have heard of a topic that another has just listed.
        if code not in (0, UnknownTopicOrPartitionError.errno):
            cause = for_code(code).__name__
            log.warning("cannot check cleanup.policy", extra={"topic": topic, "cause": cause})
        configs[topic] = {key: value for key, value, *_ in entries}
    return configs


async def _warn_of_weak_replication(admin: AIOKafkaAdminClient, configs: _Configs) -> None:
    weak = [topic for topic, config in configs.items() if config.get("min.insync.replicas") == "1"]
    if weak and len((await admin.describe_cluster())["brokers"]) >= REPLICAS:
        log.warning(
            "one broker's failure can lose records: give these topics three replicas and "
            "min.insync.replicas=2",
            extra={"topics": weak},
        )


def _mismatches(
    settings: KafkaSettings, counts: Mapping[str, int], configs: _Configs
) -> Iterator[str]:
    if "state" in counts and counts["state"] != counts["readings"]:
        yield (
            f"{settings.topic('state')} has {counts['state']} partitions and "
            f"{settings.topic('readings')} has {counts['readings']}, but they must be equal"
        )
    for name in counts:
        needed = TOPIC_CONFIGS[name]["cleanup.policy"]
        if (policy := configs[settings.topic(name)].get("cleanup.policy", needed)) != needed:
            yield f"{settings.topic(name)} has cleanup.policy={policy}, but needs {needed}"
