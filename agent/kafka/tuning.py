"""What aiokafka has no option for. These reach into it, which is why its version is bounded."""

import asyncio
import math
from collections import Counter
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, errors
from aiokafka.protocol.commit import OffsetCommitRequest, OffsetFetchRequest

REQUEST_BYTES = 950_000  # Azure Event Hubs takes no request over 1 MB
_PARTITION_OVERHEAD = 300  # a topic's name and the framing
_METADATA_PAUSE_S = 0.1


def keep_unsent_batches(producer: AIOKafkaProducer) -> None:
    """Wait for a leader without end.

    aiokafka would fail the batch but use up its sequence numbers, and Kafka would then refuse
    every later batch for that partition.
    """
    producer._message_accumulator._batch_ttl = math.inf


def bound_requests(producer: AIOKafkaProducer) -> None:
    """aiokafka puts one batch for each of a broker's partitions in a request, whatever the sum."""
    queues = producer._message_accumulator
    drain, leader_of = queues.drain_by_nodes, producer.client.cluster.leader_for_partition

    def drain_what_fits(ignore_nodes: set[int], muted_partitions: set[TopicPartition]) -> Any:
        sizes, held_back = Counter[int](), set(muted_partitions)
        for place, batches in queues._batches.items():
            if place not in held_back:
                leader, size = leader_of(place), batches[0]._builder.size() + _PARTITION_OVERHEAD
                if sizes[leader] and sizes[leader] + size > REQUEST_BYTES:
                    held_back.add(place)
                else:
                    sizes[leader] += size
        return drain(ignore_nodes, held_back)

    queues.drain_by_nodes = drain_what_fits


def pace_metadata(client: AIOKafkaClient) -> None:
    """While a partition has no leader, aiokafka would ask for one as fast as it is answered."""
    update = client._metadata_update

    async def paced_update(cluster: Any, topics: Any) -> Any:
        partitions = (one for topic in cluster._partitions.values() for one in topic.values())
        if any(cluster.broker_metadata(partition.leader) is None for partition in partitions):
            await asyncio.sleep(_METADATA_PAUSE_S)
        updated = await update(cluster, topics)
        if not updated:
            await asyncio.sleep(_METADATA_PAUSE_S)
        return updated

    client._metadata_update = paced_update


def heed_offset_errors(consumer: AIOKafkaConsumer) -> None:
    """aiokafka takes "I am no longer the coordinator" to mean that the group has no offsets."""
    coordinator = consumer._coordinator
    send = coordinator._send_req

    async def checked_send(request: Any) -> Any:
        response = await send(request)
        code: int = getattr(response, "error_code", 0)
        if isinstance(request, OffsetFetchRequest) and code:
            error = errors.for_code(code)()
            if error.retriable:
                coordinator.coordinator_dead()
            raise error
        return response

    coordinator._send_req = checked_send


def commit_only_as_member(consumer: AIOKafkaConsumer) -> None:
    """Once expelled, aiokafka commits as an outsider, which Kafka allows while the group is empty.

    That would move the offsets past input which the last rightful owner never stored.
    """
    coordinator = consumer._coordinator
    commit = coordinator._do_commit_offsets

    async def checked_commit(assignment: Any, offsets: Any) -> None:
        if coordinator.generation == OffsetCommitRequest.DEFAULT_GENERATION_ID:
            raise errors.UnknownMemberIdError(coordinator.group_id)
        await commit(assignment, offsets)

    coordinator._do_commit_offsets = checked_commit


def fetch_at_least(consumer: AIOKafkaConsumer, size: int, wait_ms: int) -> None:
    """Change `fetch_min_bytes` and `fetch_max_wait_ms`, from the next request on."""
    consumer._fetcher._fetch_min_bytes, consumer._fetcher._fetch_max_wait_ms = size, wait_ms
