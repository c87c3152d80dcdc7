"""A person's habits: what the six whole days before a day say about it.

Days are those of UTC, so a stream's habits are worked out once a day and serve all its forecasts.
"""

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.queries import HABIT_DAYS, ForecastQueries

TYPICAL_LEVEL = 130.0

_SLOT_MS = 15 * MINUTE_MS
_SLOTS = DAY_MS // _SLOT_MS
_TRAITS = 9
_LOW_LEVELS = (70, 90)
_LARGEST_STEP = 0.15  # of the log level: one jump must not make a habit
_AROUND = np.arange(-4, 9)  # slots: the last hour and the next two
_STEPS_A_UNIT = 24  # each habit is scaled to lie near one, and kept in a byte

# A day's habits are its traits, then the usual step into each slot, then each slot's usual level.
HABITS = _TRAITS + 2 * _SLOTS
# By slot, the ones that a forecast reads.
_READ = np.array(
    [
        [*range(_TRAITS), *(_TRAITS + (slot + _AROUND) % _SLOTS), _TRAITS + _SLOTS + slot]
        for slot in range(_SLOTS)
    ]
)
HABITS_READ = _READ.shape[1]
DAYS_AT_ONCE = 16  # more would only push the arrays out of the CPU's cache

Habits = NDArray[np.int8]  # [day, habit]; all 0 where the days before have no reading
Floats = NDArray[np.float32]


def habits_before(
    days: NDArray[np.int64],
    counts: NDArray[np.intp],
    times: NDArray[np.int64],
    values: NDArray[np.floating],
) -> Habits:
    """`days` count from 1970. Each in turn has `counts` readings, of the `HABIT_DAYS` before it."""
    span = HABIT_DAYS * _SLOTS
    firsts = span * np.arange(len(days)) - (days - HABIT_DAYS) * _SLOTS
    slots = times // _SLOT_MS + firsts.repeat(counts)
    readings, sums = (
        np.bincount(slots, each, len(days) * span).astype(np.float32).reshape(-1, span)
        for each in (None, values)
    )
    measured = np.minimum(readings, 1)
    levels = (sums + TYPICAL_LEVEL * (1 - measured)) / np.maximum(readings, 1)
    return (_STEPS_A_UNIT * _habits(levels, measured)).round().clip(-127, 127).astype(np.int8)


def habits_of(queries: ForecastQueries) -> tuple[Habits, NDArray[np.intp]]:
    """The habits that the queries bring or that their readings show, and each query's row."""
    if queries.habits is not None:
        return queries.habits, np.arange(len(queries.habits))
    times, starts, ends = queries.times, queries.starts, queries.ends
    days = times[ends - 1] // DAY_MS
    differs = (np.diff(days, prepend=-1) != 0) | (np.diff(starts, prepend=-1) != 0)
    firsts = differs.nonzero()[0]
    habits = np.zeros((len(firsts), HABITS), np.int8)
    with_past = (times[starts[firsts]] < days[firsts] * DAY_MS).nonzero()[0]
    for done in range(0, len(with_past), DAYS_AT_ONCE):
        rows = with_past[done : done + DAYS_AT_ONCE]
        some = firsts[rows]
        spans = (days[some, None] - [HABIT_DAYS, 0]) * DAY_MS
        parts = [
            slice(*start + times[start:end].searchsorted(span))
            for start, end, span in zip(starts[some], ends[some], spans, strict=True)
        ]
        habits[rows] = habits_before(
            days[some],
            np.array([part.stop - part.start for part in parts]),
            np.concatenate([times[part] for part in parts]),
            np.concatenate([queries.values[part] for part in parts], dtype=np.float32),
        )
    return habits, differs.cumsum() - 1


def habits_at(habits: Habits, rows: NDArray[np.intp], times: NDArray[np.int64]) -> Floats:
    """What a forecast reads at each time, from that row of `habits`."""
    places = _READ.take(times // _SLOT_MS % _SLOTS, axis=0)
    places += HABITS * rows[:, None]
    return habits.take(places) * np.float32(1 / _STEPS_A_UNIT)


def _habits(levels: Floats, measured: Floats) -> Floats:
    """From [day, slot of the days before it]. A slot with no reading is at the typical level."""
    logs = np.log(levels / TYPICAL_LEVEL)
    count = measured.sum(axis=1)
    divisor = np.maximum(count, 1)
    mean = logs.sum(axis=1) / divisor
    away = logs - mean[:, None] * measured
    stepped, steps = np.zeros((2, *logs.shape), np.float32)
    stepped[:, 1:] = measured[:, 1:] * measured[:, :-1]
    steps[:, 1:] = _LARGEST_STEP * np.tanh(np.diff(logs) / _LARGEST_STEP) * stepped[:, 1:]
    # How far a step goes on, from one to four slots later.
    momentum = np.array([np.vecdot(steps[:, n:], steps[:, :-n]) for n in range(1, 5)])
    momentum /= np.vecdot(steps, steps) + 0.02
    traits = [
        2 * np.sqrt(count / logs.shape[1]),
        3 * mean,
        6 * np.sqrt(np.vecdot(away, away) / divisor),
        *(4 * np.sqrt(np.count_nonzero(levels < low, axis=1) / divisor) for low in _LOW_LEVELS),
        20 * abs(steps).sum(axis=1) / np.maximum(stepped.sum(axis=1), 1),
        3 * momentum[0],
        4 * momentum[1],
        2 * (momentum[2] + momentum[3]),
    ]
    usual = [20 * _by_slot(steps, stepped), 4 * _by_slot(away, measured)]
    return np.concatenate([np.transpose(traits), *usual], axis=1, dtype=np.float32)


def _by_slot(figures: Floats, known: Floats) -> Floats:
    """The mean over the days and one more of zeros, so that a few days count for less."""
    total, days = (each.reshape(-1, HABIT_DAYS, _SLOTS).sum(axis=1) for each in (figures, known))
    return np.asarray(total / (days + 1))
