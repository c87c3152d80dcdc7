"""All that the engine knows of one subject's signal."""

import zlib
from functools import cache

import msgspec

from vitalmend.models.queries import HOUR_MS, MINUTE_MS, DayCache
from vitalmend.stream.history.cadence import STEADY
from vitalmend.stream.history.copies import Burst
from vitalmend.stream.history.log import History, cadence_of, steps_per_unit, utc_offset_of
from vitalmend.stream.live.episode_tracker import Follower
from vitalmend.stream.live.policy import Policy
from vitalmend.stream.messages import Alert, Severity
from vitalmend.stream.time import FOREVER, NEVER

_NEVER_STEADY = (0, 0)


class Notice(msgspec.Struct, array_like=True, gc=False):
    """An open alert about the feed itself."""

    start: int
    severity: Severity
    seen: int = NEVER  # the last time that its cause was seen
    last_value: float | None = None
    detail: str | None = None


class Stream:
    __slots__ = (
        "applied",
        "burden_at",
        "bursts",
        "cache",
        "cadence",
        "changed",
        "due",
        "episodes",
        "heard_at",
        "history",
        "missed_targets",
        "newest",
        "notes_changed",
        "notices",
        "outbox",
        "policy",
        "provisional",
        "revision",
        "signal",
        "steady",
        "subject",
        "unit",
    )

    def __init__(self, subject: str, policy: Policy, now: int | None) -> None:
        self.subject = subject
        self.signal = policy.signal.name
        self.policy = policy
        self.unit = policy.signal.unit  # of the newest reading; fills and alerts use it
        self.history = History(steps_per_unit(self.signal))
        self.episodes = Follower()
        self.applied = -1  # the position of the last input
        self.revision = -1
        self.heard_at = now  # when the newest reading arrived
        self.provisional = False  # a fill awaits its revision
        self.bursts: list[Burst] | None = None
        self.burden_at = NEVER
        self.notices: dict[str, Notice] | None = None
        self.missed_targets: dict[str, int] | None = None  # when each `burden` alert started
        self.outbox: list[Alert] | None = None  # what timers published since the last reading

        # The rest is not stored.
        self.changed = False
        self.notes_changed = False  # notices, missed targets, outbox or checkpoint
        self.cache: DayCache | None = None
        self.newest = NEVER  # the stream's own clock
        self.cadence = policy.signal.usual_cadence
        self.steady = _NEVER_STEADY  # a reading this long after the newest only needs appending
        self.due = NEVER  # the next hourly work

    @property
    def utc_offset(self) -> int:
        return utc_offset_of(self.history.points[-1]) if self.history.points else 0

    def refresh(self) -> None:
        """Derive `newest`, `cadence` and `steady` again, after any change but a plain append."""
        self.steady = _NEVER_STEADY
        if not self.history.points:
            return
        self.newest = self.history.time_at(-1)
        self.cadence = cadence = cadence_of(self.history.points[-1])
        copies = self.history.copies
        crowded = self.bursts or (copies and copies.between(self.newest, FOREVER))
        if not (crowded or self.provisional or self.notices or self.outbox):
            self.steady = _steady(cadence, self.policy.signal.close_ms)

    def schedule(self) -> None:
        # Each subject's hours begin at a minute of their own, which spreads the work.
        phase = zlib.crc32(self.subject.encode()) % 60 * MINUTE_MS
        self.due = (self.newest - phase) // HOUR_MS * HOUR_MS + HOUR_MS + phase


@cache
def _steady(cadence: int, close_ms: int) -> tuple[int, int]:
    step = cadence * MINUTE_MS
    shortest, longest = STEADY.get(cadence) or (step * 4 // 5, step * 6 // 5)
    return max(shortest, close_ms + 1), longest
