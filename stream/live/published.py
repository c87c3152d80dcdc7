"""What a stream has published, for those who show it. These read a stream, and change nothing."""

from typing import NamedTuple

import numpy as np

from vitalmend.stream.live.alerts import episode_alert, last_reading, notice_alert
from vitalmend.stream.live.episode_log import unpacked
from vitalmend.stream.live.forecasts import horizons_of
from vitalmend.stream.live.state import Stream
from vitalmend.stream.messages import Alert, Horizon, Severity
from vitalmend.stream.time import NEVER


class Brief(NamedTuple):
    kind: str
    severity: Severity
    low: bool
    since: int  # when it paged, or else began


def episodes(stream: Stream) -> list[Alert]:
    """The episodes of the last seven days, ended and open, oldest first."""
    ended = [episode_alert(stream, one, "ended", None) for one in unpacked(stream.episodes.closed)]
    return sorted(ended + _open_episodes(stream), key=lambda alert: alert.start)


def open_alerts(stream: Stream) -> list[Alert]:
    """Open episodes and notices. It is quick where there are none."""
    if not stream.episodes.open and not stream.notices:
        return []
    return _open_episodes(stream) + [
        notice_alert(stream, kind, notice, "updated", stream.latest)
        for kind, notice in stream.open_notices()
    ]


def open_in_brief(stream: Stream) -> list[Brief]:
    """The same, at a tenth of the cost, for a pass over a whole ward."""
    if not stream.episodes.open and not stream.notices:
        return []
    rules, briefs = stream.policy.rules.rules, []
    for one in stream.episodes.open:
        rule, since = rules[one.rule], max(one.paged_at, one.start)
        briefs.append(Brief(rule.kind, "urgent" if one.urgent else rule.severity, rule.low, since))
    for kind, notice in stream.open_notices():
        name, since = kind.partition("/")[0], max(notice.paged_at, notice.start)
        briefs.append(Brief(name, notice.severity, kind == "low_soon", since))
    return briefs


def _open_episodes(stream: Stream) -> list[Alert]:
    return [episode_alert(stream, one, "updated", None) for one in stream.episodes.open]


def latest_level(stream: Stream) -> float | None:
    return stream.recent.level_at(-1) if stream.recent.points else None


def trend(stream: Stream) -> float | None:
    """The trace's change per minute in the default unit, as alerts give it."""
    last = last_reading(stream, stream.recent.source_at(stream.newest))
    return last.trend if last else None


def current_until(stream: Stream) -> int:
    """The clock time after which the newest reading is too old to show as current."""
    return stream.newest + stream.policy.on_time_ms(stream.cadence)


def forecast(stream: Stream) -> tuple[int, list[Horizon]] | None:
    """The time and horizons, in mg/dL, of the newest since this process took the stream."""
    if not stream.horizons or stream.forecast_at == NEVER:
        return None
    return stream.forecast_at, next(horizons_of(np.frombuffer(stream.horizons)))
