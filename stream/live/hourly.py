"""Each stream's hourly work: burden, its embedding, and dropping what is too old.

The inputs are copied when the hour strikes, and worked on later, many streams at a time.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from vitalmend.models.durations import DAY_MS, HOUR_MS
from vitalmend.models.queries import HISTORY_MS, DayCache, EmbeddingQuery
from vitalmend.stream.clinical.burden import SUFFICIENT_COVERAGE, coverage, summarise
from vitalmend.stream.clinical.intervals import intervals
from vitalmend.stream.clinical.rules import Rules
from vitalmend.stream.gaps.inference import Inference
from vitalmend.stream.history.log import CHUNK_MS
from vitalmend.stream.history.points import readings_in, unpack, utc_offset_of
from vitalmend.stream.history.samples import Sample
from vitalmend.stream.hours import embedding_message, spans_a_day
from vitalmend.stream.live.paging import Pager
from vitalmend.stream.live.state import Stream
from vitalmend.stream.live.targets import check_targets
from vitalmend.stream.messages import SCHEMA_VERSION, Burden, Output
from vitalmend.stream.time import moment

_DETAILS_KEPT_MS = 3 * HOUR_MS
_MOST_DAYS = 256
_MOST_WEEKS = 64  # each is a copy of a history, and these fit the processor's cache


class _Day(NamedTuple):
    stream: Stream
    time: int
    revision: int
    points: bytes
    intervals: bytes
    base: int
    is_newest: bool  # only the newest day raises and clears alerts


class _Week(NamedTuple):
    stream: Stream
    time: int
    revision: int
    points: bytes
    base: int
    cadence: int

    def query(self) -> EmbeddingQuery:
        _, trace = readings_in(self.points, self.stream.history.scale, self.base)
        return EmbeddingQuery(trace, self.cadence, self.stream.cache)


class Hourly:
    def __init__(self, inference: Inference, out: Output, pager: Pager) -> None:
        self._inference, self._out, self._pager = inference, out, pager
        self._days: list[_Day] = []
        self._weeks: list[_Week] = []

    def add_days(self, stream: Stream, since: int, until: int) -> None:
        """Publish the burden of each of the subject's hours from time `since` to `until`.

        An hour has one if it holds a reading and the stream has passed its end. That does not
        depend on the order of the readings, so late ones only ever add or correct a message.
        """
        history = stream.history
        if stream.policy.signal.context_only or not history.points:
            return
        hours = list(_hours_with_readings(stream, since, min(until, stream.newest)))
        for hour in hours:
            points, widths, _ = history.stretch(hour - DAY_MS + 1, hour + 1)
            is_newest = hour == hours[-1] and until >= stream.newest
            self._days.append(
                _Day(stream, hour, stream.revision, points, widths, history.base, is_newest)
            )
        if len(self._days) >= _MOST_DAYS:
            self._publish_days()

    def embed(self, stream: Stream) -> None:
        if not self._inference.embeds or not stream.policy.signal.cgm:
            return
        if not spans_a_day(stream.history.time_at(0), stream.newest, stream.cadence):
            return
        stream.cache = stream.cache or DayCache()
        points, base = stream.history.points.tobytes(), stream.history.base
        self._weeks.append(
            _Week(stream, stream.newest, stream.revision, points, base, stream.cadence)
        )
        if len(self._weeks) >= _MOST_WEEKS:
            self._publish_weeks()

    def finish(self) -> None:
        self._publish_days()
        self._publish_weeks()

    def _publish_days(self) -> None:
        alike: dict[Rules, list[_Day]] = defaultdict(list)
        for day in self._days:
            alike[day.stream.policy.rules].append(day)
        self._days = []
        for rules, days in alike.items():
            signal = days[0].stream.policy.signal
            columns = unpack(
                b"".join([day.points for day in days]),
                b"".join([day.intervals for day in days]),
                signal.steps_per_unit,
            )
            starts = np.array([0, *accumulate(len(day.points) // 8 for day in days[:-1])])
            summaries = summarise(columns, starts, rules)
            periods = np.array([day.time - day.base for day in days])[:, None] + [-DAY_MS, 0]
            bounds = intervals(columns, starts, periods, summaries, rules)
            for day, summary, interval in zip(days, summaries, bounds, strict=True):
                measured_share = coverage(summary.measured_minutes, DAY_MS)
                burden = Burden(
                    schema_version=SCHEMA_VERSION,
                    subject=day.stream.subject,
                    signal=signal.name,
                    time=moment(day.time),
                    utc_offset_minutes=_last_offset(day.points),
                    unit=signal.unit,
                    coverage=round(measured_share, 3),
                    sufficient=measured_share >= SUFFICIENT_COVERAGE,
                    measured=summary.measured,
                    with_fills=summary.with_fills,
                    revision=day.revision,
                    interval=interval,
                )
                self._out.burden.append(burden)
                if day.is_newest and rules.targets:
                    check_targets(day.stream, self._pager, burden, day.time)

    def _publish_weeks(self) -> None:
        weeks, self._weeks = self._weeks, []
        if not weeks:
            return
        answers = self._inference.embed([week.query() for week in weeks])
        self._out.embeddings += [
            embedding_message(
                week.stream.subject, week.time, _last_offset(week.points), week.revision, *answer
            )
            for week, answer in zip(weeks, answers, strict=True)
            if answer
        ]


def _last_offset(points: bytes) -> int:
    return utc_offset_of(int.from_bytes(points[-8:], "little"))


def _hours_with_readings(stream: Stream, since: int, until: int) -> Iterator[int]:
    history = stream.history
    oldest = history.time_at(0)
    if history.trimmed and oldest < stream.newest - HISTORY_MS:
        # A day that has lost its start cannot be summed again.
        since = max(since, min(oldest + DAY_MS, stream.due))
    hour = stream.hour_after(max(since - 1, oldest))
    while hour <= until:
        index = history.reading_from(history.find(hour - HOUR_MS + 1), 1)
        if index is not None and (time := history.time_at(index)) > hour:
            hour = stream.hour_after(time - 1)
        else:
            yield hour
            hour += HOUR_MS


def trim(stream: Stream) -> None:
    """Drop whole chunks past seven days, but for the reading that a late one's gap starts at."""
    history, rules = stream.history, stream.policy.rules
    by_one_reading = any(not rule.minutes for rule in rules.rules)

    def can_alert(minute: Sample) -> bool:
        levels = (minute.lowest, minute.highest) if by_one_reading else (minute.level,)
        return not all(rules.calm_from <= round(level, 2) <= rules.calm_to for level in levels)

    if history.aside:
        history.drop_minute_details(stream.newest - _DETAILS_KEPT_MS, can_alert)
    oldest = (stream.newest - HISTORY_MS) // CHUNK_MS * CHUNK_MS
    if anchor := history.reading_from(history.find(oldest) - 1, -1):
        time = history.time_at(anchor)
        if stream.episodes.pass_over(history, stream.policy.rules, time):
            stream.mark_notes_changed()
        history.drop_before(time)
