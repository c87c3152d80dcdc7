"""Turns a step into records, for each input partition. It runs on the engine's thread."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from aiokafka import TopicPartition

from vitalmend.agent.host.steps import LONGEST_TEXT, Step
from vitalmend.agent.kafka.outbox import KEY_HASHES, Outbox
from vitalmend.agent.kafka.settings import TopicSettings
from vitalmend.agent.worker.partition import Partition
from vitalmend.stream.inputs.payloads.plain import encoded
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.messages import Alert, Message, Rejected
from vitalmend.stream.readings import Arrival, Reading


@dataclass
class Writes:
    """One partition's share of a step, in the order in which it is written."""

    before: Outbox = field(default_factory=Outbox)  # messages that a restore would not repeat
    state: Outbox = field(default_factory=Outbox)
    after: Outbox = field(default_factory=Outbox)  # messages that only a restore would repeat


class Packer:
    def __init__(
        self,
        engine: Engine,
        topics: TopicSettings,
        counts: Mapping[str, int],
        owned: Mapping[int, Partition],
    ) -> None:
        self._engine, self._topics, self._counts, self._owned = engine, topics, counts, owned
        self._partitions = counts["readings"]

    def sort_out(self, arrivals: list[Arrival]) -> tuple[list[Arrival], list[Arrival]]:
        """Those that came on their subject's partition, and the strays."""
        numbers, partitions = self._numbers_by_origin(), self._partitions
        ours, strays = [], []
        for arrival in arrivals:
            if KEY_HASHES[arrival.reading.subject] % partitions == numbers[arrival.origin]:
                ours.append(arrival)
            else:
                strays.append(arrival)
        return ours, strays

    def pack(self, step: Step) -> dict[int, Writes]:
        writes: dict[int, Writes] = defaultdict(Writes)
        for name, messages in step.messages.items():
            topic, count = self._topics.topic(name), self._counts[name]
            for number, its in self._by_cause(name, messages).items():
                if step.batch is None and name != "rejected":
                    repeated = [message for message in its if self._has_stream(message)]
                    writes[number].after.add_messages(topic, count, repeated)
                    its = [message for message in its if not self._has_stream(message)]
                writes[number].before.add_messages(topic, count, its)
        self._add_strays(writes, step.strays)
        self._add_state(writes, step)
        return writes

    def _numbers_by_origin(self) -> dict[str, int]:
        return {partition.origin: number for number, partition in self._owned.items()}

    def _by_cause(self, name: str, messages: Iterable[Message]) -> dict[int, list[Message]]:
        """By the input partition that must not be committed before they are published."""
        groups: dict[int, list[Message]] = defaultdict(list)
        if name == "rejected":
            numbers = self._numbers_by_origin()
            for message in messages:
                assert isinstance(message, Rejected)
                groups[numbers.get(message.origin, min(self._owned, default=0))].append(message)
        else:
            partitions = self._partitions
            for message in messages:
                groups[KEY_HASHES[message.subject or ""] % partitions].append(message)
        return groups

    def _has_stream(self, message: Message) -> bool:
        streams = self._engine.streams.get(message.subject or "", {})
        return message.signal in streams if isinstance(message, Alert) else bool(streams)

    def _add_strays(self, writes: dict[int, Writes], strays: list[Arrival]) -> None:
        numbers, topic = self._numbers_by_origin(), self._topics.topic("readings")
        by_partition = defaultdict(list)
        for arrival in strays:
            entry = arrival.reading
            if isinstance(entry, Reading):
                entry.signal = entry.signal[:LONGEST_TEXT]
                entry.unit = entry.unit and entry.unit[:LONGEST_TEXT]
                entry.source = entry.source and entry.source[:LONGEST_TEXT]
            else:
                entry.signal = entry.signal and entry.signal[:LONGEST_TEXT]
                entry.detail = entry.detail[:LONGEST_TEXT]
            by_partition[numbers[arrival.origin]].append(entry)
        for number, entries in by_partition.items():
            writes[number].before.add_messages(topic, self._partitions, entries, encoded)

    def _add_state(self, writes: dict[int, Writes], step: Step) -> None:
        engine, partitions = self._engine, self._partitions
        changes = step.changes
        # Even a repeat moves its subject to our epoch: its offset is about to be committed.
        if step.batch and any(partition.writer.inherited for partition in self._owned.values()):
            changes = {arrival.reading.subject: {} for arrival in step.batch.arrivals} | changes
        if step.forgotten is not None:
            changes = {step.forgotten: {}} | changes
        by_partition: dict[int, dict[str, Mapping[str, bytes | None]]] = defaultdict(dict)
        for subject, parts in changes.items():
            by_partition[KEY_HASHES[subject] % partitions][subject] = parts
        for number, its in by_partition.items():
            dropped = [s for s in its if s not in engine.streams and not engine.snapshot(s)]
            records, starts = self._owned[number].writer.write(its, engine.snapshot, dropped)
            place = TopicPartition(self._topics.topic("state"), number)
            writes[number].state.add_groups(place, records, starts)
