"""Taking a partition over: claim it, read its state, and find where its input goes on."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from vitalmend.agent.kafka.clients import SetupError
from vitalmend.agent.kafka.outbox import Outbox
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.state_log import CLAIM, StateReader

log = logging.getLogger(__name__)


@dataclass
class Claim:
    epoch: int
    reader: StateReader
    state_end: int = 0  # the offset after the last record read


async def claim_and_read(
    producer: AIOKafkaProducer,
    consumer: AIOKafkaConsumer,
    place: TopicPartition,
    check: Callable[[], None],
) -> Claim:
    """Claim a partition of the state topic and read it to its end. `check` may raise."""
    outbox = Outbox()
    outbox.add(place, [CLAIM])
    claim = Claim((await outbox.send(producer))[place] - 1, StateReader())
    consumer.assign([place])
    try:
        await _read(consumer, place, claim, check)
    finally:
        consumer.unsubscribe()
    return claim


async def _read(
    consumer: AIOKafkaConsumer, place: TopicPartition, claim: Claim, check: Callable[[], None]
) -> None:
    first = (await consumer.beginning_offsets([place]))[place]
    consumer.seek(place, first)
    if first > 0:  # compaction leaves a log's start where it is
        log.warning(
            "the state log was cut short: older history may be missing",
            extra={"topic": place.topic, "partition": place.partition, "first_offset": first},
        )
    # Past the claim, because compaction may have let a later record replace an earlier.
    while claim.state_end <= claim.epoch or claim.state_end < consumer.highwater(place):
        # With no `max_records`, whole record batches come, so a subject's write is never split.
        fetched = await consumer.getmany(place, timeout_ms=200)
        check()
        for record in fetched.get(place, ()):
            claim.reader.read(record.key, record.value)
            claim.state_end = record.offset + 1


def starting_offset(
    settings: KafkaSettings, partition: int, *, held: int, committed: int | None, span: range
) -> int:
    """Where to read from, given the newest offset that the state holds and those on the topic.

    The engine skips offsets that it holds, so a topic that is numbered anew must be refused.
    """
    readings, state = settings.topic("readings"), settings.topic("state")
    if held >= span.stop or (committed or 0) > span.stop:
        raise renumbered(settings, partition)
    if committed is not None:
        return committed
    if held >= span.start:  # deleting a topic also deletes the offsets committed for it
        raise SetupError(
            f"{state} holds histories, but the group {settings.group} has no offset for "
            f"{readings}/{partition}. If {readings} was recreated, delete {state} too. If not, "
            "check --group, or reset the group's offsets to the earliest"
        )
    if held < 0 < span.start:
        log.warning(
            "starting at the oldest reading that the broker still has",
            extra={"partition": partition, "first_offset": span.start},
        )
    return held + 1 if held >= 0 else span.start


def renumbered(settings: KafkaSettings, partition: int) -> SetupError:
    return SetupError(
        f"{settings.topic('readings')}/{partition} ends before offsets that were already "
        "processed, so it was recreated or cut back, and new readings would be taken for repeats. "
        f"Delete {settings.topic('state')} and the group's offsets, or use a new --topic-prefix"
    )
