"""The `burden` alerts: daily targets that the last 24 hours miss."""

from vitalmend.stream.live.alerts import TARGET
from vitalmend.stream.live.notices import end_notice, raise_notice
from vitalmend.stream.live.paging import Pager
from vitalmend.stream.live.state import Notice, Stream
from vitalmend.stream.messages import Burden

# A missed target ends once the day is better than it by this share of the room that it allows.
_MARGIN = 0.2


def check_targets(stream: Stream, pager: Pager, day: Burden, time: int) -> None:
    """Compare a day's burden, with its fills, with the targets."""
    for target in stream.policy.rules.targets if day.sufficient else ():
        kind, value = TARGET + target.metric, day.with_fills[target.metric]
        assert value is not None
        room, used = (100 - target.limit, 100 - value) if target.floor else (target.limit, value)
        notice = stream.open_notice(kind)
        if notice is None and used < room:
            continue
        figures = float(target.limit), day.measured[target.metric], value
        if notice is None:
            missed = Notice(time, target.severity, figures=figures)
            alert = raise_notice(stream, pager, kind, missed, time)
        else:
            notice.figures = figures
            stream.put_notice(kind, notice)
            if used >= room * (1 - _MARGIN):
                alert = pager.publish_notice(stream, kind, notice, "updated", time)
            else:
                alert = end_notice(stream, pager, kind, time, "recovered")
        assert alert is not None
        alert.revision, alert.utc_offset_minutes = day.revision, day.utc_offset_minutes


def end_other_targets(stream: Stream, pager: Pager) -> None:
    """End those that the stream's profile no longer has."""
    kinds = {TARGET + target.metric for target in stream.policy.rules.targets}
    for kind, _ in stream.open_notices():
        if kind.startswith(TARGET) and kind not in kinds:
            end_notice(stream, pager, kind, stream.latest, "recovered")
