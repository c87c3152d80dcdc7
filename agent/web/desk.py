"""Answers the page's questions from this host's engine, in the pauses between batches."""

import asyncio
import time
from collections.abc import Callable, Generator
from functools import cache

from vitalmend.agent.host.host import Host
from vitalmend.agent.web.describe import describe_subject
from vitalmend.agent.web.drift import drift_of
from vitalmend.agent.web.questions import Answer, DriftQuestion, Question, WardQuestion
from vitalmend.agent.web.survey import survey
from vitalmend.agent.web.weekly import Reviewed
from vitalmend.models.queries import Embedder
from vitalmend.stream.signals import GLUCOSE

_SLICE_S = 0.005
_AT_ONCE = 2  # however many people look, a batch of readings waits for this many slices at most

_Work = Generator[None, None, None]


class Desk:
    def __init__(self, host: Host, build_embedder: Callable[[], Embedder]) -> None:
        self._host = host
        self._embedder = cache(build_embedder)  # loaded when someone first looks
        self._reviews: dict[str, Reviewed] = {}
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._under_way: dict[Question, asyncio.Task[Answer]] = {}

    async def answer(self, question: Question) -> Answer:
        """Those who ask the same at the same time share one answer, so they must not change it."""
        if question not in self._under_way:
            task = self._under_way[question] = asyncio.create_task(self._answer(question))
            task.add_done_callback(lambda _: self._under_way.pop(question))
        return await asyncio.shield(self._under_way[question])

    async def _answer(self, question: Question) -> Answer:
        answer = Answer(self._host.partitions)
        work, done = self._fill_in(answer, question), False
        # During a rebalance, the engine may hold subjects that are another worker's by now.
        while answer.partitions and answer.partitions == self._host.partitions:
            if done:
                return answer
            async with self._turns:
                done = await self._host.on_thread(_run_slice, work)
        return Answer([])

    def _fill_in(self, answer: Answer, question: Question) -> _Work:
        ward, now = self._host.engine.streams, self._host.clock()
        if isinstance(question, WardQuestion):
            answer.ward = yield from survey(ward, question, now, self._reviews)
        elif isinstance(question, DriftQuestion):
            if stream := ward.get(question.subject, {}).get(GLUCOSE.name):
                answer.drift = yield from drift_of(stream, self._embedder())
        elif own := ward.get(question.subject):
            answer.subject = yield from describe_subject(own, now, question.version)


def _run_slice(work: _Work) -> bool:
    """True once the work is done."""
    deadline = time.perf_counter() + _SLICE_S
    return all(time.perf_counter() < deadline for _ in work)
