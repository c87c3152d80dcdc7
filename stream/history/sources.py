"""Several sensors on one person: which one leads the trace, and whether they disagree."""

import zlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from operator import itemgetter

import msgspec

from vitalmend.models.durations import HOUR_MS, MINUTE_MS
from vitalmend.stream.history.cadence import declared_cadence
from vitalmend.stream.history.samples import NO_SOURCE, ON_TRACE, STANDBY, Sample

# A reading can change who leads this far before it, and no further.
LEAD_REACH_MS = 40 * MINUTE_MS

_SLOWEST_PACE_MS = 15 * MINUTE_MS
_RECENT_MS = 2 * _SLOWEST_PACE_MS + 2 * MINUTE_MS
_SILENT_AFTER = 2.5  # paces: two readings are absent
_BORROWED_WITHIN = 0.08
_MOST_SOURCES = 8
_LONGEST_NAME = 100

_DISAGREEMENT = 0.2
_NEAREST_UNNAMED_MS = 150_000  # further apart, one sensor's own change could look like a second


@lru_cache(maxsize=4096)
def source_number(name: str | None) -> int:
    return (zlib.crc32(name.encode(errors="replace")) or 1) if name else NO_SOURCE


class Source(msgspec.Struct, array_like=True, gc=False):
    name: str | None
    seen: int  # the time of a recent reading, to within an hour
    lag_ms: int = 0  # how far its newest reading runs behind the other sources'


class Sources:
    """The sources of one stream, by number, and since when each has led."""

    __slots__ = ("changed", "known", "leaders")

    def __init__(self) -> None:
        self.known: dict[int, Source] = {}
        self.leaders: list[tuple[int, int]] = []
        self.changed = False  # since it was stored

    def register(self, name: str | None, time: int) -> int:
        """The source's number. Past the limit, a source counts as having no name."""
        number = source_number(name)
        if (source := self.known.get(number)) is not None:
            if time > source.seen + HOUR_MS:
                source.seen, self.changed = time, True
            return number
        if name and len(self.known) >= _MOST_SOURCES:
            stalest = min(self.known, key=lambda other: self.known[other].seen)
            if self.known[stalest].seen > time - 2 * HOUR_MS:
                return self.register(None, time)
            del self.known[stalest]
        self.known[number], self.changed = Source(name and name[:_LONGEST_NAME], time), True
        return number

    def name(self, number: int) -> str | None:
        return source.name if (source := self.known.get(number)) else None

    def lag_ms(self, number: int) -> int:
        return source.lag_ms if (source := self.known.get(number)) else 0

    def set_lag(self, number: int, lag_ms: int) -> None:
        if (source := self.known.get(number)) and source.lag_ms != lag_ms:
            source.lag_ms, self.changed = lag_ms, True

    def leader_at(self, time: int) -> int:
        place = bisect_right(self.leaders, time, key=itemgetter(0))
        return self.leaders[place - 1][1] if place else NO_SOURCE

    def lead(self, start: int, trace: Sequence[Sample]) -> None:
        """Record who leads from time `start` on, where `trace` runs to the newest reading."""
        leaders = [change for change in self.leaders if change[0] < start]
        for one in trace:
            if one.source != (leaders[-1][1] if leaders else NO_SOURCE):
                leaders.append((one.time, one.source))
        if leaders != self.leaders:
            self.leaders, self.changed = leaders, True

    def forget_before(self, time: int) -> None:
        leaders = self.leaders[max(bisect_right(self.leaders, time, key=itemgetter(0)) - 1, 0) :]
        leading = {self.leader_at(time), *(number for _, number in leaders)}
        known = {
            n: one for n, one in self.known.items() if n in leading or one.seen + HOUR_MS >= time
        }
        if leaders != self.leaders or known != self.known:
            self.leaders, self.known, self.changed = leaders, known, True


def choose_leaders(
    readings: list[Sample], earlier: Sequence[Sample], usual_cadence: int, changed_from: int
) -> None:
    """Put the leading source's readings on the trace, and the others on standby.

    A source leads until it falls silent. The next to report then takes over, from the silence's
    start, and keeps the lead when the first comes back.
    """
    _find_cadences(readings, usual_cadence, changed_from)
    for one in readings:
        one.role = STANDBY
    trace, at = list(earlier), 0
    while at < len(readings):
        chosen = _successor(trace, readings, at, usual_cadence) if trace else at
        if chosen is None:
            return
        borrowed = _borrowed(trace, readings[at:chosen], readings[chosen])
        for one in (*borrowed, readings[chosen]):
            one.role, trace = ON_TRACE, [*trace[-1:], one]
        at = chosen + 1


def _pace(trace: list[Sample]) -> int:
    if len(trace) < 2:
        return _SLOWEST_PACE_MS
    return min(max(trace[-1].time - trace[-2].time, MINUTE_MS), _SLOWEST_PACE_MS)


def _borrowed(trace: list[Sample], between: list[Sample], following: Sample) -> list[Sample]:
    """Where the leader misses one reading, another source's takes its place if the two agree."""
    if not between or not trace or following.source != trace[-1].source:
        return []
    pace, level = _pace(trace), (trace[-1].level + following.level) / 2
    return [
        one
        for one in between
        if trace[-1].time + pace * 3 // 4 < one.time < following.time - pace * 3 // 4
        and abs(one.level - level) <= _BORROWED_WITHIN * level
    ][:1]


def _successor(trace: list[Sample], readings: list[Sample], at: int, usual: int) -> int | None:
    leader, pace = trace[-1], _pace(trace)
    silent_from = leader.time + pace * _SILENT_AFTER
    too_near = leader.time + (pace if len(trace) > 1 else usual * MINUTE_MS) // 2
    stand_in = None
    for place in range(at, len(readings)):
        one = readings[place]
        if one.source == leader.source and (one.time <= silent_from or stand_in is None):
            return place
        if stand_in is None and one.time > too_near:
            stand_in = place
        if one.time > silent_from and stand_in is not None:
            return stand_in
    # The leader may yet report. But a new sensor that comes on its beat has likely replaced it.
    if stand_in is None or readings[stand_in].time - leader.time < pace * 4 // 5:
        return None
    newcomer = readings[stand_in]
    for place in range(stand_in - 1, -1, -1):
        if readings[place].time < newcomer.time - _RECENT_MS:
            break
        if readings[place].source == newcomer.source:
            return None
    return stand_in


def _find_cadences(readings: list[Sample], usual: int, changed_from: int) -> None:
    """From the shorter of a source's last two intervals, since one of them may be a gap."""
    times: dict[int, list[int]] = defaultdict(list)
    for one in readings:
        recent = [time for time in times[one.source][-2:] if one.time - time <= _RECENT_MS]
        own = times[one.source] = [*recent, one.time]
        if one.time >= changed_from or not one.cadence:
            shortest = min((b - a for a, b in pairwise(own)), default=usual * MINUTE_MS)
            seconds = min(shortest, _SLOWEST_PACE_MS) // 1000
            one.cadence = one.declared_cadence or declared_cadence(seconds)


def comparisons(readings: Sequence[Sample], cadence: int, least: float) -> list[tuple[int, bool]]:
    """For each pair of neighbours from two sensors, the later time and whether they disagree.

    They disagree when over 20% and over `least` apart. Two readings of one source are taken for
    two sensors' if they are too near each other for its cadence.
    """
    found = []
    for one, later in pairwise(readings):
        apart = later.time - one.time
        if one.source == later.source:
            nearest = min(cadence * MINUTE_MS // 2, _NEAREST_UNNAMED_MS)
        else:
            nearest = _SLOWEST_PACE_MS // 2 + MINUTE_MS
        if apart <= nearest:
            low, high = sorted((one.level, later.level))
            found.append((later.time, high - low > max(least, _DISAGREEMENT * low)))
    return found
