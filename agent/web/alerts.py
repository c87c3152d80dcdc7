"""What a stream has published, in the page's terms: milliseconds, and the default unit."""

import numpy as np

from vitalmend.agent.web.questions import Episode, ForecastView, OpenAlert
from vitalmend.agent.web.ranking import SEVERITIES, rule_of
from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.gaps.spacing import absent_points
from vitalmend.stream.history.points import Columns, is_filled
from vitalmend.stream.live import published
from vitalmend.stream.live.state import Stream
from vitalmend.stream.signals import FILLED, to_level
from vitalmend.stream.time import milliseconds


def describe_open_alerts(stream: Stream) -> list[OpenAlert]:
    """Worst first."""
    alerts = [
        OpenAlert(
            alert.kind,
            alert.severity,
            milliseconds(alert.start),
            low=rule.low if (rule := rule_of(stream, alert)) else None,
            threshold=_level(alert.threshold, alert.unit),
            extreme=_level(alert.extreme, alert.unit),
            source=alert.source,
            probability=alert.probability,
            expected_at=milliseconds(alert.expected_at) if alert.expected_at else None,
            metric=alert.metric,
            detail=alert.detail,
        )
        for alert in published.open_alerts(stream)
    ]
    return sorted(alerts, key=lambda alert: SEVERITIES.index(alert.severity))


def describe_episodes(stream: Stream, columns: Columns) -> list[Episode]:
    """`columns` are the whole history."""
    trace, episodes = _Timeline(columns), []
    for alert in published.episodes(stream):
        rule, start = rule_of(stream, alert), milliseconds(alert.start)
        end = milliseconds(alert.end) if alert.end else None
        episodes.append(
            Episode(
                alert.id,
                alert.kind,
                alert.severity,
                rule is None or rule.low,
                alert.parent_id is not None,
                start,
                end,
                alert.end_reason,
                _level(alert.threshold, alert.unit),
                _level(alert.extreme, alert.unit),
                alert.probability,
                alert.source,
                *trace.minutes(start, trace.end if end is None else end),
            )
        )
    return episodes


def describe_forecast(stream: Stream) -> ForecastView | None:
    forecast = published.forecast(stream)
    return forecast and ForecastView(*forecast)


def _level(value: float | None, unit: str) -> float | None:
    return None if value is None else to_level(value, unit)


class _Timeline:
    """Each point lasts until the next, or for its cadence where a gap follows.

    An alert's own minutes count only the time beyond its threshold. A low also lasts through
    fills above it, since a guess never ends one, so those minutes do not add up to its length.
    """

    def __init__(self, columns: Columns) -> None:
        cadences = columns.cadences.astype(np.int64)
        self._starts, self._ends = columns.times, columns.times + cadences * MINUTE_MS
        joined = absent_points(np.diff(columns.times), cadences[1:]) == 0
        self._ends[:-1] = np.where(
            joined, columns.times[1:], np.minimum(self._ends[:-1], columns.times[1:])
        )
        self._measured, self._filled = columns.kinds < FILLED, is_filled(columns.kinds)
        self.end = int(self._ends[-1])

    def minutes(self, start: int, end: int) -> tuple[int, int, int]:
        """Those measured, filled and missing. They add up to the rounded length."""
        near = slice(self._ends.searchsorted(start), self._starts.searchsorted(end))
        lengths = self._ends[near].clip(start, end) - self._starts[near].clip(start, end)
        measured, filled = lengths[self._measured[near]].sum(), lengths[self._filled[near]].sum()
        marks = [round(ms / MINUTE_MS) for ms in (measured, measured + filled, end - start)]
        return marks[0], marks[1] - marks[0], marks[2] - marks[1]
