"""A subject's streams as the page shows them. It reads the engine, so it runs on its thread."""

import zlib
from collections.abc import Generator, Mapping

import numpy as np

from vitalmend.agent.web.questions import (
    Day,
    Episode,
    Latest,
    Points,
    StreamView,
    SubjectView,
    Zone,
)
from vitalmend.agent.web.ranking import open_alerts, standing
from vitalmend.models.queries import DAY_MS, HOUR_MS, MINUTE_MS
from vitalmend.stream.clinical.burden import SUFFICIENT_COVERAGE, summarise
from vitalmend.stream.clinical.episodes import episodes_in, is_beyond
from vitalmend.stream.gaps.spacing import absent_points
from vitalmend.stream.history.log import Columns, is_filled
from vitalmend.stream.live.state import Stream
from vitalmend.stream.signals import AVERAGED, FILLED, MEASURED, MISSING, SIGNALS
from vitalmend.stream.time import FOREVER, NEVER

_ROW_SPAN_MS = 4 * HOUR_MS
_TREND_SPAN_MS = 18 * MINUTE_MS  # four five-minute readings, or two 15-minute ones, with jitter
# The change per minute that tilts the arrow. Twice this turns it straight up or down.
_TREND_STEP = {"glucose": 1.0, "map": 0.5, "map_cuff": 0.5, "heart_rate": 0.7, "resp_rate": 0.2}


def describe_subject(
    own: Mapping[str, Stream], *, whole: bool, known_version: str = ""
) -> Generator[None, None, SubjectView]:
    """A row of the ward, or the `whole` history. Readings may be taken at each yield."""
    streams = [own[signal] for signal in SIGNALS if signal in own]
    first = streams[0]
    marks = [(s.revision, s.policy.status, s.policy.rules.edges, open_alerts(s)) for s in streams]
    version = str(zlib.crc32(repr(marks).encode()))
    view = SubjectView(first.subject, first.policy.status, standing(streams)[0], version, None)
    if version != known_version:
        view.streams = []
        for stream in streams:
            if whole or not stream.policy.signal.context_only:
                view.streams.append(_describe(stream, whole))
                yield
    return view


def _describe(stream: Stream, whole: bool) -> StreamView:
    rules = stream.policy.rules
    view = StreamView(
        stream.signal,
        stream.policy.signal.unit,
        stream.utc_offset,
        lows=sorted({rule.threshold for rule in rules.rules if rule.low}, reverse=True),
        highs=sorted({rule.threshold for rule in rules.rules if not rule.low}),
        alerts=open_alerts(stream),
        latest=None,
        day=None,
        points=None,
    )
    if stream.history.points:
        columns = stream.history.columns(NEVER if whole else stream.newest - _ROW_SPAN_MS)
        view.latest, view.points = _latest(stream, columns), _points(columns)
        if not stream.policy.signal.context_only:
            view.day = _day(stream)
        if whole:
            view.targets, view.episodes = rules.targets, _episodes(stream, columns)
    return view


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
    current_until = stream.newest + stream.policy.fresh_ms(stream.cadence)
    return Latest(stream.newest, level, kind, zone, _trend(stream, columns), current_until)


def _trend(stream: Stream, columns: Columns) -> int | None:
    recent = (columns.times >= stream.newest - _TREND_SPAN_MS) & (columns.kinds < FILLED)
    minutes = (columns.times[recent] - stream.newest) / MINUTE_MS
    # Low and High are limits, so they say nothing of the slope.
    exact = set(columns.kinds[recent].tolist()) <= {MEASURED, AVERAGED}
    if stream.signal not in _TREND_STEP or minutes[0] > -4 or not exact:
        return None
    minutes -= minutes.mean()
    slope = float(minutes @ columns.levels[recent] / (minutes @ minutes))
    return max(-2, min(2, int(slope / _TREND_STEP[stream.signal])))


def _day(stream: Stream) -> Day:
    columns = stream.history.columns(stream.newest - DAY_MS + 1)
    [summary] = summarise(columns, np.zeros(1, np.intp), stream.policy.rules)
    coverage = min(summary.measured_minutes * MINUTE_MS / DAY_MS, 1.0)
    filled = int(columns.cadences[is_filled(columns.kinds)].sum()) * MINUTE_MS / DAY_MS
    return Day(
        round(coverage, 3),
        round(min(filled, 1 - coverage), 4),
        coverage >= SUFFICIENT_COVERAGE,
        summary.measured,
        summary.with_fills,
    )


def _episodes(stream: Stream, columns: Columns) -> list[Episode]:
    rules, episodes = stream.policy.rules, []
    still_open = {entry.rule for entry in stream.episodes.open}
    for run in episodes_in(columns, rules):
        rule, end = rules.rules[run.rule], None if run.end == FOREVER else run.end
        if end is None and run.rule not in still_open:  # a discharge leaves no mark in the history
            end = stream.newest
        episodes.append(
            Episode(
                rule.kind,
                rule.severity,
                rule.low,
                rule.parent is not None,
                run.start,
                end,
                run.end_reason,
                run.extreme,
                round(run.measured_ms / MINUTE_MS, 1),
                round(run.filled_ms / MINUTE_MS, 1),
                round(run.probability, 2),
            )
        )
    return episodes
