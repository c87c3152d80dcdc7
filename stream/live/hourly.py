"""Each stream's hourly work: burden, its embedding, and dropping what is too old.

The inputs are copied when the hour strikes, and worked on later, many streams at a time.
"""

from collections import defaultdict
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from vitalmend.models.queries import DAY_MS, HISTORY_MS, MINUTE_MS, DayCache, EmbeddingQuery
from vitalmend.stream.clinical.burden import SUFFICIENT_COVERAGE, summarise
from vitalmend.stream.clinical.rules import Rules
from vitalmend.stream.gaps.inference import Inference
from vitalmend.stream.history.log import CHUNK_MS, unpack, utc_offset_of
from vitalmend.stream.live.alerts import target_alerts
from vitalmend.stream.live.state import Stream
from vitalmend.stream.messages import SCHEMA_VERSION, Burden, Embedding, Output
from vitalmend.stream.time import moment

_MOST_WAITING = 256
_MOST_WEEKS = 64  # each is a copy of a history, and these fit the processor's cache


class _Day(NamedTuple):
    stream: Stream
    time: int
    utc_offset: int
    revision: int
    points: bytes
    intervals: bytes
    fresh: bool | None  # None for a correction, which raises and clears nothing


class _Week(NamedTuple):
    subject: str
    time: int
    utc_offset: int
    revision: int
    query: EmbeddingQuery


class Hourly:
    def __init__(self, inference: Inference, out: Output) -> None:
        self._inference = inference
        self._out = out
        self._days: list[_Day] = []
        self._weeks: list[_Week] = []

    def strike(self, stream: Stream, fresh: bool) -> None:
        stream.schedule()
        _trim(stream)
        if stream.policy.signal.context_only:
            return
        stream.burden_at = stream.newest
        self._add_day(stream, fresh)
        span = stream.newest - stream.history.time_at(0)
        if stream.signal == "glucose" and span + stream.cadence * MINUTE_MS >= DAY_MS:
            self.embed(stream)

    def correct(self, stream: Stream, since: int) -> None:
        """Publish the last burden again if a late reading changed its day."""
        if stream.burden_at - DAY_MS < since <= stream.burden_at:
            self._add_day(stream, None)

    def embed(self, stream: Stream) -> None:
        if not self._inference.embeds:
            return
        stream.cache = stream.cache or DayCache()
        query = EmbeddingQuery(stream.history.trace(), stream.cadence, stream.cache)
        week = _Week(stream.subject, stream.newest, stream.utc_offset, stream.revision, query)
        self._weeks.append(week)
        if len(self._weeks) >= _MOST_WEEKS:
            self._publish_weeks()

    def finish(self) -> None:
        self._publish_days()
        self._publish_weeks()

    def _add_day(self, stream: Stream, fresh: bool | None) -> None:
        history, time = stream.history, stream.burden_at
        points, intervals, _ = history.stretch(time - DAY_MS + 1, time + 1)
        if points:
            offset = utc_offset_of(int.from_bytes(points[-8:], "little"))
            self._days.append(_Day(stream, time, offset, stream.revision, points, intervals, fresh))
        if len(self._days) >= _MOST_WAITING:
            self._publish_days()

    def _publish_days(self) -> None:
        alike: dict[Rules, list[_Day]] = defaultdict(list)
        for day in self._days:
            alike[day.stream.policy.rules].append(day)
        self._days = []
        for rules, days in alike.items():
            columns = unpack(
                b"".join([day.points for day in days]),
                b"".join([day.intervals for day in days]),
                days[0].stream.history.scale,
            )
            starts = np.array([0, *accumulate(len(day.points) // 8 for day in days[:-1])])
            for day, summary in zip(days, summarise(columns, starts, rules), strict=True):
                coverage = min(summary.measured_minutes * MINUTE_MS / DAY_MS, 1.0)
                burden = Burden(
                    schema_version=SCHEMA_VERSION,
                    subject=day.stream.subject,
                    signal=rules.signal,
                    time=moment(day.time),
                    utc_offset_minutes=day.utc_offset,
                    unit=day.stream.policy.signal.unit,
                    coverage=round(coverage, 3),
                    sufficient=coverage >= SUFFICIENT_COVERAGE,
                    measured=summary.measured,
                    with_fills=summary.with_fills,
                    revision=day.revision,
                )
                self._out.burden.append(burden)
                if day.fresh is not None and rules.targets:
                    missed = target_alerts(day.stream, rules.targets, burden, day.time, day.fresh)
                    self._out.alerts += missed

    def _publish_weeks(self) -> None:
        weeks, self._weeks = self._weeks, []
        if not weeks:
            return
        answers = self._inference.embed([week.query for week in weeks])
        answered = [(week, *answer) for week, answer in zip(weeks, answers, strict=True) if answer]
        vectors = np.array([embedded.vector for _, embedded, _ in answered], np.float64).round(5)
        for (week, embedded, model), vector in zip(answered, vectors.tolist(), strict=True):
            embedding = Embedding(
                schema_version=SCHEMA_VERSION,
                subject=week.subject,
                time=moment(week.time),
                utc_offset_minutes=week.utc_offset,
                days=embedded.days,
                coverage=round(embedded.coverage, 3),
                vector=vector,
                model=model,
                revision=week.revision,
            )
            self._out.embeddings.append(embedding)


def _trim(stream: Stream) -> None:
    """Drop whole chunks past seven days, but for the reading that a late one's gap starts at."""
    history = stream.history
    oldest = (stream.newest - HISTORY_MS) // CHUNK_MS * CHUNK_MS
    if anchor := history.reading_from(history.find(oldest) - 1, -1):
        stream.notes_changed |= stream.episodes.pass_over(history, stream.policy.rules, anchor)
        history.drop_before(history.time_at(anchor))
