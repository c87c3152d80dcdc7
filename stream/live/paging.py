"""Publishes alerts, and decides when an open one becomes `live`.

That is decided once for a whole batch, on all that is then known of the stream. So an episode that
is over by the end of its burst never pages, in whatever order the burst came.
"""

from vitalmend.models.durations import HOUR_MS, MINUTE_MS
from vitalmend.stream.live.alerts import episode_alert, last_reading, notice_alert
from vitalmend.stream.live.episode_log import Change, Episode
from vitalmend.stream.live.policy import fresh_ms
from vitalmend.stream.live.rhythm import BURST_QUIET_MS, PROMPT_MS
from vitalmend.stream.live.state import Notice, Stream
from vitalmend.stream.messages import Alert, AlertState
from vitalmend.stream.time import FOREVER, NEVER, milliseconds, moment

OLDEST_PAGED_MS = 6 * HOUR_MS

_LONGEST_WAIT_MS = 85_000
_RAISED_BY_TIMERS = ("no_data", "feed_late")  # which are about now, whatever the readings' age


class Pager:
    """The alerts of one step. With no `now` they are a recording's, and each pages as it opens.

    With `by_timer`, no reading gives the messages a revision, or would repeat them after a crash.
    """

    def __init__(self, alerts: list[Alert], now: int | None, by_timer: bool = False) -> None:
        self.now = now
        self._alerts = alerts
        self._by_timer = by_timer
        self._not_live: dict[int, tuple[Episode | Notice, Alert]] = {}  # the last of each record

    def publish_episodes(self, stream: Stream, changes: list[Change]) -> None:
        lasts = {}
        for state, episode in changes:
            if episode.source not in lasts:
                lasts[episode.source] = last_reading(stream, episode.source)
            alert = episode_alert(stream, episode, state, lasts[episode.source])
            self._publish(stream, alert, episode if _may_page(episode) else None)

    def publish_notice(
        self, stream: Stream, kind: str, notice: Notice, state: AlertState, as_of: int
    ) -> Alert:
        alert = notice_alert(stream, kind, notice, state, as_of)
        self._publish(stream, alert, notice if notice.paged_at == NEVER else None)
        return alert

    def _publish(self, stream: Stream, alert: Alert, unpaged: Episode | Notice | None) -> None:
        self._alerts.append(alert)
        if self._by_timer:
            alert.revision = stream.next_revision()
            stream.keep_for_restart([alert])
        if unpaged is None or alert.state not in ("started", "updated"):
            return
        if self.now is None:
            _page(unpaged, alert, milliseconds(alert.as_of))
        elif self._by_timer and alert.kind in _RAISED_BY_TIMERS:
            _page(unpaged, alert, self.now)
        else:
            self._not_live[id(unpaged)] = unpaged, alert

    def review(self, stream: Stream) -> None:
        """Page the stream's open alerts, or let them wait for the rest of their burst."""
        now = self.now
        assert now is not None
        recent = now - stream.latest < max(
            OLDEST_PAGED_MS, stream.policy.on_time_ms(stream.cadence)
        )
        if not stream.notices and not (recent and stream.episodes.open):
            stream.page_waits_since = None
            return
        episodes = [one for one in stream.episodes.open if recent and _may_page(one)]
        notices = [
            (kind, notice)
            for kind, notice in stream.open_notices()
            if notice.paged_at == NEVER and (recent or now - notice.seen < OLDEST_PAGED_MS)
        ]
        if not episodes and not notices:
            stream.page_waits_since = None
            return
        known = max([stream.latest, *(notice.seen for _, notice in notices)])
        if stream.page_waits_since is None:
            stream.page_waits_since = now
        if _may_be_over(stream, now - known) and now < page_due(stream):
            return
        stream.page_waits_since = None

        records: list[Episode | Notice] = [*episodes, *(notice for _, notice in notices)]
        if any(id(record) not in self._not_live for record in records):
            stream.next_revision()
        self.publish_episodes(
            stream, [Change("updated", one) for one in episodes if id(one) not in self._not_live]
        )
        for kind, notice in notices:
            if id(notice) not in self._not_live:
                self.publish_notice(stream, kind, notice, "updated", known)
        for record in records:
            if record.paged_at == NEVER:
                _page(record, alert := self._not_live[id(record)][1], now)
                if now - known > fresh_ms(stream.cadence) and alert.detail is None:
                    alert.detail = f"the newest reading is {(now - known) // MINUTE_MS} minutes old"
        if notices:
            stream.mark_notes_changed()


def page_due(stream: Stream) -> int:
    """When alerts that wait for the rest of a burst are paged."""
    if stream.page_waits_since is None:
        return FOREVER
    last_arrival = max(stream.rhythm.last_arrival if stream.rhythm else NEVER, stream.heard_at or 0)
    quiet_from = max(last_arrival, stream.page_waits_since)
    return min(quiet_from + BURST_QUIET_MS, stream.page_waits_since + _LONGEST_WAIT_MS)


def _may_page(episode: Episode) -> bool:
    return episode.paged_at == NEVER and (episode.confirmed or not episode.urgent)


def _may_be_over(stream: Stream, age: int) -> bool:
    """Whether readings that end an alert could be on their way, given the newest one's age."""
    if age <= PROMPT_MS:
        return False
    if age > fresh_ms(stream.cadence):
        return True
    if stream.rhythm is None or not stream.rhythm.brought_older_than(stream.latest):
        return False
    rules, soonest_end = stream.policy.rules, stream.cadence * MINUTE_MS
    if stream.recent.points and not rules.calm_from <= stream.recent.level_at(-1) <= rules.calm_to:
        soonest_end = max(soonest_end, min(rule.recovery_minutes for rule in rules.rules) * 50_000)
    return age >= soonest_end


def _page(record: Episode | Notice, alert: Alert, now: int) -> None:
    record.paged_at, alert.paged_at, alert.live = now, moment(now), True
