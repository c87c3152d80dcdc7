"""The records of the compacted `subjects` topic."""

from collections.abc import Iterable

import msgspec
from aiokafka import ConsumerRecord, TopicPartition

from vitalmend.agent.kafka.outbox import Outbox
from vitalmend.agent.kafka.producer import Producer
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.topics import ensure_topics
from vitalmend.stream.readings import MAX_MESSAGE_BYTES, MAX_SUBJECT_LENGTH, UnusableError
from vitalmend.stream.subjects import SubjectSettings

_decode = msgspec.json.Decoder(SubjectSettings).decode


def parse_settings(record: ConsumerRecord) -> tuple[str, SubjectSettings | None]:
    """The subject, and its settings or None for a tombstone. Raises `UnusableError`."""
    if len(record.value or b"") > MAX_MESSAGE_BYTES:
        raise UnusableError("too_large", f"a message may have {MAX_MESSAGE_BYTES} bytes at most")
    try:
        key = (record.key or b"").decode()
        settings = None if record.value is None else _decode(record.value)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UnusableError("invalid_settings", str(error)[:500]) from None
    subject = (settings and settings.subject) or key
    if not 0 < len(subject) <= MAX_SUBJECT_LENGTH:
        raise UnusableError("invalid_settings", "the key must name a subject")
    if key not in ("", subject):  # compaction would let another subject's record replace it
        raise UnusableError("invalid_settings", "the key and `subject` differ")
    return subject, settings


async def send_settings(settings: KafkaSettings, subjects: Iterable[SubjectSettings]) -> None:
    partitions = (await ensure_topics(settings, ["subjects"]))["subjects"]
    outbox = Outbox()
    outbox.add_messages(settings.topic("subjects"), partitions, subjects)
    await _send(settings, outbox)


async def erase_settings(settings: KafkaSettings, subject: str) -> None:
    partitions = (await ensure_topics(settings, ["subjects"]))["subjects"]
    outbox = Outbox()
    for partition in range(partitions):  # its writer may have used any partitioner
        place = TopicPartition(settings.topic("subjects"), partition)
        outbox.add(place, [(subject.encode(), None)])
    await _send(settings, outbox)


async def _send(settings: KafkaSettings, outbox: Outbox) -> None:
    async with Producer(settings) as producer:
        await producer.send(outbox)
