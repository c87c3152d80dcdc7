"""A subject's streams as the page shows them. It reads the engine, so it runs on its thread."""

import zlib
from collections.abc import Generator, Mapping
from functools import cache

import numpy as np

from vitalmend.agent.web.alerts import describe_episodes, describe_forecast, describe_open_alerts
from vitalmend.agent.web.questions import (
    Cover,
    Day,
    Latest,
    Look,
    Points,
    Scale,
    StreamView,
    SubjectView,
    Zone,
)
from vitalmend.models.durations import DAY_MS, HOUR_MS, MINUTE_MS
from vitalmend.stream.clinical.burden import SUFFICIENT_COVERAGE, Summary, coverage, summarise
from vitalmend.stream.clinical.episodes import is_beyond
from vitalmend.stream.clinical.intervals import period_interval
from vitalmend.stream.gaps.spacing import absent_points
from vitalmend.stream.history.points import Columns, is_filled
from vitalmend.stream.live import published
from vitalmend.stream.live.state import Stream
from vitalmend.stream.signals import FILLED, MISSING, SIGNALS, UNITS
from vitalmend.stream.time import NEVER

_ROW_SPAN_MS = 4 * HOUR_MS
_COVER_AGES_MS = 5 * MINUTE_MS  # a silent subject's view is sent again this often


def describe_subject(
    own: Mapping[str, Stream], now: int, known_version: str
) -> Generator[None, None, SubjectView]:
    """The whole history, unless the asker has it. Readings may be taken at each yield."""
    first = next(iter(own.values()))
    marks = [
        (s.revision, s.policy.rules.edges, s.policy.rules.targets, describe_open_alerts(s))
        for s in own.values()
    ]
    version = str(zlib.crc32(repr((marks, first.policy.status, now // _COVER_AGES_MS)).encode()))
    view = SubjectView(first.subject, first.policy.status, version, None)
    if version != known_version:
        view.streams = yield from describe_streams(own, now, whole=True)
    return view


def describe_streams(
    own: Mapping[str, Stream], now: int, *, whole: bool
) -> Generator[None, None, list[StreamView]]:
    """For a row of the ward, or with the `whole` history. Readings may be taken at each yield."""
    views = []
    for stream in [own[signal] for signal in SIGNALS if signal in own]:
        if whole or not stream.policy.signal.context_only:
            views.append(_describe(stream, now, whole))
            yield
    return views


def summary_of(stream: Stream, columns: Columns) -> Summary:
    return summarise(columns, np.zeros(1, np.intp), stream.policy.rules)[0]


def _describe(stream: Stream, now: int, whole: bool) -> StreamView:
    rules = stream.policy.rules
    view = StreamView(
        stream.signal,
        _look(stream.signal, stream.unit),
        offsets=[(0, stream.utc_offset)],
        lows=sorted({rule.threshold for rule in rules.rules if rule.low}, reverse=True),
        highs=sorted({rule.threshold for rule in rules.rules if not rule.low}),
        alerts=describe_open_alerts(stream),
    )
    if published.latest_level(stream) is None:
        return view
    columns = stream.history.columns(NEVER if whole else stream.newest - _ROW_SPAN_MS)
    view.latest, view.points = _latest(stream, columns), _points(columns)
    view.cover = _cover(stream, max(now, stream.newest))
    if whole:
        view.offsets, view.targets = _offsets(stream), rules.targets
        view.episodes, view.forecast = describe_episodes(stream, columns), describe_forecast(stream)
        view.day = None if stream.policy.signal.context_only else _day(stream)
    return view


@cache
def _look(name: str, newest_unit: str) -> Look:
    signal = SIGNALS[name]
    units = dict.fromkeys(filter(None, (newest_unit, signal.unit, signal.other_unit)))
    return Look(
        signal.label,
        signal.short_label,
        signal.cgm,
        signal.spot,
        signal.axis[:2],
        signal.spiky,
        signal.chart_hours,
        [
            Scale("" if signal.any_unit else unit, scale.size, scale.zero, scale.decimals)
            for unit in units
            for scale in [UNITS[unit]]
        ],
    )


def _offsets(stream: Stream) -> list[tuple[int, int]]:
    times, _, offsets = stream.history.trace()
    changes = [0, *np.flatnonzero(np.diff(offsets)) + 1]
    return [(int(times[at]), int(offsets[at])) for at in changes]


def _points(columns: Columns) -> Points:
    # A short gap in a signal that is never filled has no mark, but no line may cross it either.
    times, real = columns.times, columns.kinds < FILLED
    absent = absent_points(np.diff(times), columns.cadences[1:].astype(np.int64))
    after_gap = np.flatnonzero((absent > 0) & real[:-1] & real[1:]) + 1
    seconds = np.insert(times, after_gap, (times[after_gap - 1] + times[after_gap]) // 2) // 1000
    return Points(
        int(seconds[0]) * 1000,
        np.diff(seconds, prepend=seconds[0]).tolist(),
        np.insert(columns.levels, after_gap, 0).round(2).tolist(),
        np.insert(columns.kinds, after_gap, MISSING).tolist(),
        columns.lower.round(1).tolist(),
        columns.upper.round(1).tolist(),
    )


def _latest(stream: Stream, columns: Columns) -> Latest:
    rules, level, kind = stream.policy.rules, float(columns.levels[-1]), int(columns.kinds[-1])
    zone: Zone = "in_range"
    for rule, edge in zip(rules.rules, rules.edges, strict=True):
        if is_beyond(rule, edge, level, kind):
            zone = "low" if rule.low else "high"
    return Latest(
        stream.newest,
        level,
        kind,
        zone,
        _arrow(stream),
        overdue_at=stream.newest + (2 * stream.cadence + 1) * MINUTE_MS,
        current_until=published.current_until(stream),
    )


def _arrow(stream: Stream) -> int | None:
    trend, step = published.trend(stream), stream.policy.signal.trend_step
    return None if trend is None or step is None else max(-2, min(2, int(trend / step)))


def _cover(stream: Stream, end: int) -> Cover:
    columns = stream.history.columns(end - DAY_MS + 1)
    if not len(columns.times):
        return Cover(0.0, 0.0)
    measured = coverage(summary_of(stream, columns).measured_minutes, DAY_MS)
    filled = coverage(int(columns.cadences[is_filled(columns.kinds)].sum()), DAY_MS)
    return Cover(round(measured, 3), round(min(filled, 1 - measured), 4))


def _day(stream: Stream) -> Day:
    start = stream.newest - DAY_MS
    columns = stream.history.columns(start + 1)
    day = summary_of(stream, columns)
    sufficient = coverage(day.measured_minutes, DAY_MS) >= SUFFICIENT_COVERAGE
    interval = period_interval(columns, start, stream.newest, stream.policy.rules)
    return Day(sufficient, day.measured, day.with_fills, interval or {})
