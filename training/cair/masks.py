"""Ways to hide readings. Each works day by day, and returns a flag per reading."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from vitalmend.models.cair.layout import Flags, Ints
from vitalmend.models.durations import DAY_MS, HOUR_MS, MINUTE_MS
from vitalmend.training.cair.tracks import Track

Scores = NDArray[np.float64]  # windows go to the highest first; NaN where none may be centred

WINDOW_MINUTES = (15, 30, 45, 60)
USUAL_RANGES: dict[str, tuple[float, float]] = {
    "glucose": (70, 150),
    "map": (65, 100),
    "heart_rate": (50, 100),
    "resp_rate": (12, 20),
    "spo2": (94, np.inf),
    "sbp": (90, 160),
    "dbp": (45, 80),
}
# The signal whose highest values decide where another goes missing.
DRIVERS = {
    "glucose": "heart_rate",
    "map": "heart_rate",
    "heart_rate": "spo2",
    "resp_rate": "heart_rate",
    "spo2": "heart_rate",
    "sbp": "heart_rate",
    "dbp": "heart_rate",
}
_MEAL_HOURS = ((7, 9.5), (12, 14.5), (18, 21))
_SLEEP_HOURS = ((23, 24), (0, 6))


def days_of(track: Track) -> Iterator[slice]:
    """Spans of 24 hours from the first reading, so that a short stay is one day."""
    days = (track.trace.times - track.trace.times[0]) // DAY_MS
    starts = np.flatnonzero(np.diff(days, prepend=-1)).tolist()
    return (slice(start, end) for start, end in pairwise([*starts, len(days)]))


def scattered(track: Track, shares: Sequence[float], rng: Generator) -> Flags:
    """Single readings at random. Each day hides one of `shares`."""
    hidden = np.zeros(len(track.trace.times), bool)
    for day in days_of(track):
        size = day.stop - day.start
        hidden[day.start + rng.choice(size, round(size * rng.choice(shares)), replace=False)] = True
    return hidden


def windows(
    track: Track,
    scores: Scores,
    shares: Sequence[float],
    rng: Generator,
    minutes: Sequence[int] = WINDOW_MINUTES,
) -> Flags:
    """Merging windows on each day's highest scores. Excess is given back from the day's end."""
    times = track.trace.times
    hidden = np.zeros(len(times), bool)
    for day in days_of(track):
        in_day, day_times = hidden[day], times[day]
        wanted = round(len(in_day) * rng.choice(shares))
        # Ties are broken at random, since many signals are whole numbers.
        order = np.lexsort((rng.random(len(in_day)), -scores[day]))
        centres = day_times[order[: min(wanted, np.count_nonzero(~np.isnan(scores[day])))]]
        steps = np.maximum(np.rint(rng.choice(minutes, len(centres)) / track.cadence), 1)
        opens = centres - (steps // 2 + 0.5) * track.cadence * MINUTE_MS
        closes = opens + steps * track.cadence * MINUTE_MS
        for start, end in day_times.searchsorted(np.stack([opens, closes], 1)).tolist():
            in_day[start:end] = True
            if np.count_nonzero(in_day) >= wanted:
                break
        in_day[np.flatnonzero(in_day)[wanted:]] = False
    return hidden


def blocks(track: Track, minutes: Callable[[int], Ints], every_ms: int, rng: Generator) -> Flags:
    """One gap at a random place in each span of `every_ms`. `minutes(n)` draws n lengths."""
    times, step = track.trace.times, track.cadence * MINUTE_MS
    spans = np.arange(times[0], times[-1], every_ms)
    lengths = np.maximum(np.rint(minutes(len(spans)) / track.cadence), 1) * step
    room = np.minimum(every_ms, times[-1] - spans) - lengths - 2 * step
    fits = room >= 0
    starts = times.searchsorted((spans + step + rng.random(len(spans)) * room)[fits])
    ends = times.searchsorted(times[starts] + lengths[fits] - step / 2)
    hidden = np.zeros(len(times), bool)
    for start, end, span in zip(starts, ends, spans[fits], strict=True):
        if times[start] < span + every_ms:  # else the span lies in a real gap
            hidden[start:end] = True
    return hidden


def outside_range(track: Track, low: float, high: float) -> Scores:
    values = track.trace.values.astype(np.float64)
    return np.maximum(values - high, low - values)


def driver_values(track: Track) -> Scores | None:
    """The driving signal at each reading, if the subject has it."""
    driver = track.companions.get(DRIVERS[track.signal])
    if driver is None or not len(driver.times):
        return None
    times = track.trace.times
    following = np.minimum(driver.times.searchsorted(times), len(driver.times) - 1)
    recorded = np.abs(driver.times[following] - times) <= max(track.cadence, 5) * MINUTE_MS
    return np.where(recorded, np.interp(times, driver.times, driver.values), np.nan)


def rises(track: Track) -> Scores:
    """The change over the half hour around each reading."""
    times, values, _ = track.trace
    quarter = 15 * MINUTE_MS
    later, earlier = (np.interp(times + shift, times, values) for shift in (quarter, -quarter))
    return np.asarray(later - earlier, np.float64)


def meal_hours(track: Track, rng: Generator) -> Scores:
    return _within_hours(track, _MEAL_HOURS, rng)


def sleep_hours(track: Track, rng: Generator) -> Scores:
    return _within_hours(track, _SLEEP_HOURS, rng)


def meals_rises_and_dips(track: Track, rng: Generator) -> Scores:
    """The three kinds of place, taken in turn."""
    kinds = np.stack([meal_hours(track, rng), rises(track), -rises(track)])
    scores = np.empty(kinds.shape[1])
    for day in days_of(track):
        ranks = np.argsort(np.argsort(-kinds[:, day]))
        scores[day] = -np.where(np.isnan(kinds[:, day]), np.inf, ranks).min(0)
    return scores


def _within_hours(track: Track, spans: Sequence[tuple[float, float]], rng: Generator) -> Scores:
    times, _, offsets = track.trace
    hours = (times + offsets.astype(np.int64) * MINUTE_MS) % DAY_MS / HOUR_MS
    inside = np.any([(start <= hours) & (hours < end) for start, end in spans], 0)
    return np.where(inside, rng.random(len(times)), np.nan)
