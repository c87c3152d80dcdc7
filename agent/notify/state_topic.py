"""What `vitalmend notify` has sent and still owes, on a compacted topic."""

from collections import defaultdict
from collections.abc import Mapping

import msgspec
from aiokafka import TopicPartition

from vitalmend.agent.host.clock import clock_ms
from vitalmend.agent.kafka.outbox import Outbox, Record, home_partition
from vitalmend.agent.kafka.producer import Producer
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.subscriber import subscribe
from vitalmend.agent.notify.dispatcher import Key

NAME = "notifications"
_FIRST_START: Key = ("", "first start")

_decode_key = msgspec.json.Decoder(tuple[str, str, str]).decode


class StateTopic:
    """A record's key is the group, the subject and the event, so that groups may share it."""

    def __init__(
        self, settings: KafkaSettings, group: str, producer: Producer, partitions: int
    ) -> None:
        self._settings, self._group = settings, group
        self._producer, self._partitions = producer, partitions

    async def load(self) -> tuple[dict[Key, bytes], int]:
        """The rows, and the time at which this group first ran."""
        rows: dict[Key, bytes | None] = {}
        async with subscribe(self._settings, [NAME]) as topic:
            async for records in topic.backlog():
                for record in records:
                    group, subject, key = _decode_key(record.key)
                    if group == self._group:
                        rows[subject, key] = record.value
        if not (first_start := rows.pop(_FIRST_START, None)):
            first_start = b"%d" % clock_ms()
            await self.save({_FIRST_START: first_start})
        return {key: row for key, row in rows.items() if row}, int(first_start)

    async def save(self, rows: Mapping[Key, bytes | None]) -> None:
        records = defaultdict[int, list[Record]](list)
        for (subject, key), row in rows.items():
            record = msgspec.json.encode((self._group, subject, key)), row
            records[home_partition(subject, self._partitions)].append(record)
        await self._write(records)

    async def roll(self) -> None:
        """Kafka erases only from closed segments, and closes a segment only on a write."""
        nothing = msgspec.json.encode((self._group, "", "roll")), None
        await self._write({partition: [nothing] for partition in range(self._partitions)})

    async def _write(self, records: Mapping[int, list[Record]]) -> None:
        outbox = Outbox()
        for partition, its_records in records.items():
            outbox.add(TopicPartition(self._settings.topic(NAME), partition), its_records)
        if outbox:
            await self._producer.send(outbox)
