"""Learns how often a stream reports.

Cadence is a function of the readings' times alone, so the order in which they arrive cannot
change it. A steady run of intervals sets it from the run's start until the next such run.
"""

import numpy as np
from numpy.typing import NDArray

# Minutes. A stream may declare any of these; 1, 5 and 15 are also learnt.
CADENCES = (1, 2, 3, 5, 10, 15, 30, 60)

# The intervals that look like each learnt cadence, in ms: from the first, up to the second.
STEADY = {1: (0, 90_000), 5: (240_000, 360_001), 15: (780_000, 1_020_001)}
# The intervals in a run. Fast runs are longer, since people scan a sensor many times in a row.
_RUNS = {1: 20, 5: 6, 15: 4}
# With no run among a stream's first intervals, those intervals vote.
OPENING = 24

_EDGES = np.array([edge for bounds in STEADY.values() for edge in bounds])
_LOOKS_LIKE = np.array([0, 1, 0, 5, 0, 15, 0], np.uint8)
_RUN_OF = np.array([_RUNS.get(minutes, 1) for minutes in range(max(_RUNS) + 1)])


def declared_cadence(seconds: float | None) -> int:
    """The nearest cadence to a reading's `cadence_s`, or 0 where it has none."""
    if seconds is None:
        return 0
    return min(CADENCES, key=lambda minutes: abs(minutes * 60 - seconds))


def learn_cadences(
    times: NDArray[np.int64], declared: NDArray[np.uint8], usual: int, earlier: int = 0
) -> NDArray[np.uint8]:
    """The cadence of the interval that ends at each reading.

    `earlier` is the cadence at the first reading, where that is not the stream's first.
    """
    intervals = np.diff(times)
    looks = _LOOKS_LIKE[np.searchsorted(_EDGES, intervals, side="right")]
    run = np.cumsum(np.diff(looks, prepend=looks[:1]) != 0)
    steady = np.bincount(run)[run] >= _RUN_OF[looks]

    known = declared.copy()
    known[1:] = np.where(declared[1:], declared[1:], looks * steady)
    if not known[0]:
        opening = known[: OPENING + 1]
        first_known = opening[opening > 0][:1]
        known[0] = earlier or first_known.sum() or _vote(intervals[:OPENING], looks, usual)
    return known[np.maximum.accumulate(np.where(known, np.arange(len(known)), 0))]


def _vote(intervals: NDArray[np.int64], looks: NDArray[np.uint8], usual: int) -> int:
    # A lone short interval is a scan or a second uploader, and says nothing of the cadence.
    looks = looks[: len(intervals)]
    short = np.r_[False, looks == 1, False]
    telling = ~short[1:-1] | short[:-2] | short[2:]
    if not telling.any():
        return usual
    votes = np.bincount(looks[telling], minlength=2)[1:]
    if votes.any():
        return int(votes.argmax()) + 1
    return 5 if np.median(intervals[telling]) < STEADY[15][0] else 15
