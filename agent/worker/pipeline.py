"""From Kafka's records, through the engine, to records. All of it runs on the engine's thread."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from aiokafka import ConsumerRecord, TopicPartition

from vitalmend.agent.kafka.clients import SetupError
from vitalmend.agent.kafka.outbox import KEY_HASHES, Outbox, home_partition
from vitalmend.agent.kafka.settings import TopicSettings
from vitalmend.agent.kafka.state_log import StateReader, StateWriter
from vitalmend.stream.inputs.decoding import Decoder, safe_payload
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.live.snapshot import NewerFormatError, StateError
from vitalmend.stream.messages import TOPIC_TYPES, Output, Rejected
from vitalmend.stream.readings import (
    MAX_SUBJECT_LENGTH,
    Arrival,
    Reading,
    UnusableError,
    position_of,
)
from vitalmend.stream.subjects import SubjectSettings

log = logging.getLogger(__name__)

# Escaped again, a sender's long text could make a record that the broker would never take.
_LONGEST_TEXT = 4096

# When a feed stops, every stream falls silent at once, and each may have to be stored whole.
_STREAMS_PER_TICK = 1000

Fetched = Mapping[TopicPartition, Sequence[ConsumerRecord]]


@dataclass
class Step:
    """What one call gives to be sent."""

    messages: Outbox = field(default_factory=Outbox)
    state: Outbox = field(default_factory=Outbox)
    readings: int = 0
    forwarded: int = 0
    published: Counter[str] = field(default_factory=Counter)
    rejections: Counter[str] = field(default_factory=Counter)


def rejection(record: ConsumerRecord, error: UnusableError) -> Rejected:
    key = None if error.reason == "no_subject" else record.key  # it may be a bed
    return Rejected(
        reason=error.reason,
        detail=str(error),
        origin=f"{record.topic}/{record.partition}",
        offset=record.offset,
        subject=key[:MAX_SUBJECT_LENGTH].decode(errors="replace") if key else None,
        payload=safe_payload(record.value),
    )


def _clipped(reading: Reading) -> Reading:
    reading.signal = reading.signal[:_LONGEST_TEXT]
    reading.unit = reading.unit and reading.unit[:_LONGEST_TEXT]
    reading.source = reading.source and reading.source[:_LONGEST_TEXT]
    return reading


class Pipeline:
    def __init__(
        self, engine: Engine, decoder: Decoder, topics: TopicSettings, counts: Mapping[str, int]
    ) -> None:
        self._engine = engine
        self._decoder = decoder
        self._topics = topics
        self._counts = counts
        self._partitions = counts["readings"]
        self._writers: dict[int, StateWriter] = {}

    def process(self, fetched: Fetched, now: int) -> Step:
        arrivals: list[Arrival] = []
        strays: list[Reading] = []
        rejected: dict[tuple[int, int, str], Rejected] = {}
        decode, partitions = self._decoder.decode, self._partitions
        for (topic, partition), records in fetched.items():
            origin = f"{topic}/{partition}"
            for record in records:
                offset = record.offset
                for index, entry in enumerate(decode(record.value, record.key, record.timestamp)):
                    if not isinstance(entry, Reading):
                        # Once per reason: a short message can hold thousands of bad entries.
                        if (place := (partition, offset, entry.reason)) not in rejected:
                            rejected[place] = rejection(record, entry)
                    elif KEY_HASHES[entry.subject] % partitions == partition:
                        arrivals.append(Arrival(entry, position_of(offset, index), origin, offset))
                    else:
                        strays.append(_clipped(entry))
        output = self._engine.process(arrivals, now)
        # Even a repeat moves its subject to our epoch: its offset is about to be committed.
        inheriting = any(writer.inherited for writer in self._writers.values())
        touched = {arrival.reading.subject for arrival in arrivals} if inheriting else ()
        step = self._step([output, Output(rejected=list(rejected.values()))], touched)
        step.messages.add_messages(self._topics.topic("readings"), partitions, strays)
        step.readings, step.forwarded = len(arrivals), len(strays)
        return step

    def tick(self, now: int) -> tuple[Step, Step, bool]:
        """The alerts that end with their stream; the rest, with the state; and if that is all."""
        streams = self._engine.stream_count
        alerts = self._engine.tick(now, _STREAMS_PER_TICK).alerts
        rest = self._step([Output(alerts=[alert for alert in alerts if alert.state != "ended"])])
        ends = self._step([Output(alerts=[alert for alert in alerts if alert.state == "ended"])])
        dropped = streams - self._engine.stream_count
        return ends, rest, rest.published["alerts"] + dropped < _STREAMS_PER_TICK

    def configure(self, changes: Mapping[str, SubjectSettings | None]) -> Step:
        return self._step([self._engine.configure(*change) for change in changes.items()])

    def reject(self, rejected: list[Rejected]) -> Step:
        return self._step([Output(rejected=rejected)])

    def forget(self, subject: str, offset: int, partition: int) -> Step:
        if home_partition(subject, self._partitions) != partition:
            log.warning("ignored an order to forget that is not on its subject's partition")
            return Step()
        if self._engine.streams.get(subject) and self._engine.applied_offset(subject) > offset:
            return Step()  # the order is a repeat, and the subject has since come back
        return self._step([self._engine.forget(subject)], touched=[subject])

    def restore(self, partition: int, epoch: int, reader: StateReader) -> tuple[Step, int]:
        """Load a partition's subjects. Also returns the newest input offset that they hold."""
        subjects, self._writers[partition], tombstones = reader.finish(epoch)
        outputs, newest, damaged = [], -1, 0
        while subjects:
            subject, parts = subjects.popitem()
            if home_partition(subject, self._partitions) != partition:
                raise SetupError(
                    f"{self._topics.topic('state')} was written with another number of partitions "
                    f"than today's {self._partitions}: move to new topics with --topic-prefix"
                )
            try:
                outputs.append(self._engine.restore(subject, parts))
            except NewerFormatError as error:
                raise SetupError(f"cannot read {self._topics.topic('state')}: {error}") from None
            except StateError:
                self._engine.release(subject)
                damaged += 1
            else:
                newest = max(newest, self._engine.applied_offset(subject))
        if damaged:
            log.error(
                "state is damaged: these subjects start again with no history",
                extra={"partition": partition, "subjects": damaged},
            )
        step = self._step(outputs)
        step.state.add(TopicPartition(self._topics.topic("state"), partition), tombstones)
        return step, newest

    def keep_only(self, partitions: Collection[int]) -> None:
        """Drop the other partitions' subjects from memory."""
        self._writers = {partition: self._writers[partition] for partition in partitions}
        for subject in list(self._engine.streams):
            if home_partition(subject, self._partitions) not in partitions:
                self._engine.release(subject)

    def _step(self, outputs: Sequence[Output], touched: Iterable[str] = ()) -> Step:
        step = Step()
        for entry in (entry for output in outputs for entry in output.rejected):
            entry.detail = entry.detail[:_LONGEST_TEXT]
            entry.payload = entry.payload and entry.payload[:_LONGEST_TEXT]
            step.rejections[entry.reason] += 1
        for name in TOPIC_TYPES:
            if messages := [message for output in outputs for message in getattr(output, name)]:
                step.messages.add_messages(self._topics.topic(name), self._counts[name], messages)
                step.published[name] = len(messages)
        self._add_state(step.state, touched)
        return step

    def _add_state(self, outbox: Outbox, touched: Iterable[str]) -> None:
        engine, partitions = self._engine, self._partitions
        changes = engine.take_changes()
        for subject in touched:
            changes.setdefault(subject, {})
        by_partition: dict[int, dict[str, Mapping[str, bytes | None]]] = defaultdict(dict)
        for subject, parts in changes.items():
            by_partition[KEY_HASHES[subject] % partitions][subject] = parts
        for partition, its_changes in by_partition.items():
            dropped = [
                subject
                for subject in its_changes
                if subject not in engine.streams and not engine.snapshot(subject)
            ]
            records, breaks = self._writers[partition].write(its_changes, engine.snapshot, dropped)
            outbox.add_groups(
                TopicPartition(self._topics.topic("state"), partition), records, breaks
            )
