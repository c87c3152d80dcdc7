"""The engine: a batch of readings and the time go in, messages come out.

A subject's readings are taken in order. When one closes a gap, that subject waits while the others
go on, and all waiting gaps are filled in one call. So the messages do not depend on the batching.
"""

import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter

from vitalmend.models.queries import Embedder, Filler, GapQuery, Trace
from vitalmend.stream.config import Counters, EngineConfig
from vitalmend.stream.gaps.inference import Inference
from vitalmend.stream.live import snapshot, timers
from vitalmend.stream.live.gap_repair import Answer, Asking
from vitalmend.stream.live.hourly import Hourly
from vitalmend.stream.live.ingest import Admission
from vitalmend.stream.live.placement import Intake
from vitalmend.stream.live.registry import Ward
from vitalmend.stream.live.state import Stream
from vitalmend.stream.messages import Output
from vitalmend.stream.readings import Arrival, position_of
from vitalmend.stream.subjects import SubjectSettings

_MOST_WAITING = 256  # subjects; each holds a copy of its history
_by_revision = attrgetter("revision")

_Waiting = dict[str, tuple[Asking, list[GapQuery], deque[Arrival]]]


class Engine:
    """Not thread-safe. Times are UTC milliseconds. With no filler, every gap is missing."""

    def __init__(
        self, config: EngineConfig, filler: Filler | None, embedder: Embedder | None
    ) -> None:
        self.config = config
        self.counters = Counters()
        self._inference = Inference(filler, embedder, self.counters)
        self._ward = Ward(config)
        self.streams = self._ward.streams

    @property
    def stream_count(self) -> int:
        return self._ward.stream_count

    def process(self, arrivals: Sequence[Arrival], now: int | None) -> Output:
        """Take readings. With no `now` they are a recording, and each is as fresh as it can be.

        A position that a stream already holds is skipped.
        """
        out = Output()
        hourly = Hourly(self._inference, out)
        intake = Intake(self.config, self.counters, self._companions, hourly, out, now)
        admission = Admission(self._ward, intake)
        admit = admission.admit
        waiting: _Waiting = {}
        for arrival in arrivals:
            if waiting and arrival.reading.subject in waiting:
                waiting[arrival.reading.subject][2].append(arrival)
            elif (work := admit(arrival)) and (queries := next(work, None)):
                waiting[arrival.reading.subject] = (work, queries, deque())
                if len(waiting) >= _MOST_WAITING:
                    waiting = self._answer(waiting, admission)
        while waiting:
            waiting = self._answer(waiting, admission)
        hourly.finish()

        out.rejected = admission.rejected()
        for messages in (out.traces, out.alerts, out.burden, out.embeddings):
            messages.sort(key=_by_revision)
        return out

    def _answer(self, waiting: _Waiting, admission: Admission) -> _Waiting:
        """Fill every waiting gap, and take each subject on to its next one."""
        asked = [query for _, queries, _ in waiting.values() for query in queries]
        answers = iter(self._inference.fill(asked))
        still_waiting = {}
        for subject, (work, asked, behind) in waiting.items():
            queries = _resume(work, [next(answers) for _ in asked])
            while behind and not queries:
                if next_work := admission.admit(behind.popleft()):
                    work, queries = next_work, next(next_work, None)
            if queries:
                still_waiting[subject] = (work, queries, behind)
        return still_waiting

    def _companions(self, stream: Stream) -> Mapping[str, Trace]:
        own = self.streams[stream.subject]
        return {
            signal: own[signal].history.trace()
            for signal in self._inference.companions(stream.signal)
            if signal in own and own[signal].history.points
        }

    def embed_newest(self, embedder: Embedder) -> Output:
        """Each glucose stream's embedding at its newest reading, however short its history."""
        out = Output()
        hourly = Hourly(Inference(None, embedder, self.counters), out)
        for stream in self._ward:
            if stream.signal == "glucose" and stream.history.points:
                hourly.embed(stream)
        hourly.finish()
        return out

    def tick(self, now: int, most: float = math.inf) -> Output:
        """Raise `no_data`, and drop streams silent past the history's span: `most` at a time."""
        return Output(alerts=timers.tick(self._ward, now, most))

    def next_timer(self) -> int | None:
        """The clock time at which `tick` next has work, if it ever has."""
        return min((timers.due(stream) for stream in self._ward), default=None)

    def configure(self, subject: str, settings: SubjectSettings | None) -> Output:
        return Output(alerts=timers.configure(self._ward, subject, settings))

    def forget(self, subject: str) -> Output:
        streams = list(self.streams.get(subject, {}).values())
        return Output(alerts=timers.drop(self._ward, streams, "discharged"))

    def take_changes(self) -> dict[str, dict[str, bytes | None]]:
        """Each subject's parts that changed since the last call. Store a subject's atomically."""
        return self._ward.take_changes()

    def snapshot(self, subject: str) -> dict[str, bytes]:
        streams: Iterable[Stream] = self.streams.get(subject, {}).values()
        return {name: part for stream in streams for name, part in snapshot.whole(stream).items()}

    def restore(self, subject: str, parts: Mapping[str, bytes]) -> Output:
        """Returns what timers last published, which a crash may have kept from going out."""
        streams = self._ward.restore(subject, parts)
        repeats = [alert for stream in streams for alert in stream.outbox or ()]
        return Output(alerts=repeats + timers.apply_status(self._ward, streams))

    def release(self, subject: str) -> None:
        """Drop a subject from memory, and leave its stored state alone."""
        self._ward.release(subject)

    def applied_offset(self, subject: str) -> int:
        """The newest input offset that the subject's state holds, or -1."""
        streams = self.streams.get(subject, {}).values()
        return max((stream.applied for stream in streams), default=-1) // position_of(1)


def _resume(work: Asking, answers: list[Answer]) -> list[GapQuery] | None:
    try:
        return work.send(answers)
    except StopIteration:
        return None
