"""The engine: a batch of readings and the time go in, messages come out.

A reading goes from `ingest`, through `placement` unless it only needs appending, to `follow_up`.
A subject's readings are taken in order. When one closes a gap, that subject waits while the others
go on, and all waiting gaps are filled in one call.
"""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from operator import attrgetter

import msgspec

from vitalmend.models.queries import Embedder, Filler, Forecaster, GapQuery, Trace
from vitalmend.stream.config import Counters, EngineConfig
from vitalmend.stream.gaps.inference import Inference
from vitalmend.stream.live import snapshot
from vitalmend.stream.live.follow_up import FollowUp
from vitalmend.stream.live.gap_repair import Answer, Asking
from vitalmend.stream.live.ingest import Ingest
from vitalmend.stream.live.paging import Pager
from vitalmend.stream.live.placement import Placement
from vitalmend.stream.live.registry import Registry
from vitalmend.stream.live.state import Stream
from vitalmend.stream.live.timers import Timers, apply_status, drop
from vitalmend.stream.messages import Output, Rejected
from vitalmend.stream.readings import Arrival, UnusableError, position_of
from vitalmend.stream.subjects import SubjectSettings

_MOST_WAITING = 256  # subjects; each holds a copy of its history
_by_revision = attrgetter("revision")

_Waiting = dict[str, tuple[Asking[None], list[GapQuery], deque[Arrival]]]


class Engine:
    """Not thread-safe. Times are UTC milliseconds. With no filler, every gap is missing."""

    def __init__(
        self,
        config: EngineConfig,
        filler: Filler | None,
        embedder: Embedder | None,
        forecaster: Forecaster | None = None,
    ) -> None:
        self.config = config
        self.counters = Counters()
        self._inference = Inference(filler, embedder, self.counters, forecaster)
        self._registry = Registry(config)
        self._timers = Timers(self._registry)
        self.streams = self._registry.streams

    @property
    def stream_count(self) -> int:
        return self._registry.stream_count

    def process(self, arrivals: Sequence[Arrival], now: int | None) -> Output:
        """Take readings. With no `now` they are a recording, and each is as fresh as it can be.

        A position that a stream already holds is skipped.
        """
        out = Output()
        follow_up = FollowUp(self.config, self._inference, out, now)
        placement = Placement(
            self.config, self.counters, self._companions, follow_up, out.traces, now
        )
        ingest = Ingest(self._registry, placement)
        take = ingest.take
        waiting: _Waiting = {}
        for arrival in arrivals:
            if waiting and arrival.reading.subject in waiting:
                waiting[arrival.reading.subject][2].append(arrival)
            elif work := take(arrival):
                waiting = self._start(arrival.reading.subject, work, waiting, ingest)
        self._answer_all(waiting, ingest)
        waiting = {}
        for subject, work in ingest.unplaced():
            waiting = self._start(subject, work, waiting, ingest)
        self._answer_all(waiting, ingest)
        for stream in follow_up.finish():
            self._timers.schedule(stream, now or 0)

        out.rejected = ingest.refusals.in_order()
        for messages in (out.traces, out.alerts, out.burden, out.embeddings, out.forecasts):
            messages.sort(key=_by_revision)
        return out

    def _start(
        self, subject: str, work: Asking[None], waiting: _Waiting, ingest: Ingest
    ) -> _Waiting:
        if queries := next(work, None):
            waiting[subject] = (work, queries, deque())
        return self._answer(waiting, ingest) if len(waiting) >= _MOST_WAITING else waiting

    def _answer_all(self, waiting: _Waiting, ingest: Ingest) -> None:
        while waiting:
            waiting = self._answer(waiting, ingest)

    def _answer(self, waiting: _Waiting, ingest: Ingest) -> _Waiting:
        """Fill every waiting gap, and take each subject on to its next one."""
        asked = [query for _, queries, _ in waiting.values() for query in queries]
        answers = iter(self._inference.fill(asked))
        still_waiting = {}
        for subject, (work, asked, behind) in waiting.items():
            queries = _resume(work, [next(answers) for _ in asked])
            while behind and not queries:
                if next_work := ingest.take(behind.popleft()):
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

    def tick(self, now: int, most: float = math.inf) -> Output:
        """Run the timers that are due, until `most` alerts are raised or streams dropped.

        Call it only once all the input that had arrived by `now` is processed.
        """
        return Output(alerts=self._timers.tick(now, most))

    def next_timer(self) -> int | None:
        """The clock time before which `tick` has no work. None if it has none at all."""
        return self._timers.next_due()

    def configure(self, subject: str, settings: SubjectSettings | None) -> Output:
        try:
            self.config.check(settings)
        except UnusableError as error:
            refusal = Rejected(
                reason=error.reason,
                detail=str(error),
                origin="subjects",
                offset=-1,
                subject=subject,
            )
            refusal.payload = msgspec.json.encode(settings).decode()
            return Output(rejected=[refusal])
        return self._apply_settings(self._registry.configure(subject, settings), Output())

    def forget(self, subject: str) -> Output:
        out = Output()
        for stream in self._registry.of(subject):
            drop(self._registry, stream, Pager(out.alerts, None, by_timer=True), "discharged")
        return out

    def take_changes(self) -> dict[str, dict[str, bytes | None]]:
        """Each subject's parts that changed since the last call. Store a subject's atomically."""
        return self._registry.take_changes()

    def snapshot(self, subject: str) -> dict[str, bytes]:
        streams = self._registry.of(subject)
        return {name: part for stream in streams for name, part in snapshot.whole(stream).items()}

    def restore(self, subject: str, parts: Mapping[str, bytes]) -> Output:
        """Returns what timers last published, which a crash may have kept from going out."""
        streams = self._registry.restore(subject, parts)
        repeats = [alert for stream in streams for alert in stream.outbox or ()]
        out = self._apply_settings(streams, Output(alerts=repeats))
        self._registry.fold()
        return out

    def _apply_settings(self, streams: list[Stream], out: Output) -> Output:
        for stream in streams:
            apply_status(stream, Pager(out.alerts, None, by_timer=True))
            self._timers.wake(stream)
        return out

    def release(self, subject: str) -> None:
        """Drop a subject from memory, and leave its stored state alone."""
        self._registry.release(subject)

    def applied_offset(self, subject: str) -> int:
        """The newest input offset that the subject's state holds, or -1."""
        streams = self._registry.of(subject)
        return max((stream.applied for stream in streams), default=-1) // position_of(1)


def _resume(work: Asking[None], answers: list[Answer]) -> list[GapQuery] | None:
    try:
        return work.send(answers)
    except StopIteration:
        return None
