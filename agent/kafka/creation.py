"""Creates topics with enough replicas, and with those of their settings that the cluster allows."""

import asyncio
import logging
import time
from collections.abc import Mapping

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from vitalmend.agent.kafka.clients import BrokerError, SetupError
from vitalmend.agent.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

REPLICAS = 3
BOOT_PATIENCE_S = 60.0
_FORBIDDEN = (
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidRequestError,
)
# Kafka serves no consumer group until it has as many brokers as the first, which others may lack.
_SIZE_SETTINGS = ("offsets.topic.replication.factor", "default.replication.factor")


async def create_topic(
    admin: AIOKafkaAdminClient,
    settings: KafkaSettings,
    name: str,
    partitions: int,
    config: Mapping[str, str],
) -> None:
    """Raises `IncompatibleBrokerVersion` on the embedded broker."""
    replicas = settings.replication or await _replicas(admin, settings)
    cluster = await admin.describe_cluster()
    if cluster["controller_id"] not in (broker["node_id"] for broker in cluster["brokers"]):
        raise BrokerError(f"{settings.broker} has no controller yet, so it cannot create topics")

    async def ask(
        config: Mapping[str, str], validate_only: bool = False
    ) -> errors.KafkaError | None:
        topic = NewTopic(name, partitions, replicas, topic_configs=dict(config))
        response = await admin.create_topics([topic], validate_only=validate_only)
        _, code, *message = response.topic_errors[0]
        if code in (0, errors.TopicAlreadyExistsError.errno):  # another worker may have been first
            return None
        return errors.for_code(code)(*filter(None, message))

    # A write is then on two brokers before it counts, and one broker may still be down.
    config = {**config, "min.insync.replicas": "2" if replicas >= 3 else "1"}
    error = await ask(config)
    if isinstance(error, _FORBIDDEN):
        needed = {"cleanup.policy": config["cleanup.policy"]}
        refused = [key for key in config if await ask(needed | {key: config[key]}, True)]
        error = await ask(needed | {key: config[key] for key in config if key not in refused})
        if error is None:
            log.warning(
                "the cluster forbids some settings, so the topic has its defaults for them",
                extra={"topic": name, "settings": refused},
            )
    if error is not None:
        kind = BrokerError if error.retriable else SetupError
        raise kind(f"cannot create the topic {name}: {next(iter(error.args), error.message)}")
    log.info("created topic", extra={"topic": name, "partitions": partitions, "replicas": replicas})


async def _replicas(admin: AIOKafkaAdminClient, settings: KafkaSettings) -> int:
    """Three, unless the cluster is built with fewer brokers. Those that are up do not tell."""
    deadline, wanted = time.monotonic() + BOOT_PATIENCE_S, None
    while len(brokers := (await admin.describe_cluster())["brokers"]) < (wanted or REPLICAS):
        if wanted is None and brokers:
            wanted = min(REPLICAS, await _intended_size(admin, settings, brokers[0]["node_id"]))
        elif time.monotonic() < deadline:
            await asyncio.sleep(1)
        else:
            raise BrokerError(
                f"{settings.broker} has {len(brokers)} of the {wanted or REPLICAS} brokers that "
                "new topics need: start the others, or give --replication"
            )
    return wanted or REPLICAS


async def _intended_size(admin: AIOKafkaAdminClient, settings: KafkaSettings, broker: int) -> int:
    asked = ConfigResource(ConfigResourceType.BROKER, str(broker), dict.fromkeys(_SIZE_SETTINGS))
    (response,) = await admin.describe_configs([asked])
    found = {key: value for *_, entries in response.resources for key, value, *_ in entries}
    if size := next(filter(None, map(found.get, _SIZE_SETTINGS)), None):
        return int(size)
    raise SetupError(
        f"{settings.broker} has under {REPLICAS} brokers up, and does not say how many it should "
        "have: give --replication"
    )
