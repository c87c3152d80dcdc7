"""A history's past is compressed between batches, and that must never show."""

import random
from array import array

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.scenarios import arrivals, ms, reading
from vitalmend.models.forecast.runner import GlucoseForecaster
from vitalmend.stream.history.folding import folded, unfolded
from vitalmend.stream.subjects import SubjectSettings


@given(st.lists(st.integers(0, 2**64 - 1), min_size=1))
def test_any_points_come_back_exactly(points):
    content = array("Q", points).tobytes()
    assert unfolded(folded(content)) == content


def eventful_days(rng, days, every):
    """Each reading with the minute at which it arrives."""
    minute, level, aim = 0.0, 120.0, 120
    while minute < days * 1440:
        minute += every * rng.choices([1, 3, 9, 100], [970, 20, 8, 2])[0]
        aim = rng.choice([50, 120, 120, 300]) if rng.random() < every / 700 else aim
        level += rng.gauss(0, 4) + 0.1 * (aim - level)
        value = float(max(40, round(level)))
        yield minute, reading(minute + rng.randrange(3) / 60, value)
        if rng.random() < 0.01:
            earlier = max(minute - every * rng.randrange(1, 1200), 0)
            yield minute, reading(earlier, 45.0, corrects=rng.random() < 0.5)


@pytest.mark.parametrize(("seed", "days", "every"), [(1, 3, 5), (2, 45, 60), (3, 9, 15)])
def test_an_engine_that_folds_publishes_and_holds_the_same(new_engine, seed, days, every):
    rng, forecaster = random.Random(seed), GlucoseForecaster()
    plain, folding = new_engine(forecaster), new_engine(forecaster)
    stored, times_folded = {}, 0
    for offset, (minute, taken) in enumerate(eventful_days(rng, days, every)):
        now = ms(minute + 0.1)
        assert folding.tick(now) == plain.tick(now)
        batch = arrivals([taken], offset)
        assert folding.process(batch, now) == plain.process(batch, now)
        if rng.random() < 0.002:
            settings = SubjectSettings("p", thresholds={"hypo_l1": rng.choice([70, 80])})
            assert folding.configure("p", settings) == plain.configure("p", settings)
        stored |= folding.take_changes().get("p", {})
        held = (len(one.streams["p"]["glucose"].recent.points) for one in (folding, plain))
        times_folded += next(held) < next(held)
    assert times_folded > offset / 3
    folding.restore("p", {name: part for name, part in stored.items() if part})
    whole, expected = (one.streams["p"]["glucose"].history.points for one in (folding, plain))
    assert whole == expected
