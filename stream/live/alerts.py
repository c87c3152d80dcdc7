"""Builds the alert messages, from the records that a stream keeps of episodes and notices."""

from datetime import datetime
from typing import NamedTuple

from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.history.points import utc_offset_of
from vitalmend.stream.history.samples import ON_TRACE, STANDBY
from vitalmend.stream.live.episode_log import END_REASONS, Episode
from vitalmend.stream.live.state import Notice, Stream
from vitalmend.stream.live.traces import STATUS_OF_KIND
from vitalmend.stream.messages import SCHEMA_VERSION, Alert, AlertState, Status
from vitalmend.stream.signals import AVERAGED, MEASURED, UNITS, in_unit
from vitalmend.stream.time import FOREVER, NEVER, moment

TARGET = "burden/"  # before the metric, in the kind of a notice of a missed target
FEED_KINDS = ("data_fault", "signal_suspect", "no_data")  # one fault often raises several

_TREND_SPAN_MS = 18 * MINUTE_MS  # four five-minute readings, or two 15-minute ones, with jitter
_SHORTEST_TREND_MS = 4 * MINUTE_MS


class LastReading(NamedTuple):
    level: float
    time: datetime
    status: Status
    trend: float | None  # in the default unit, per minute
    utc_offset: int


def last_reading(
    stream: Stream, source: int | None = None, until: int = FOREVER
) -> LastReading | None:
    """The newest reading up to `until`: that of `source` if it has a recent one, else of any."""
    history = stream.history_since(min(until, stream.newest) - _TREND_SPAN_MS)
    last = history.reading_from(history.find(until + 1) - 1, -1)
    if last is None:
        return None
    time, offset = history.time_at(last), utc_offset_of(history.points[last])
    if history.aside and history.aside.newest >= time - _TREND_SPAN_MS:
        near = stream.samples(time - _TREND_SPAN_MS, until + 1)
        standing = sorted(
            (one.last, one.value if one.kind == AVERAGED else one.level, one.kind, one.source)
            for one in near
            if one.role in (ON_TRACE, STANDBY)
        )
        if standing:
            sources = [one[3] for one in standing]
            own = [
                one for one in standing if one[3] == (source if source in sources else sources[-1])
            ]
            return _with_trend(own[0][:3], own[-1][:3], offset)
    first = history.reading_from(history.find(time - _TREND_SPAN_MS), 1) or 0
    return _with_trend(history.point_at(first), history.point_at(last), offset)


def _with_trend(
    oldest: tuple[int, float, int], newest: tuple[int, float, int], utc_offset: int
) -> LastReading:
    time, level, kind = newest
    trend = None
    # Low and High are limits, so they say nothing of the slope.
    if time - oldest[0] >= _SHORTEST_TREND_MS and {kind, oldest[2]} <= {MEASURED, AVERAGED}:
        trend = (level - oldest[1]) / (time - oldest[0]) * MINUTE_MS
    status = STATUS_OF_KIND[MEASURED if kind == AVERAGED else kind]
    return LastReading(level, moment(time), status, trend, utc_offset)


def episode_alert(
    stream: Stream, episode: Episode, state: AlertState, last: LastReading | None
) -> Alert:
    rule, unit = stream.policy.rules.rules[episode.rule], stream.unit
    prefix = f"{stream.subject}/{stream.signal}"
    alert = Alert(
        schema_version=SCHEMA_VERSION,
        id=f"{prefix}/{rule.kind}/{episode.born}",
        subject=stream.subject,
        signal=stream.signal,
        kind=rule.kind,
        severity="urgent" if episode.urgent else rule.severity,
        state=state,
        start=moment(episode.start),
        utc_offset_minutes=stream.utc_offset,
        unit=unit,
        threshold=in_unit(episode.threshold / 100, unit),
        as_of=moment(max(stream.latest, episode.start)),
        live=False,
        revision=stream.revision,
        event=f"{prefix}/{'low' if rule.low else 'high'}/{episode.event}",
    )
    if state != "retracted":
        alert.extreme = in_unit(episode.extreme / 100, unit) if episode.extreme else None
        alert.measured_minutes = episode.measured / 10
        if episode.filled:
            alert.filled_minutes, alert.probability = (
                episode.filled / 10,
                episode.percent_sure / 100,
            )
        if episode.parent_born != NEVER:
            alert.parent_id = f"{prefix}/{rule.parent}/{episode.parent_born}"
        if episode.end != FOREVER:
            alert.end, alert.end_reason = moment(episode.end), END_REASONS[episode.end_reason]
        if stream.recent.sources:
            alert.source = stream.recent.sources.name(episode.source)
    return _finished(alert, episode.paged_at, last)


def notice_alert(stream: Stream, kind: str, notice: Notice, state: AlertState, as_of: int) -> Alert:
    prefix = f"{stream.subject}/{stream.signal}"
    metric = kind.removeprefix(TARGET) if kind.startswith(TARGET) else None
    name = f"{prefix}/{kind}-{notice.born}" if metric else f"{prefix}/{kind}/{notice.born}"
    family = "feed" if kind in FEED_KINDS else "low" if kind == "low_soon" else None
    alert = Alert(
        schema_version=SCHEMA_VERSION,
        id=name,
        subject=stream.subject,
        signal=stream.signal,
        kind="burden" if metric else kind,
        severity=notice.severity,
        state=state,
        start=moment(notice.start),
        end=None if notice.end == FOREVER else moment(notice.end),
        utc_offset_minutes=stream.utc_offset,
        unit="%" if metric else stream.unit,
        probability=notice.probability,
        as_of=moment(max(as_of, notice.start)),
        live=False,
        revision=stream.revision,
        detail=notice.detail,
        metric=metric,
        event=f"{prefix}/{family}/{notice.event}" if family else name,
        expected_at=None if notice.expected_at is None else moment(notice.expected_at),
    )
    if notice.figures:
        alert.threshold, alert.measured, alert.with_fills = notice.figures
    # A forecast is answered after later readings may have come.
    last = None if metric else last_reading(stream, until=as_of if family == "low" else FOREVER)
    if last is not None:
        alert.utc_offset_minutes = last.utc_offset
    _finished(alert, notice.paged_at, last)
    if notice.last_value is not None:
        alert.last_value = notice.last_value
    return alert


def _finished(alert: Alert, paged_at: int, last: LastReading | None) -> Alert:
    if paged_at != NEVER:
        alert.paged_at, alert.live = moment(paged_at), alert.state in ("started", "updated")
    if last is not None:
        alert.last_value, alert.last_time = in_unit(last.level, alert.unit), last.time
        alert.last_status = last.status
        if last.trend is not None:
            alert.trend = round(last.trend / UNITS[alert.unit].size, 3)
    return alert
