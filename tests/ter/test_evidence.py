"""The evidence, against cases small enough to work out on paper."""

import numpy as np
import pytest

from vitalmend.models.ter.features import GRID_SLOTS, Grids
from vitalmend.training.ter import daily_evidence, evidence
from vitalmend.training.ter.directions import burden


def day_of(levels, clock=0.0, cadence=5):
    values = daily_evidence.daily_evidence(
        np.array([levels], np.float32), np.array([clock], np.float32), np.array([cadence])
    )
    return dict(zip(daily_evidence.NAMES, values[0].tolist(), strict=True))


def history_of(days):
    """`days` are oldest first, and end at midnight."""
    levels = np.zeros((1, GRID_SLOTS), np.float32)
    levels[0, -288 * len(days) :] = np.concatenate(days)
    week = evidence.to_weeks(Grids(levels, np.array([GRID_SLOTS])), np.array([5]))
    return dict(zip(evidence.NAMES, evidence.history_evidence(week)[0].tolist(), strict=True))


def flat(level=100.0):
    return np.full(288, level)


def check(found, **expected):
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_there_are_336_targets_with_distinct_names():
    assert (len(set(daily_evidence.NAMES)), len(set(evidence.NAMES))) == (64, 336)


def test_state_of_a_day_in_three_levels():
    found = day_of(np.repeat([60, 100, 100, 200], 72))
    check(found, mean=115, sd=np.sqrt((55**2 + 2 * 15**2 + 85**2) / 4))
    check(found, p5=60, p25=90, p50=100, p75=125, p95=200)
    check(found, below_70=0.25, in_range=0.5, above_180=0.25)
    check(found, mean_00_06=60, mean_06_10=100, mean_10_18=100, mean_18_24=200)


def test_the_edges_of_the_range_are_inside_it():
    check(day_of(np.repeat([70, 180], 144)), in_range=1, low_runs=0, high_runs=0)


def test_parts_of_the_day_follow_the_clock_and_not_the_window():
    found = day_of(np.repeat([60, 100, 100, 200], 72), clock=0.75)
    check(found, mean_18_24=60, mean_00_06=100, mean_06_10=100, mean_10_18=175)


def test_a_meal_is_one_challenge():
    levels = flat()
    levels[100:113] = np.linspace(100, 160, 13)  # 60 up in an hour
    levels[112:119] = np.linspace(160, 172, 7)  # the peak, half an hour on
    levels[118:155] = np.linspace(172, 100, 37)  # down 2 a reading
    found = day_of(levels)
    check(found, challenges=1, challenge_1_rise=60, challenge_1_amplitude=72)
    check(found, challenge_1_minutes_to_peak=90, challenge_1_fall_60=24, challenge_1_fall_120=48)
    check(found, challenge_2_rise=0, challenge_2_minutes_to_peak=0, rise_30=30, fall_30=12)


def test_challenges_are_ranked_by_rise_and_capped_at_six():
    levels = flat()
    levels[20:280:36] += [40, 90, 50, 70, 31, 32, 33, 29]
    found = day_of(levels)
    check(found, challenges=6, challenge_1_rise=90, challenge_2_rise=70, challenge_3_rise=50)


def test_no_change_is_taken_across_missing_readings():
    check(day_of(np.repeat([100, 0, 170], [130, 14, 144])), challenges=0, rise_30=0, fall_30=0)


def test_runs_rebound_and_recovery():
    levels = flat()
    levels[10:14], levels[50:52], levels[74], levels[76] = 65, 50, 140, 175
    levels[200:210], levels[225] = 260, 80
    found = day_of(levels)
    check(found, low_runs=2, longest_low=20, high_runs=1, longest_high=50, minimum=50, maximum=260)
    check(found, low=6 / 288, very_low=2 / 288, very_high=10 / 288, rebound=90, recovery=180)


def test_a_long_gap_ends_a_run_and_a_slow_sensor_does_not():
    levels = flat(60)
    levels[np.arange(288) % 3 > 0] = 0
    levels[96:144] = 0
    found = day_of(levels, cadence=15)
    check(found, low_runs=2, longest_low=12 * 60, coverage=20 / 24, cadence=15, mean_10_18=60)


def test_rhythm_of_a_daily_wave():
    angle = 2 * np.pi * (np.arange(288) + 0.5) / 288
    check(day_of(120 + 30 * np.sin(angle) + 10 * np.cos(2 * angle)), sin_1=30, cos_1=0, cos_2=10)
    found = day_of(np.repeat([100, 110, 130, 130, 120, 106], 48))
    check(found, block_04=110, block_drift=6, block_step=54 / 5, block_sd=np.sqrt(800 / 6))
    check(day_of(np.tile(np.repeat([90, 110], 12), 12)), autocorrelation=-1)


def test_days_are_weighted_by_coverage():
    half = np.repeat([200, 0], 144)
    found = history_of([flat(140), half, flat(110)])
    check(found, mean=110, **{"mean.mean": 140, "mean.sd": np.sqrt((0.5 * 3600 + 900) / 2.5)})
    check(found, **{"mean.extreme": 200, "minimum.extreme": 110, "mean.trend": -30})


def test_events_pair_only_days_that_follow_each_other():
    low = np.repeat([60, 100], [72, 216])
    found = history_of([low, low, flat(), low, flat(0), flat(), low])
    facts = {name.removeprefix("low_days."): value for name, value in found.items()}
    check(facts, days=4, share=4 / 6, both=1 / 4, onset=2 / 4, offset=1 / 4, today=1)
    check(facts, burden_mean=1 / 6, burden_sd=np.sqrt(2) / 12)
    assert found["high_days.days"] == 0


def test_a_single_reading_has_finite_evidence():
    assert np.isfinite(list(history_of([np.repeat([0, 100], [287, 1])]).values())).all()


def test_the_forecasts_targets_leave_out_empty_slots():
    levels = np.array([[0, 60, 0, 100, 200, 120, 0]], np.float32)
    assert burden(levels)[0] == pytest.approx([0.25, 0.25, 2600**0.5 / 120])
