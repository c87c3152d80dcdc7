"""A simulated ward. Nothing here is a real person's data, or a model of physiology."""

import math
import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count
from typing import Literal

from vitalmend.stream.readings import Reading
from vitalmend.stream.signals import SIGNALS

Value = float | Literal["low", "high"]
Minute = dict[str, Value]  # what a subject's devices report in one minute, by signal

GLUCOSE_HISTORY = 3 * 1440
ICU_HISTORY = 12 * 60


def _bump(minutes: float, rise: float) -> float:
    """0 at the start, 1 after `rise` minutes, then slowly back."""
    return (minutes / rise) ** 2 * math.exp(2 - 2 * minutes / rise) if minutes > 0 else 0.0


class _Link:
    """A device's connection. It fails more often at the extremes, as real ones do."""

    def __init__(self, chance: random.Random, usual_minutes: int, every_minutes: int) -> None:
        self._chance, self._usual, self._every = chance, usual_minutes, every_minutes
        self._down_for = 0

    def is_up(self, extreme: bool) -> bool:
        if self._down_for > 0:
            self._down_for -= 1
        elif self._chance.random() < (4 if extreme else 1) / self._every:
            too_long_to_fill = self._chance.random() < 0.06
            self._down_for = 80 if too_long_to_fill else self._chance.randint(5, 2 * self._usual)
        return self._down_for == 0


def _glucose(
    seed: int, usual: float, meal_rise: float, event_level: float, first_event: int, start: datetime
) -> Iterator[Minute]:
    chance = random.Random(seed)
    link = _Link(chance, usual_minutes=22, every_minutes=420)
    meals: list[tuple[int, float]] = []
    events: list[tuple[int, float]] = []
    drift = 0.0
    for minute in count(-GLUCOSE_HISTORY):
        of_day = (start.hour * 60 + start.minute + minute) % 1440
        if of_day in (400, 700, 1080):
            meals = [*meals[-2:], (minute + chance.randint(0, 70), chance.uniform(0.6, 1.3))]
        if (minute - first_event) % 660 == 0:
            events = [*events[-1:], (minute, 1.0 if minute == first_event else chance.random())]
        drift += chance.gauss(0, 0.9) - drift / 90
        level = usual + drift + meal_rise * sum(n * _bump(minute - at, 55) for at, n in meals)
        for at, depth in events:
            level += (event_level - level) * depth * _bump(minute - at, 45) ** 2
        up = _scripted(minute - first_event, 50, 70)
        if up is None:
            up = link.is_up(extreme=not 70 <= level <= 250)
        if up and (minute + seed) % 5 == 0:
            value = round(level + chance.gauss(0, 1.5))
            yield {"glucose": "low" if value < 40 else "high" if value > 400 else value}
        else:
            yield {}


def _icu(seed: int, usual_map: float, low_map: float, first_event: int) -> Iterator[Minute]:
    chance = random.Random(seed)
    line, leads = _Link(chance, 8, 200), _Link(chance, 6, 400)
    drift = 0.0
    for minute in count(-ICU_HISTORY):
        drift += chance.gauss(0, 0.6) - drift / 40
        shock = _bump((minute - first_event) % 330, 25)
        pressure = usual_map + drift + (low_map - usual_map) * shock
        values: Minute = {}
        up = _scripted(minute - first_event, 28, 38)
        if line.is_up(extreme=pressure < 65) if up is None else up:
            values["map"] = round(pressure + chance.gauss(0, 1))
        if leads.is_up(extreme=shock > 0.5):
            values["heart_rate"] = round(82 - drift + 38 * shock + chance.gauss(0, 1.5))
            values["resp_rate"] = round(15 + 6 * shock + chance.gauss(0, 1))
        yield values


def _scripted(since_event: int, down_from: int, down_to: int) -> bool | None:
    """Each subject's first live event has a dropout at its worst, so that the demo shows one."""
    return not down_from <= since_event < down_to if 0 <= since_event < 2 * down_to else None


class Ward:
    """Six people with glucose sensors and three ICU beds. `time` is the ward's own clock."""

    def __init__(self, start: datetime) -> None:
        self.time = start = start.replace(second=0, microsecond=0)
        self._on_sensors = {
            "sim-cgm-1": _glucose(1, 135, 85, 47, -35, start),
            "sim-cgm-2": _glucose(2, 165, 120, 290, -20, start),
            "sim-cgm-3": _glucose(3, 105, 45, 90, -45, start),
            "sim-cgm-4": _glucose(4, 145, 95, 58, 60, start),
            "sim-cgm-5": _glucose(5, 120, 65, 36, 170, start),
            "sim-cgm-6": _glucose(6, 98, 35, 85, 20, start),
        }
        self._in_beds = {
            "sim-icu-1": _icu(7, 78, 54, -8),
            "sim-icu-2": _icu(8, 86, 72, 45),
            "sim-icu-3": _icu(9, 74, 58, 110),
        }

    def history(self) -> list[Reading]:
        """The days before the start. Call it once, before `next_minute`."""
        readings = []
        for ago in range(GLUCOSE_HISTORY, 0, -1):
            subjects = self._on_sensors | (self._in_beds if ago <= ICU_HISTORY else {})
            readings += _readings(subjects, self.time - timedelta(minutes=ago))
        self.time -= timedelta(minutes=1)
        return readings

    def next_minute(self) -> list[Reading]:
        self.time += timedelta(minutes=1)
        return _readings(self._on_sensors | self._in_beds, self.time)

    def clock_ms(self) -> int:
        return int(self.time.timestamp() * 1000)


def _readings(subjects: dict[str, Iterator[Minute]], time: datetime) -> list[Reading]:
    return [
        Reading(subject, signal, time, value, SIGNALS[signal].unit, source="simulated")
        for subject, minutes in subjects.items()
        for signal, value in next(minutes).items()
    ]
