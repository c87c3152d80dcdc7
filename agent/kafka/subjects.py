"""The records of the compacted `subjects` topic."""

from collections.abc import Iterable

from aiokafka import TopicPartition

from vitalmend.agent.kafka.outbox import Outbox
from vitalmend.agent.kafka.producer import Producer
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.topics import ensure_topics
from vitalmend.stream.subjects import SubjectSettings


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
