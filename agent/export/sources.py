"""Fills the tables from a store or from Kafka, up to where the messages end when it starts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path

from vitalmend.agent.export.table import Table
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.store.reader import Reader


def read_store(folder: Path, subject: str | None, tables: Mapping[str, Table]) -> None:
    with closing(Reader(folder)) as reader:
        for page in reader.pages(tables.keys(), subject, 0, reader.span()[1]):
            _add(tables, ((message.topic, message.json) for message in page))


async def read_kafka(
    settings: KafkaSettings, subject: str | None, tables: Mapping[str, Table]
) -> None:
    from vitalmend.agent.kafka.subscriber import subscribe

    key = None if subject is None else subject.encode(errors="surrogateescape")
    by_full_name = {settings.topic(name): table for name, table in tables.items()}
    async with subscribe(settings, tables.keys()) as subscriber:
        async for records in subscriber.backlog():
            wanted = (one for one in records if one.value and key in (None, one.key))
            _add(by_full_name, ((record.topic, record.value) for record in wanted))


def _add(tables: Mapping[str, Table], messages: Iterable[tuple[str, bytes]]) -> None:
    by_topic: dict[str, list[bytes]] = defaultdict(list)
    for topic, value in messages:
        by_topic[topic].append(value)
    for topic, values in by_topic.items():
        tables[topic].add(values)
