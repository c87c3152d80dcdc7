"""Public recordings through any mix of delay, bursts, order, copies, sensors and cadences."""

import random
from datetime import timedelta
from functools import cache

import pytest
from msgspec.structs import replace

from benchmarks.real_feeds import URGENT, play, recordings
from tests.alerts.worker import Worker
from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.time import milliseconds


@cache
def stretches_with_lows(data):
    found = []
    for name in ("azt1d", "t1d_uom", "dutch_adolescents", "cgmacros_libre"):
        for readings in recordings(data / "cgm" / f"{name}.parquet", days=8).values():
            lows = [n for n, one in enumerate(readings) if one.value < URGENT]
            found += [readings[max(n - 70, 0) : n + 70] for n in lows[:: len(lows) // 3 + 1]]
    return found


def with_cadence_changes(rng, readings):
    """Stretches of it come a third as often, or by the minute."""
    changed = []
    for first in range(0, len(readings), 30):
        stretch, change = readings[first : first + 30], rng.choice(["slow", "fast", None])
        for one in stretch[::3] if change == "slow" else stretch:
            minutes = range(4 if change == "fast" else 1)
            changed += [replace(one, time=one.time + timedelta(minutes=n)) for n in minutes]
    return changed


def second_sensor(rng, readings):
    apart, bias = timedelta(seconds=rng.choice([0, 12, 100, 420])), rng.choice([-25, -8, 15])
    source = readings[0].source and "B"
    return [
        replace(one, time=one.time + apart, value=max(one.value + bias, 40.0), source=source)
        for one in readings[:: rng.choice([1, 3])]
    ]


def delivered(rng, readings):
    late = rng.choice([0, 0, 3, 12, 21, 60, 180, 280]) * MINUTE_MS
    every = rng.choice([1, 1, 10 * MINUTE_MS, 60 * MINUTE_MS])
    spread = rng.choice([1, 1, 20_000])
    order = rng.choice([readings, readings[::-1], rng.sample(readings, len(readings))])
    return [
        (-(-milliseconds(one.time) // every) * every + late + rng.randrange(spread), one)
        for one in order
    ]


@pytest.mark.parametrize("seed", range(60))
def test_every_open_urgent_low_pages_and_none_that_is_over(shared, seed):
    rng = random.Random(seed)
    source = rng.choice(["A", None])
    readings = [replace(r, source=source) for r in rng.choice(stretches_with_lows(shared / "data"))]
    if rng.random() < 0.4:
        readings = with_cadence_changes(rng, readings)
    if rng.random() < 0.4:
        later = [timedelta(seconds=rng.choice([0, 3, 10])) for _ in readings]
        readings += [replace(r, time=r.time + by) for r, by in zip(readings, later, strict=True)][
            ::3
        ]
    other = second_sensor(rng, readings) if rng.random() < 0.5 else []
    if source and rng.random() < 0.4:
        feed = delivered(rng, readings) + delivered(rng, other)
    else:
        feed = delivered(rng, readings + other)

    outcome = play(Worker().engine, feed, rng.choice([None, 1, 5]))
    assert (outcome.missed, outcome.paged_when_over) == (0, 0)


def test_the_judge_notices_an_engine_that_misses_lows(shared):
    readings = stretches_with_lows(shared / "data")[0]
    feed = [(milliseconds(one.time), one) for one in readings]
    outcome = play(Worker(thresholds="urgent_low=34").engine, feed)
    assert outcome.missed == outcome.open_lows > 0
