"""All that the engine knows of one subject's signal."""

from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import msgspec

from vitalmend.models.durations import HOUR_MS
from vitalmend.models.queries import FORECAST_HISTORY_MS, DayCache
from vitalmend.stream.history.cadence import OPENING, STEADY, looks_like
from vitalmend.stream.history.copies import CLUSTER_REACH_MS
from vitalmend.stream.history.log import History
from vitalmend.stream.history.points import cadence_of, utc_offset_of
from vitalmend.stream.history.samples import CORRECTED, Sample
from vitalmend.stream.history.sources import LEAD_REACH_MS
from vitalmend.stream.hours import hour_phase
from vitalmend.stream.live.episode_tracker import EpisodeTracker
from vitalmend.stream.live.policy import Policy
from vitalmend.stream.live.rhythm import Rhythm
from vitalmend.stream.messages import Alert, Severity
from vitalmend.stream.time import FOREVER, NEVER

_NEVER_STEADY = (0, 0)


class Notice(msgspec.Struct, array_like=True, gc=False):
    """An alert that is no episode: about the feed, a daily target, or a low to come.

    One that has ended is kept for a while, so that its id is neither lost nor used again.
    """

    start: int
    severity: Severity
    seen: int = NEVER  # the last time that its cause was seen
    last_value: float | None = None
    detail: str | None = None
    born: int = NEVER  # the id is made from this
    event: int = NEVER
    paged_at: int = NEVER
    end: int = FOREVER
    probability: float | None = None
    expected_at: int | None = None
    figures: tuple[float, float | None, float | None] | None = None  # target, measured, with fills


class Outlook(msgspec.Struct, array_like=True, gc=False):
    """What the forecast at one reading says of a silence after it."""

    time: int
    urgent_after_minutes: int  # 0 if no silence is urgent
    percent_low: bytes  # by GAP_MINUTES


class Pending(NamedTuple):
    """Streams add themselves to these, for their registry to see to after a batch."""

    unsaved: list["Stream"]  # they differ from what is stored
    unfolded: list["Stream"]


class Stream:
    """Its revision, and what is yet to be stored, change only through its own methods."""

    __slots__ = (
        "_applied",
        "_changed",
        "_is_unfolded",
        "_notes_changed",
        "_pending",
        "_revision",
        "behind",
        "cache",
        "cadence",
        "due",
        "episodes",
        "forecast_at",
        "heard_at",
        "horizons",
        "latest",
        "newest",
        "notices",
        "outbox",
        "outlook",
        "page_waits_since",
        "policy",
        "provisional",
        "recent",
        "rhythm",
        "signal",
        "source",
        "split_days",
        "steady",
        "subject",
        "timed_by_arrival",
        "unit",
        "wake_at",
    )

    def __init__(self, subject: str, policy: Policy, now: int | None, pending: Pending) -> None:
        self.subject = subject
        self.signal = policy.signal.name
        self.policy = policy
        self.unit = policy.signal.unit  # of the newest reading; fills and alerts use it
        # The history, perhaps folded: good for the last six hours and all that is not sealed.
        self.recent = History(policy.signal.steps_per_unit)
        self.episodes = EpisodeTracker()
        self.heard_at = now  # when the latest reading arrived
        self.timed_by_arrival = False  # silence counts from then, and not from the reading's time
        self.rhythm: Rhythm | None = None  # None while the feed is punctual
        self.provisional: int | None = None  # from this time on, fills await their revision
        self.forecast_at = NEVER
        self.outlook: Outlook | None = None
        self.notices: dict[str, Notice] | None = None
        self.outbox: list[Alert] | None = None  # what timers published since the last reading
        self._applied = self._revision = -1

        # The rest is not stored.
        self._changed = self._notes_changed = self._is_unfolded = False
        self._pending = pending
        self.split_days: tuple[int, ...] = ()  # those stored chunk by chunk
        self.cache: DayCache | None = None
        self.horizons = b""  # of the forecast at `forecast_at`, packed
        self.newest = NEVER  # the time of the trace's newest reading: the stream's own clock
        self.latest = NEVER  # the same, of any source
        self.source: str | None = None  # that leads
        self.cadence = policy.signal.usual_cadence
        self.steady = _NEVER_STEADY  # a reading this long after the newest only needs appending
        self.due = NEVER  # the next hourly work
        self.wake_at = FOREVER  # by the clock, its next timer
        self.page_waits_since: int | None = None  # for the rest of a burst
        self.behind: tuple[int, int] | None = None  # time and arrival of a reading from the past

    @property
    def history(self) -> History:
        """All of it, until the engine next gives its changes."""
        if not self._is_unfolded:
            self._is_unfolded = True
            self._pending.unfolded.append(self)
            self.recent.unfold()
        return self.recent

    def history_since(self, time: int) -> History:
        """It is unfolded only if it must be, to reach back that far."""
        recent = self.recent
        return recent if recent.points and recent.time_at(0) < time else self.history

    def fold(self) -> None:
        """Unless the next reading is likely to need the whole history again."""
        self._is_unfolded = False
        keep_from = min(self.newest - FORECAST_HISTORY_MS, self.recent.sealed)
        self.recent.fold(NEVER if self.steady == _NEVER_STEADY else keep_from)

    @property
    def applied(self) -> int:
        """The position of the last input."""
        return self._applied

    @property
    def revision(self) -> int:
        return self._revision

    @property
    def utc_offset(self) -> int:
        return utc_offset_of(self.recent.points[-1]) if self.recent.points else 0

    @property
    def in_other_unit(self) -> bool:
        return self.unit != self.policy.signal.unit

    @property
    def is_opening(self) -> bool:
        """Whether its first cadence may still be open to a vote."""
        history = self.history
        return not history.trimmed and len(history.points) - len(history.intervals) <= 2 * OPENING

    def samples(self, start: int, stop: int) -> list[Sample]:
        return self.history_since(start).samples(start, stop, self.unit, self.in_other_unit)

    def known_before_gap(self) -> int:
        """The time of the trace's last reading but one."""
        history = self.history
        index = history.reading_from(len(history.points) - 2, -1)
        return NEVER if index is None else history.time_at(index)

    def accept(self, position: int) -> int:
        """Take the input at `position`. Returns the revision of its messages."""
        self._applied = position
        self._revision = position if position > self._revision else self._revision + 1
        if not self._changed:
            self.mark_changed()
        return self._revision

    def resume_at(self, applied: int, revision: int) -> None:
        self._applied, self._revision = applied, revision

    def next_revision(self) -> int:
        self._revision += 1
        self.mark_changed()
        return self._revision

    def mark_changed(self) -> None:
        if not self._changed:
            self._changed = True
            self._pending.unsaved.append(self)

    def mark_notes_changed(self) -> None:
        """The notes are what changes seldom: notices, the outbox, sources and the checkpoint."""
        self._notes_changed = True
        self.mark_changed()

    def mark_saved(self) -> bool:
        """Returns whether the notes had changed."""
        notes = self._notes_changed
        self._changed = self._notes_changed = False
        if (sources := self.recent.sources) and sources.changed:
            notes, sources.changed = True, False
        return notes

    def open_notice(self, kind: str) -> Notice | None:
        notice = self.notices.get(kind) if self.notices else None
        return notice if notice is not None and notice.end == FOREVER else None

    def open_notices(self) -> list[tuple[str, Notice]]:
        return [pair for pair in (self.notices or {}).items() if pair[1].end == FOREVER]

    def put_notice(self, kind: str, notice: Notice) -> None:
        self.notices = self.notices or {}
        self.notices[kind] = notice
        self.mark_notes_changed()

    def forget_notices(self, ended_before: int) -> None:
        kept = {kind: one for kind, one in (self.notices or {}).items() if one.end >= ended_before}
        if len(kept) < len(self.notices or ()):
            self.notices = kept or None
            self.mark_notes_changed()

    def keep_for_restart(self, alerts: Iterable[Alert]) -> None:
        """No input would repeat a timer's alerts after a crash, so they are stored."""
        self.outbox = list({alert.id: alert for alert in (*(self.outbox or ()), *alerts)}.values())
        self.mark_notes_changed()

    def empty_outbox(self) -> None:
        self.outbox = None
        self.mark_notes_changed()

    def refresh(self) -> None:
        """Derive the times, `cadence` and `steady` again, after any change but a plain append."""
        history = self.history
        self.steady, self.newest, self.latest = _NEVER_STEADY, NEVER, NEVER
        if not history.points:
            return
        self.newest = self.latest = newest = history.time_at(-1)
        self.cadence = cadence_of(history.points[-1])
        self.source = history.sources.name(history.source_at(newest)) if history.sources else None
        if aside := history.aside:
            for one in aside.samples(newest, FOREVER):
                if one.role != CORRECTED:
                    self.latest = max(self.latest, one.last)
            reach = LEAD_REACH_MS if history.has_several_sources else CLUSTER_REACH_MS
            if aside.newest > newest - reach:
                return
        if self.provisional is None and history.sealed <= newest and self._keeps_its_cadence():
            self.steady = _steady(self.cadence, self.policy.signal.close_ms)

    def _keeps_its_cadence(self) -> bool:
        if not self.is_opening:
            return True
        times = self.history.trace().times[: OPENING + 1].tolist()
        return len(times) > OPENING or all(
            looks_like(later - time) == self.cadence for time, later in pairwise(times)
        )

    def hour_after(self, time: int) -> int:
        """The start of the subject's next hour."""
        phase = hour_phase(self.subject)
        return (time - phase) // HOUR_MS * HOUR_MS + HOUR_MS + phase


@cache
def _steady(cadence: int, close_ms: int) -> tuple[int, int]:
    shortest, longest = STEADY[cadence]
    return max(shortest, close_ms + 1), longest
