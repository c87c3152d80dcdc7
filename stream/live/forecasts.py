"""A forecast at each fresh glucose reading, and the `low_soon` warning that rests on it.

The last hours are copied at the reading, and forecast later, many at a time.
"""

from collections.abc import Iterator
from itertools import cycle

import msgspec
import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.queries import (
    FORECAST_HISTORY_MS,
    HORIZONS,
    ForecastQueries,
    Forecasts,
    Trace,
)
from vitalmend.stream.clinical import low_soon
from vitalmend.stream.gaps.inference import Inference
from vitalmend.stream.history.points import readings_in_each
from vitalmend.stream.live.habits import HabitRenewals
from vitalmend.stream.live.notices import end_notice, raise_notice
from vitalmend.stream.live.paging import Pager
from vitalmend.stream.live.state import Notice, Outlook, Stream
from vitalmend.stream.messages import SCHEMA_VERSION, Forecast, Horizon, Output
from vitalmend.stream.signals import GLUCOSE, in_unit, publishable_fill
from vitalmend.stream.time import moment

_PUBLISH_EVERY_MS = 5 * MINUTE_MS - 10_000  # less jitter
_MOST_WAITING = 512


class _Question(msgspec.Struct, gc=False):
    stream: Stream
    time: int
    revision: int
    unit: str
    cadence: int
    threshold: float
    is_low: bool  # an episode is open
    points: bytes
    base: int
    habits: bytes | bytearray


class Forecasting:
    def __init__(self, inference: Inference, out: Output, pager: Pager, warn_over: float) -> None:
        self.alerted: set[Stream] = set()  # their pages or timers may have changed
        self._inference, self._out, self._pager = inference, out, pager
        self._warn_over = warn_over
        self._questions: list[_Question] = []
        self._asking: set[Stream] = set()
        self._renewals = HabitRenewals()

    def ask(self, stream: Stream) -> None:
        history, rules, time = stream.recent, stream.policy.rules, stream.newest
        is_low = bool(stream.episodes.open) and any(
            rules.rules[one.rule].low for one in stream.episodes.open
        )
        if history.habits_day != time // DAY_MS:
            self._renewals.renew(stream.history, time // DAY_MS)
        points = history.newest_points(FORECAST_HISTORY_MS, stream.cadence)
        self._questions.append(
            _Question(
                stream,
                time,
                stream.revision,
                stream.unit,
                stream.cadence,
                rules.edge("hypo_l1"),
                is_low,
                points,
                history.base,
                history.habits,
            )
        )
        self._asking.add(stream)
        if len(self._questions) >= _MOST_WAITING:
            self.finish()

    def catch_up(self, stream: Stream) -> None:
        """Answer the stream's questions now, since what comes next depends on them."""
        if stream in self._asking:
            self.finish()

    def finish(self) -> None:
        questions, self._questions, self._asking = self._questions, [], set()
        if not questions:
            return
        self._renewals.finish()
        queries = _queries(questions)
        if (answer := self._inference.forecast(queries)) is None:
            return
        forecasts, model = answer
        cadences = np.array([question.cadence for question in questions])
        percents = (forecasts.p_below * 100).round().astype(np.uint8)
        figures = _figures(forecasts)
        rows = zip(
            questions,
            queries.utc_offsets.tolist(),
            horizons_of(figures),
            _packed_rows(figures),
            low_soon.warning_chances(forecasts).tolist(),
            low_soon.urgent_gap_minutes(forecasts.p_below, cadences).tolist(),
            _packed_rows(percents),
            strict=True,
        )
        for row, answers in enumerate(rows):
            question, utc_offset, horizons, packed, chance, urgent_after, percent = answers
            stream = question.stream
            stream.outlook = Outlook(question.time, urgent_after, percent)
            if question.time - stream.forecast_at >= _PUBLISH_EVERY_MS:
                stream.forecast_at, stream.horizons = question.time, packed
                self._out.forecasts.append(_message(question, utc_offset, horizons, model))
            if urgent_after:
                self.alerted.add(stream)
            if chance > self._warn_over or (stream.notices and stream.open_notice("low_soon")):
                self._warn(question, chance, forecasts.p_onset[row])

    def _warn(self, question: _Question, chance: float, p_onset: low_soon.Chances) -> None:
        stream, time = question.stream, question.time
        notice, alert = stream.open_notice("low_soon"), None
        probability = round(chance, 2)
        if notice is None:
            if question.is_low:
                return
            trace = stream.history.trace()
            known = Trace._make(
                column[: trace.times.searchsorted(time, "right")] for column in trace
            )
            if len(known.times) and low_soon.starts(
                chance, self._warn_over, question.threshold, known
            ):
                notice = Notice(time, "warning", time, probability=probability)
                notice.expected_at = time + low_soon.expected_minutes(p_onset) * MINUTE_MS
                notice.figures = in_unit(question.threshold, question.unit), None, None
                alert = raise_notice(stream, self._pager, "low_soon", notice, time)
        elif chance <= self._warn_over and low_soon.has_passed(notice.seen, time):
            alert = end_notice(stream, self._pager, "low_soon", time, "recovered")
        else:
            notice.probability = probability
            if chance > self._warn_over:
                notice.seen = time
                notice.expected_at = time + low_soon.expected_minutes(p_onset) * MINUTE_MS
            stream.put_notice("low_soon", notice)
            alert = self._pager.publish_notice(stream, "low_soon", notice, "updated", time)
        if alert is not None:
            alert.revision = question.revision
            self.alerted.add(stream)


def _queries(questions: list[_Question]) -> ForecastQueries:
    counts, trace = readings_in_each(
        [question.points for question in questions],
        GLUCOSE.steps_per_unit,
        [question.base for question in questions],
    )
    ends = counts.cumsum()
    starts = ends - counts
    thresholds = np.array([question.threshold for question in questions])
    offsets = trace.utc_offsets[ends - 1]
    joined = np.frombuffer(b"".join([question.habits for question in questions]), np.int8)
    habits = joined.reshape(len(questions), -1)
    return ForecastQueries(trace.times, trace.values, starts, ends, offsets, thresholds, habits)


def _figures(forecasts: Forecasts) -> NDArray[np.float64]:
    """[query, horizon, field]: what is published of each `Horizon`, in mg/dL."""
    levels = publishable_fill(GLUCOSE, forecasts[:3])
    return np.stack([*levels, forecasts.p_low.astype(np.float64).round(4)], -1)


def horizons_of(figures: NDArray[np.float64]) -> Iterator[list[Horizon]]:
    flat = list(map(Horizon, cycle(HORIZONS), *figures.reshape(-1, 4).T.tolist()))
    return (flat[first : first + len(HORIZONS)] for first in range(0, len(flat), len(HORIZONS)))


def _packed_rows(table: NDArray[np.generic]) -> list[bytes]:
    rows = table.reshape(len(table), -1)
    packed: list[bytes] = rows.view(f"V{rows[0].nbytes}").ravel().tolist()
    return packed


def _message(question: _Question, utc_offset: int, horizons: list[Horizon], model: str) -> Forecast:
    unit = question.unit
    for one in horizons if unit != GLUCOSE.unit else ():
        one.value, one.lower, one.upper = (
            in_unit(x, unit) for x in (one.value, one.lower, one.upper)
        )
    return Forecast(
        schema_version=SCHEMA_VERSION,
        subject=question.stream.subject,
        time=moment(question.time),
        utc_offset_minutes=utc_offset,
        unit=unit,
        horizons=horizons,
        model=model,
        revision=question.revision,
    )
