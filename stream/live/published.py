"""What a stream has published, for those who show it. These read a stream, and change nothing."""

from vitalmend.stream.live.alerts import episode_alert, notice_alert
from vitalmend.stream.live.episode_log import unpacked
from vitalmend.stream.live.state import Stream
from vitalmend.stream.messages import Alert, Forecast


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


def _open_episodes(stream: Stream) -> list[Alert]:
    return [episode_alert(stream, one, "updated", None) for one in stream.episodes.open]


def latest_level(stream: Stream) -> float | None:
    return stream.history.level_at(-1) if stream.history.points else None


def current_until(stream: Stream) -> int:
    """The clock time after which the newest reading is too old to show as current."""
    return stream.newest + stream.policy.on_time_ms(stream.cadence)


def forecast(stream: Stream) -> Forecast | None:
    """The newest forecast since this process took the stream."""
    return stream.forecast
