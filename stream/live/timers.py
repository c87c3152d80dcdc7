"""What happens to streams without a reading: silence, a change of settings, and the end."""

from vitalmend.models.queries import HISTORY_MS
from vitalmend.stream.live import alerts
from vitalmend.stream.live.registry import Ward
from vitalmend.stream.live.state import Stream
from vitalmend.stream.messages import Alert, EndReason
from vitalmend.stream.subjects import SubjectSettings


def tick(ward: Ward, now: int, most: float) -> list[Alert]:
    raised: list[Alert] = []
    expired: list[Stream] = []
    for stream in ward:
        if len(raised) + len(expired) >= most:
            break
        if stream.heard_at is None:
            stream.heard_at = now
        silence = now - stream.heard_at
        if silence > HISTORY_MS:
            expired.append(stream)
        elif (
            silence > stream.policy.silence_ms(stream.cadence)
            and stream.policy.expects_data
            and stream.history.points
            and "no_data" not in (stream.notices or ())
        ):
            stream.revision += 1
            raised += _kept(ward, stream, alerts.raise_no_data(stream, now, live=True))
    return raised + drop(ward, expired, "signal_lost")


def due(stream: Stream) -> int:
    waits = stream.policy.expects_data and stream.history.points
    waits = waits and "no_data" not in (stream.notices or ())
    silence = stream.policy.silence_ms(stream.cadence) if waits else HISTORY_MS
    return (stream.heard_at or 0) + silence + 1


def configure(ward: Ward, subject: str, settings: SubjectSettings | None) -> list[Alert]:
    if ward.settings.get(subject) == settings:
        return []
    if settings is None:
        del ward.settings[subject]
    else:
        ward.settings[subject] = settings
    streams = list(ward.streams.get(subject, {}).values())
    for stream in streams:
        ward.renew_policy(stream)
    return apply_status(ward, streams)


def apply_status(ward: Ward, streams: list[Stream]) -> list[Alert]:
    """End the alerts that a stream's settings no longer call for."""
    ended = []
    for stream in streams:
        stream.revision += 1
        if stream.policy.status == "discharged":
            own = _end_everything(stream, "discharged")
        else:
            targets = {target.metric for target in stream.policy.rules.targets}
            dropped = [metric for metric in stream.missed_targets or () if metric not in targets]
            own = alerts.end_targets(stream, dropped, "recovered")
            if stream.policy.status == "paused":
                own += alerts.end_notices(stream, ["no_data"], stream.newest, "paused")
        if own:
            ended += _kept(ward, stream, own)
        else:
            stream.revision -= 1
    return ended


def drop(ward: Ward, streams: list[Stream], reason: EndReason) -> list[Alert]:
    ended = []
    for stream in streams:
        stream.revision += 1
        ended += _end_everything(stream, reason)
        ward.delete(stream)
    return ended


def _end_everything(stream: Stream, reason: EndReason) -> list[Alert]:
    ended = []
    if stream.episodes.open:
        changes = stream.episodes.end_open(stream.history, stream.policy.rules, reason)
        ended = alerts.episode_alerts(stream, changes)
    ended += alerts.end_notices(stream, list(stream.notices or ()), stream.newest, reason)
    return ended + alerts.end_targets(stream, list(stream.missed_targets or ()), reason)


def _kept(ward: Ward, stream: Stream, published: list[Alert]) -> list[Alert]:
    """No input would repeat these after a crash, so they are stored until the next reading."""
    newest = {alert.id: alert for alert in (*(stream.outbox or ()), *published)}
    stream.outbox, stream.notes_changed = list(newest.values()), True
    stream.refresh()
    ward.mark_changed(stream)
    return published
