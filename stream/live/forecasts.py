"""A forecast at each fresh glucose reading, and the `low_soon` warning that rests on it.

The last hours are copied at the reading, and forecast later, many at a time.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from vitalmend.models.queries import (
    FORECAST_HISTORY_MS,
    HORIZONS,
    MINUTE_MS,
    ForecastQueries,
    Forecasts,
    Trace,
)
from vitalmend.stream.clinical import low_soon
from vitalmend.stream.gaps.inference import Inference
from vitalmend.stream.history.log import readings_in
from vitalmend.stream.live.notices import end_notice, raise_notice
from vitalmend.stream.live.paging import Pager
from vitalmend.stream.live.state import Notice, Outlook, Stream
from vitalmend.stream.messages import SCHEMA_VERSION, Forecast, Horizon, Output
from vitalmend.stream.signals import GLUCOSE, in_unit, publishable_fill
from vitalmend.stream.time import moment

_PUBLISH_EVERY_MS = 5 * MINUTE_MS - 10_000  # less jitter
_MOST_WAITING = 1024


class _Question(NamedTuple):
    stream: Stream
    time: int
    revision: int
    unit: str
    cadence: int
    threshold: float
    is_low: bool  # an episode is open
    points: bytes
    base: int


class Forecasting:
    def __init__(self, inference: Inference, out: Output, pager: Pager, warn_over: float) -> None:
        self.alerted: set[Stream] = set()  # their pages or timers may have changed
        self._inference, self._out, self._pager = inference, out, pager
        self._warn_over = warn_over
        self._questions: list[_Question] = []

    def ask(self, stream: Stream) -> None:
        history, rules, time = stream.history, stream.policy.rules, stream.newest
        is_low = bool(stream.episodes.open) and any(
            rules.rules[one.rule].low for one in stream.episodes.open
        )
        points = history.points[history.find(time - FORECAST_HISTORY_MS) :].tobytes()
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
            )
        )
        if len(self._questions) >= _MOST_WAITING:
            self.finish()

    def catch_up(self, stream: Stream) -> None:
        """Answer the stream's questions now, since what comes next depends on them."""
        if any(question.stream is stream for question in reversed(self._questions)):
            self.finish()

    def finish(self) -> None:
        questions, self._questions = self._questions, []
        if not questions:
            return
        queries = _queries(questions)
        if (answer := self._inference.forecast(queries)) is None:
            return
        forecasts, model = answer
        cadences = np.array([question.cadence for question in questions])
        percents = (forecasts.p_below * 100).round().astype(np.uint8)
        rows = zip(
            questions,
            queries.utc_offsets.tolist(),
            _horizons(forecasts),
            low_soon.warning_chances(forecasts).tolist(),
            low_soon.urgent_gap_minutes(forecasts.p_below, cadences).tolist(),
            percents.view(f"V{percents.shape[1]}").ravel().tolist(),
            strict=True,
        )
        for row, (question, utc_offset, horizons, chance, urgent_after, percent) in enumerate(rows):
            stream = question.stream
            stream.outlook = Outlook(question.time, urgent_after, percent)
            if question.time - stream.forecast_at >= _PUBLISH_EVERY_MS:
                stream.forecast_at = question.time
                stream.forecast = _message(question, utc_offset, horizons, model)
                self._out.forecasts.append(stream.forecast)
            if urgent_after:
                self.alerted.add(stream)
            if chance > self._warn_over or (stream.notices and stream.open_notice("low_soon")):
                self._warn(question, chance, low_soon.expected_minutes(forecasts.p_onset[row]))

    def _warn(self, question: _Question, chance: float, minutes: int) -> None:
        stream, time = question.stream, question.time
        notice, alert = stream.open_notice("low_soon"), None
        expected_at, probability = time + minutes * MINUTE_MS, round(chance, 2)
        if notice is None:
            trace = stream.history.trace()
            known = Trace._make(
                column[: trace.times.searchsorted(time, "right")] for column in trace
            )
            may_start = not question.is_low and len(known.times)
            if may_start and low_soon.starts(chance, self._warn_over, question.threshold, known):
                notice = Notice(time, "warning", time, probability=probability)
                notice.expected_at = expected_at
                notice.figures = in_unit(question.threshold, question.unit), None, None
                alert = raise_notice(stream, self._pager, "low_soon", notice, time)
        elif chance <= self._warn_over and low_soon.has_passed(notice.seen, time):
            alert = end_notice(stream, self._pager, "low_soon", time, "recovered")
        else:
            notice.probability = probability
            if chance > self._warn_over:
                notice.seen, notice.expected_at = time, expected_at
            stream.put_notice("low_soon", notice)
            alert = self._pager.publish_notice(stream, "low_soon", notice, "updated", time)
        if alert is not None:
            alert.revision = question.revision
            self.alerted.add(stream)


def _queries(questions: list[_Question]) -> ForecastQueries:
    sizes = [len(question.points) // 8 for question in questions]
    real, trace = readings_in(
        b"".join([question.points for question in questions]),
        GLUCOSE.steps_per_unit,
        np.repeat([question.base for question in questions], sizes),
    )
    ends = real.cumsum()[np.array(list(accumulate(sizes))) - 1]
    starts = np.concatenate([[0], ends[:-1]])
    thresholds = np.array([question.threshold for question in questions])
    offsets = trace.utc_offsets[ends - 1]
    return ForecastQueries(trace.times, trace.values, starts, ends, offsets, thresholds)


def _horizons(forecasts: Forecasts) -> list[list[list[float]]]:
    """For each forecast and horizon: the value, its bounds, and the chance of a low."""
    levels = publishable_fill(GLUCOSE, np.stack(forecasts[:3], axis=-1))
    chances = forecasts.p_low.astype(np.float64).round(4)[..., None]
    rows: list[list[list[float]]] = np.concatenate([levels, chances], axis=-1).tolist()
    return rows


def _message(question: _Question, utc_offset: int, rows: list[list[float]], model: str) -> Forecast:
    if question.unit != GLUCOSE.unit:
        rows = [[*(in_unit(level, question.unit) for level in row[:3]), row[3]] for row in rows]
    return Forecast(
        schema_version=SCHEMA_VERSION,
        subject=question.stream.subject,
        time=moment(question.time),
        utc_offset_minutes=utc_offset,
        unit=question.unit,
        horizons=[Horizon(minutes, *row) for minutes, row in zip(HORIZONS, rows, strict=True)],
        model=model,
        revision=question.revision,
    )
