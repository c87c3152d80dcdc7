"""What a stream has published, for those who show it. These read a stream, and change nothing."""

from vitalmend.stream.clinical.episodes import episodes_in
from vitalmend.stream.live import alerts
from vitalmend.stream.live.episode_ids import Change
from vitalmend.stream.live.state import Stream
from vitalmend.stream.messages import Alert, Forecast


def episodes(stream: Stream) -> list[Alert]:
    """The episodes of the last seven days, ended and open, oldest first."""
    entries = [*stream.episodes.closed_entries(), *stream.episodes.open]
    known = {(entry.rule, entry.start): entry for entry in entries}
    runs = episodes_in(stream.history.columns(), stream.policy.rules) if entries else ()
    changes = [
        Change("updated" if entry in stream.episodes.open else "ended", entry, run)
        for run in runs
        if (entry := known.get((run.rule, run.start)))
    ]
    return sorted(alerts.episode_alerts(stream, changes), key=lambda alert: alert.start)


def open_alerts(stream: Stream) -> list[Alert]:
    """Open episodes, notices and missed targets. It is quick where there are none."""
    found = [a for a in episodes(stream) if a.state != "ended"] if stream.episodes.open else []
    for kind, notice in (stream.notices or {}).items():
        found.append(alerts._notice_alert(stream, kind, notice, "updated"))
    for target in stream.policy.rules.targets if stream.missed_targets else ():
        if (start := (stream.missed_targets or {}).get(target.metric)) is not None:
            found.append(
                alerts._target_alert(stream, target.metric, start, target.severity, "updated")
            )
    return found


def latest_level(stream: Stream) -> float | None:
    return stream.history.level_at(-1) if stream.history.points else None


def current_until(stream: Stream) -> int:
    """The clock time after which the newest reading is too old to show as current."""
    return stream.newest + stream.policy.fresh_ms(stream.cadence)


def forecast(stream: Stream) -> Forecast | None:
    """The newest forecast. None has been made, since the engine has no forecaster."""
    return None
