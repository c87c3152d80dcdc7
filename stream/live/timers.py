"""What happens to streams without a reading: silence, a page that has waited, and the end."""

import heapq

from vitalmend.models.queries import HISTORY_MS
from vitalmend.stream.live import silence
from vitalmend.stream.live.notices import end_notice
from vitalmend.stream.live.paging import Pager, page_due
from vitalmend.stream.live.registry import Registry
from vitalmend.stream.live.state import Stream
from vitalmend.stream.live.targets import end_other_targets
from vitalmend.stream.messages import Alert, EndReason
from vitalmend.stream.time import FOREVER


class Timers:
    """A heap of when each stream is next to be visited.

    A reading mostly puts its stream's timer off. That is left until the old time comes, so an
    ordinary reading costs the heap nothing.
    """

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._heap: list[tuple[int, str, str]] = []  # it must keep no dropped stream alive

    def next_due(self) -> int | None:
        return self._heap[0][0] if self._heap else None

    def wake(self, stream: Stream, time: int = 0) -> None:
        """Visit the stream at `time` or before: by default, at the next tick."""
        if time < stream.wake_at:
            stream.wake_at = time
            heapq.heappush(self._heap, (time, stream.subject, stream.signal))

    def schedule(self, stream: Stream, now: int) -> None:
        if stream.heard_at is None or silence.lateness_has_changed(stream):
            self.wake(stream, now)
        else:
            expiry = stream.heard_at + HISTORY_MS + 1
            self.wake(stream, min(silence.silence_due(stream, now), page_due(stream), expiry))

    def tick(self, now: int, most: float) -> list[Alert]:
        alerts: list[Alert] = []
        pager, heap, dropped = Pager(alerts, now, by_timer=True), self._heap, 0
        visited = []
        while heap and heap[0][0] <= now and len(alerts) + dropped < most:
            time, subject, signal = heapq.heappop(heap)
            stream = self._registry.streams.get(subject, {}).get(signal)
            if stream is None or stream.wake_at != time:
                continue
            stream.wake_at = FOREVER
            if stream.heard_at is None:
                stream.heard_at = now
            if now - stream.heard_at > HISTORY_MS:
                drop(self._registry, stream, pager, "signal_lost")
                dropped += 1
                continue
            silence.check_lateness(stream, pager, now)
            silence.check_silence(stream, pager, now)
            pager.review(stream)
            visited.append(stream)
        for stream in visited:
            self.schedule(stream, now)
        return alerts


def apply_status(stream: Stream, pager: Pager) -> None:
    """End the alerts that a stream's settings no longer call for."""
    if stream.policy.status == "discharged":
        _end_everything(stream, pager, "discharged")
        return
    end_other_targets(stream, pager)
    if stream.policy.status == "paused":
        for kind in ("no_data", "feed_late"):
            end_notice(stream, pager, kind, stream.latest, "paused")


def drop(registry: Registry, stream: Stream, pager: Pager, reason: EndReason) -> None:
    _end_everything(stream, pager, reason)
    registry.delete(stream)


def _end_everything(stream: Stream, pager: Pager, reason: EndReason) -> None:
    if stream.episodes.open:
        rules = stream.policy.rules
        changes = stream.episodes.end_open(stream.history, rules, stream.latest, reason)
        pager.publish_episodes(stream, changes)
        stream.mark_notes_changed()
    for kind, _ in stream.open_notices():
        end_notice(stream, pager, kind, stream.latest, reason)
