"""How a feed arrives: punctually, late, or in bursts."""

import msgspec

from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.time import NEVER

PROMPT_MS = 2 * MINUTE_MS  # a feed that is never later than this needs no `Rhythm`
BURST_QUIET_MS = 60_000  # a burst is over once nothing has come for this long

_REMEMBERED = 8  # bursts
_UNBROKEN_MS = 30_000
_LONGEST_BURST_MS = 10 * MINUTE_MS
_WIDEST_MARGIN_S = 30 * 60


class Rhythm(msgspec.Struct, array_like=True, gc=False):
    """A burst is what arrives together. Its lateness is the age of its oldest new reading."""

    lateness_s: list[int]  # of the last few bursts
    began: int = NEVER  # by the clock, the newest burst
    last_arrival: int = NEVER
    known_before: int = NEVER  # the time of the newest reading before that burst

    def hear(self, time: int, now: int, latest: int, cadence: int) -> None:
        """Take note of a reading. `latest` is the time of the newest one before it."""
        lasted = now - self.began
        catching_up = now - self.last_arrival < _UNBROKEN_MS and now - time > PROMPT_MS
        if lasted >= (_LONGEST_BURST_MS if catching_up else max(cadence * 30_000, 45_000)):
            if time <= latest:
                return
            self.began, self.known_before = now, latest
            self.lateness_s = [*self.lateness_s[1 - _REMEMBERED :], 0]
        self.last_arrival = now
        if time > self.known_before:
            self.lateness_s[-1] = max(self.lateness_s[-1], (now - time) // 1000)

    @property
    def is_learnt(self) -> bool:
        return len(self.lateness_s) > 1

    @property
    def is_punctual(self) -> bool:
        return self.is_learnt and self.worst_ms <= PROMPT_MS

    @property
    def worst_ms(self) -> int:
        return max(self.lateness_s, default=0) * 1000

    @property
    def usual_ms(self) -> int:
        """The lateness to expect. It takes two bursts, since one may be an outage's backfill."""
        if not self.is_learnt or max(self.lateness_s[-2:]) * 1000 <= PROMPT_MS:
            return 0
        return sorted(self.lateness_s)[-2] * 1000

    @property
    def allowance_ms(self) -> int:
        """The usual lateness, with a margin for a feed whose bursts are uneven."""
        if not (usual := self.usual_ms):
            return 0
        median = sorted(self.lateness_s)[(len(self.lateness_s) - 1) // 2]
        return usual + min(usual // 1000 - median, _WIDEST_MARGIN_S) * 1000

    def brought_older_than(self, latest: int) -> bool:
        """Whether the newest burst holds more than the newest reading."""
        return self.lateness_s[-1] * 1000 > self.last_arrival - latest + _UNBROKEN_MS
