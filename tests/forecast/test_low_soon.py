"""The decisions that rest on a forecast."""

import numpy as np
import pytest

from benchmarks.low_soon_rates import replayed_warnings
from tests.forecast.recordings import FALL, at_the_end, series_of, trace_of, wandering
from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.clinical import low_soon
from vitalmend.stream.clinical.low_soon import DEFAULT_CHANCE
from vitalmend.training.forecast.held_out import HeldOut

SWINGING = [*wandering(0).values, 80]
STEADY = [95, 105] * 288 + [80]


@pytest.mark.parametrize(
    ("levels", "chance", "setting", "starts"),
    [
        (SWINGING, 0.35, 0.3, True),
        (SWINGING, 0.25, 0.3, False),
        (SWINGING, 1.0, 1.0, False),
        ([*SWINGING, 69], 0.9, 0.3, False),  # `hypo_l1` speaks from here
        (STEADY, 0.6, 0.3, False),
        (STEADY, 0.9, 0.3, True),
        (STEADY, 0.6, 0.1, True),
        (STEADY[-100:], 0.35, 0.3, True),  # too short to tell
        (SWINGING + [100] * 7 * 288 + [80], 0.6, 0.3, False),  # only the last week counts
    ],
)
def test_when_a_warning_starts(levels, chance, setting, starts):
    assert low_soon.starts(chance, setting, 70, trace_of(levels)) == starts


def test_a_warning_outlasts_half_an_hour_of_calm():
    assert not low_soon.has_passed(0, 30 * MINUTE_MS + 2000)
    assert low_soon.has_passed(0, 35 * MINUTE_MS)


def test_a_nearer_low_is_expected_sooner(forecaster):
    far, near = (at_the_end(forecaster, trace_of(FALL[:count])) for count in (4, 6))
    assert low_soon.warning_chances(near)[0] > DEFAULT_CHANCE
    minutes = [low_soon.expected_minutes(answer.p_onset[0]) for answer in (near, far)]
    assert 1 <= minutes[0] <= 10 < minutes[1] <= 45


@pytest.mark.parametrize(
    ("levels", "cadence", "minutes"),
    [(FALL, 5, 10), ([150] * 6, 5, 0), ([60, 66, 75, 88, 100], 5, 0), ([90, 70, 58, 52], 15, 30)],
)
def test_silence_is_urgent_only_where_a_low_is_likely(forecaster, levels, cadence, minutes):
    p_below = at_the_end(forecaster, trace_of(levels, cadence)).p_below
    assert low_soon.urgent_gap_minutes(p_below, np.array([cadence])).tolist() == [minutes]


def test_a_gap_may_become_urgent_later():
    p_below = np.array([[0, 0.1, 0.2, 0.3, 0.55, 0.6, 0.5, 0.3, 0.2]], np.float32)
    (minutes,) = low_soon.urgent_gap_minutes(p_below, np.array([5]))
    assert low_soon.chance_low_now(p_below[0], minutes) >= low_soon.URGENT_GAP_CHANCE
    assert low_soon.chance_low_now(p_below[0], minutes - 1) < low_soon.URGENT_GAP_CHANCE
    assert low_soon.chance_low_now(p_below[0], 121) is None


def test_the_engine_warns_when_the_evaluation_says_that_it_would(forecaster):
    people = HeldOut([series_of(wandering(person, days=3)) for person in range(4)], forecaster, 5)
    expected = people.warnings(DEFAULT_CHANCE)
    assert len(expected) > 3
    np.testing.assert_array_equal(replayed_warnings(people.trace, [3 * 288] * 4), expected)
