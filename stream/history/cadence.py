"""Learns how often a stream reports.

Cadence is a function of the readings' times alone, so the order in which they arrive cannot
change it. Enough intervals of another length change it, from the first of them.
"""

from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import HOUR_MS, MINUTE_MS

# For each cadence in minutes, the intervals that look like it in ms: from the first, up to the
# second. Half of five minutes and half of 15 look like none, since they are two sensors in turn.
STEADY = {
    1: (0, 90_000),
    2: (105_000, 135_001),
    3: (162_000, 198_001),
    5: (240_000, 360_001),
    10: (540_000, 660_001),
    15: (780_000, 1_020_001),
    30: (1_560_000, 2_040_001),
    60: (2_880_000, 4_320_001),
}
CADENCES = tuple(STEADY)

OPENING = 24  # a stream's first intervals vote on its first cadence
EVIDENCE_MS = 12 * HOUR_MS  # no reading changes the cadence of one this long before it

# Where fast readings have come in a spell this short, as while a phone's app is open, the next
# spell does not change the cadence until it has lasted longer.
_SPELL_MS = 3 * HOUR_MS
_COMMON = (1, 5, 15)

_EDGES = [edge for bounds in STEADY.values() for edge in bounds]
_LOOKS = [0, *(look for minutes in STEADY for look in (minutes, 0))]
_EDGE_ARRAY, _LOOK_ARRAY = np.array(_EDGES), np.array(_LOOKS, np.uint8)


@lru_cache(maxsize=1024)
def declared_cadence(seconds: float | None) -> int:
    """The nearest cadence to a reading's `cadence_s`, or 0 where it has none."""
    if seconds is None:
        return 0
    return min(CADENCES, key=lambda minutes: abs(minutes * 60 - seconds))


def looks_like(interval_ms: int) -> int:
    """The cadence that an interval looks like, or 0."""
    return _LOOKS[bisect_right(_EDGES, interval_ms)]


def evidence_for(cadence: int, current: int) -> tuple[int, int]:
    """How many intervals, among how many in a row, change the cadence from `current`."""
    if cadence < current:  # people scan a sensor many times in a row
        return (20, 24) if cadence < 5 else (6, 8)
    # Losing every other reading, or two in three, looks like a slower sensor for a while.
    count = max(6, 90 // cadence) if cadence <= 3 * current else max(4, 30 // cadence)
    return count, count


def may_change(newest_intervals: Iterator[int], current: int) -> bool:
    """Whether the newest interval, which comes first, completes the evidence for a change."""
    look = looks_like(next(newest_intervals, -1))
    if look in (0, current):
        return False
    count, among = evidence_for(look, current)
    return 1 + sum(looks_like(one) == look for one in islice(newest_intervals, among - 1)) >= count


def learn_cadences(
    times: NDArray[np.int64], declared: NDArray[np.uint8], usual: int, earlier: int = 0
) -> NDArray[np.uint8]:
    """The cadence of the interval that ends at each reading.

    `earlier` is the cadence at the first reading, where that is not the stream's first.
    """
    intervals = np.diff(times)
    looks = np.where(declared[1:], declared[1:], _looks_of(intervals))
    current = earlier or int(declared[0]) or _vote(intervals[:OPENING], looks[:OPENING], usual)
    present = np.bincount(looks, minlength=1).nonzero()[0].tolist()
    places = {look: np.flatnonzero(looks == look) for look in present if look}

    cadences = np.empty(len(times), np.uint8)
    since, searched, has_spells = 0, 0, False
    while change := _next_change(times, places, current, searched, has_spells):
        searched, first, cadence = change
        if first > since and current * 1.5 <= intervals[first - 1] / MINUTE_MS < cadence:
            first -= 1  # the slower readings began on a beat of their own
        is_spell = first > since and times[first] - times[since] < _SPELL_MS
        has_spells = is_spell and cadence > 3 * current
        cadences[since : first + bool(first)] = current
        since, current = first + bool(first), cadence
    cadences[since:] = current
    return np.where(declared, declared, cadences)


def _looks_of(intervals: NDArray[np.int64]) -> NDArray[np.uint8]:
    return _LOOK_ARRAY[_EDGE_ARRAY.searchsorted(intervals, side="right")]


def _next_change(
    times: NDArray[np.int64],
    places: dict[int, NDArray[np.intp]],
    current: int,
    start: int,
    has_spells: bool,
) -> tuple[int, int, int] | None:
    """The first change whose evidence is complete: where that ends and starts, and the cadence."""
    changes = []
    for cadence, own in places.items():
        count, among = evidence_for(cadence, current)
        own = own[own.searchsorted(start) :]
        if cadence == current or len(own) < count:
            continue
        firsts, lasts = own[: len(own) - count + 1], own[count - 1 :]
        complete = lasts - firsts < among
        if has_spells and 3 * cadence < current:
            slow = places[current]
            last_slow = slow[np.maximum(slow.searchsorted(lasts) - 1, 0)]
            complete &= times[lasts] - times[last_slow] > _SPELL_MS
        if complete[found := complete.argmax()]:
            changes.append((int(lasts[found]) + 1, int(firsts[found]), cadence))
    return min(changes, default=None)


def _vote(intervals: NDArray[np.int64], looks: NDArray[np.uint8], usual: int) -> int:
    # A lone short interval is a scan or a second uploader, and says nothing of the cadence.
    short = np.concatenate([[False], looks == 1, [False]])
    telling = ~short[1:-1] | short[:-2] | short[2:]
    if not telling.any():
        return usual
    votes = np.bincount(looks[telling], minlength=max(CADENCES) + 1)
    votes[0] = 0
    for minutes in CADENCES:  # one odd interval is more likely a gap
        votes[minutes] *= minutes in _COMMON or minutes == usual or votes[minutes] > 1
    best = int(votes.argmax())
    if votes[best] < 0.75 * telling.sum() and (best != usual or len(intervals) >= 6):
        pairs = _looks_of(intervals[1:] + intervals[:-1])  # of two sensors in turn
        for minutes in (5, 15):
            if len(pairs) and (pairs == minutes).mean() >= 0.8:
                return minutes
    if best:
        return best
    median = float(np.median(intervals[telling]))
    if telling.sum() >= 3 and median > STEADY[15][1]:
        return 30 if median < 45 * MINUTE_MS else 60
    return 5 if median < STEADY[15][0] else 15
