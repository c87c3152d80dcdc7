"""Opens and ends the alerts that are no episodes."""

from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.clinical.episodes import RELAPSE_MS
from vitalmend.stream.live.alerts import FEED_KINDS
from vitalmend.stream.live.paging import Pager
from vitalmend.stream.live.state import Notice, Stream
from vitalmend.stream.messages import Alert, EndReason
from vitalmend.stream.time import FOREVER

# Usable readings must last this long after its cause was last seen, so that it does not flap.
CLEARS_AFTER_MS = {
    "signal_suspect": 5 * MINUTE_MS,
    "data_fault": 15 * MINUTE_MS,
    "sources_disagree": 30 * MINUTE_MS,
}
_RELAPSING = ("signal_suspect", "sources_disagree")


def raise_notice(
    stream: Stream, pager: Pager, kind: str, notice: Notice, as_of: int
) -> Alert | None:
    """Open a notice, or note that the cause of an open one goes on. Returns any message."""
    known = stream.notices.get(kind) if stream.notices else None
    if known is not None and known.end == FOREVER:
        known.seen = max(known.seen, notice.seen)
        stream.put_notice(kind, known)
        if notice.severity != "urgent" or known.severity == "urgent":
            return None
        known.severity, known.detail, known.last_value = "urgent", notice.detail, notice.last_value
        return pager.publish_notice(stream, kind, known, "updated", as_of)

    if known is not None and kind in _RELAPSING and notice.start - known.end < RELAPSE_MS:
        known.end, known.seen = FOREVER, notice.seen
        stream.put_notice(kind, known)
        return pager.publish_notice(stream, kind, known, "updated", as_of)

    notice.born = notice.event = max(notice.start, known.born + 1) if known else notice.start
    if kind in FEED_KINDS:
        related = (other.event for its, other in stream.open_notices() if its in FEED_KINDS)
        earlier = (
            one.event + 1 for its, one in (stream.notices or {}).items() if its in FEED_KINDS
        )
        notice.event = next(related, max([notice.born, *earlier]))
    stream.put_notice(kind, notice)
    return pager.publish_notice(stream, kind, notice, "started", as_of)


def end_notice(
    stream: Stream, pager: Pager, kind: str, end: int, reason: EndReason | None
) -> Alert | None:
    if (notice := stream.open_notice(kind)) is None:
        return None
    notice.end = max(end, notice.start)
    stream.put_notice(kind, notice)
    alert = pager.publish_notice(stream, kind, notice, "ended", notice.end)
    alert.end_reason = reason
    return alert
