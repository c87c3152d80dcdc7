"""Keeps each glucose stream's habits, which its forecasts read, up to date."""

from typing import NamedTuple

import numpy as np

from vitalmend.models.durations import DAY_MS
from vitalmend.models.forecast.habits import DAYS_AT_ONCE, HABITS, habits_before
from vitalmend.models.queries import HABIT_DAYS
from vitalmend.stream.history.log import History
from vitalmend.stream.history.points import readings_in_each
from vitalmend.stream.signals import GLUCOSE


class _Renewal(NamedTuple):
    habits: bytearray
    day: int
    points: bytes
    base: int


class HabitRenewals:
    """Every stream needs new habits at midnight, UTC, so they are worked out many at a time."""

    def __init__(self) -> None:
        self._waiting: list[_Renewal] = []

    def renew(self, history: History, day: int) -> None:
        """Give `history` habits for that day. They hold their figures once `finish` has run."""
        history.habits, history.habits_day = bytearray(HABITS), day
        if points := history.stretch((day - HABIT_DAYS) * DAY_MS, day * DAY_MS)[0]:
            self._waiting.append(_Renewal(history.habits, day, points, history.base))
            if len(self._waiting) >= DAYS_AT_ONCE:
                self.finish()

    def finish(self) -> None:
        if not self._waiting:
            return
        targets, days, points, bases = zip(*self._waiting, strict=True)
        self._waiting = []
        counts, trace = readings_in_each(points, GLUCOSE.steps_per_unit, bases)
        rows = habits_before(np.array(days), counts, trace.times, trace.values)
        for target, row in zip(targets, rows, strict=True):
            target[:] = row.tobytes()
