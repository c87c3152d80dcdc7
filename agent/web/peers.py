"""Carries the page's questions to the other workers, and their answers back, through Kafka.

So workers need no list of each other and no way to reach each other, and the token stays where it
is. Each always follows the questions, and follows the answers only while someone is looking at it.
"""

import asyncio
import logging
import secrets
import time
import zlib
from collections.abc import Collection
from contextlib import suppress

import msgspec
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from vitalmend.agent.kafka.clients import BrokerError, broker_errors, open_consumer
from vitalmend.agent.kafka.outbox import Outbox, home_partition
from vitalmend.agent.kafka.producer import Producer
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.topics import existing_topics
from vitalmend.agent.web.desk import Desk
from vitalmend.agent.web.guards import log_failure
from vitalmend.agent.web.questions import Answer, Question, WardQuestion
from vitalmend.agent.web.topic import ANSWERS, QUESTIONS, ensure_page_topic
from vitalmend.agent.worker.service import Worker

log = logging.getLogger(__name__)

PATIENCE_S = 4.0
_LISTEN_ON_S = 30.0
_LONGEST_RETRY_S = 300
_MOST_IN_HAND = 32
_LARGEST_ANSWER = 16 << 20
_FOLLOWING = {"auto_offset_reset": "latest", "fetch_max_wait_ms": 2000}

_decode_question = msgspec.json.Decoder(Question).decode
_decode_answer = msgspec.json.Decoder(Answer).decode


class Peers:
    def __init__(self, kafka: KafkaSettings, readings: Worker, desk: Desk) -> None:
        self.partition_count = 0  # of the readings, once `counted` is set
        self.counted = asyncio.Event()
        self._kafka, self._readings, self._desk = kafka, readings, desk
        self._topic = kafka.topic("page")
        self._own_mark = secrets.token_bytes(8).hex().encode()
        self._producer: Producer | None = None
        self._inboxes: dict[bytes, asyncio.Queue[Answer]] = {}
        self._in_hand: set[asyncio.Task[None]] = set()
        self._wanted, self._listening = asyncio.Event(), asyncio.Event()
        self._last_asked = 0.0

    def partitions_for(self, question: Question) -> set[int]:
        """Those whose owners must answer."""
        if isinstance(question, WardQuestion):
            return set(range(self.partition_count))
        return {home_partition(question.subject, self.partition_count)}

    async def ask(self, question: Question, partitions: Collection[int]) -> list[Answer]:
        """The answers for as many of `partitions` as come in time. No two share a partition."""
        if self._producer is None:
            return []
        key, unheard = self._own_mark + secrets.token_hex(8).encode(), set(partitions)
        inbox = self._inboxes[key] = asyncio.Queue()
        producer, answers, self._last_asked = self._producer, [], time.monotonic()
        self._wanted.set()
        try:
            async with asyncio.timeout(PATIENCE_S):
                await self._listening.wait()
                value = msgspec.json.encode(question)
                await self._send(producer, QUESTIONS, key, value)
                while unheard:
                    answer = await inbox.get()
                    covered = self.partitions_for(question).intersection(answer.partitions)
                    if covered and covered <= unheard:
                        unheard -= covered
                        answers.append(answer)
        except (TimeoutError, BrokerError):
            pass  # the page says which part of the ward it lacks
        finally:
            del self._inboxes[key]
        return answers

    async def serve(self) -> None:
        """Runs until it is cancelled. The readings never depend on it."""
        await self._readings.subjects.loaded.wait()  # the broker is up, and has the topics
        pause_s = 1
        while True:
            started = time.monotonic()
            try:
                await self._serve()
            except* Exception as errors:
                cause = errors.exceptions[0]
                log.warning("the page shows only this worker's subjects for now: %s", cause)
            lasted = time.monotonic() - started > _LONGEST_RETRY_S
            pause_s = 2 if lasted else min(2 * pause_s, _LONGEST_RETRY_S)
            await asyncio.sleep(pause_s)

    async def _serve(self) -> None:
        self.partition_count = (await existing_topics(self._kafka, ["readings"]))["readings"]
        self.counted.set()
        await ensure_page_topic(self._kafka)
        async with Producer(self._kafka) as producer, asyncio.TaskGroup() as tasks:
            self._producer = producer
            try:
                tasks.create_task(self._follow_answers())
                await self._follow_questions(producer)
            finally:
                self._producer = None
                for task in self._in_hand:
                    task.cancel()

    async def _follow_questions(self, producer: Producer) -> None:
        with broker_errors(self._kafka):
            async with open_consumer(self._kafka, **_FOLLOWING) as consumer:
                await self._start_at_end(consumer, QUESTIONS)
                async for record in consumer:
                    ours = (record.key or b"").startswith(self._own_mark)
                    if not ours and len(self._in_hand) < _MOST_IN_HAND:
                        task = asyncio.create_task(self._reply(producer, record))
                        self._in_hand.add(task)
                        task.add_done_callback(self._in_hand.discard)

    async def _reply(self, producer: Producer, record: ConsumerRecord) -> None:
        try:
            question = _decode_question(record.value or b"")
            if self.partitions_for(question).intersection(self._readings.partitions):
                answer = msgspec.json.encode(await self._desk.answer(question))
                packed = await asyncio.to_thread(zlib.compress, answer, 1)
                await self._send(producer, ANSWERS, record.key, packed)
        except Exception as error:  # the asker goes without, and says so
            log_failure(error)

    async def _send(self, producer: Producer, partition: int, key: bytes, value: bytes) -> None:
        outbox = Outbox()
        outbox.add(TopicPartition(self._topic, partition), [(key, value)])
        await producer.send(outbox)

    async def _follow_answers(self) -> None:
        while await self._wanted.wait():
            with broker_errors(self._kafka):
                async with open_consumer(self._kafka, **_FOLLOWING) as consumer:
                    await self._start_at_end(consumer, ANSWERS)
                    self._listening.set()
                    try:
                        while time.monotonic() < self._last_asked + _LISTEN_ON_S:
                            for records in (await consumer.getmany(timeout_ms=1000)).values():
                                self._deliver(records)
                    finally:
                        self._listening.clear()
                        self._wanted.clear()

    def _deliver(self, records: list[ConsumerRecord]) -> None:
        for record in records:
            if inbox := self._inboxes.get(record.key):
                with suppress(zlib.error, msgspec.DecodeError, UnicodeDecodeError):
                    text = zlib.decompressobj().decompress(record.value or b"", _LARGEST_ANSWER)
                    inbox.put_nowait(_decode_answer(text))

    async def _start_at_end(self, consumer: AIOKafkaConsumer, partition: int) -> None:
        place = TopicPartition(self._topic, partition)
        consumer.assign([place])
        await consumer.position(place)
