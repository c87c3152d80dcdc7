"""The burden intervals, through the shipped model of missing time."""

import numpy as np
import pytest

from tests.forecast.recordings import MIDNIGHT, kept, series_of, trace_of, wandering
from vitalmend.models.cair.runner import CairFiller
from vitalmend.models.durations import DAY_MS, HOUR_MS
from vitalmend.stream.clinical.burden import summarise
from vitalmend.stream.clinical.intervals import METRICS, intervals, period_interval
from vitalmend.stream.clinical.rules import rules_for
from vitalmend.stream.history.points import Columns
from vitalmend.stream.offline.filling import fill_series
from vitalmend.stream.signals import MISSING
from vitalmend.training.intervals.stretches import as_points

RULES = rules_for("glucose")
FIRST = np.zeros(1, np.intp)
DAY = wandering(0, days=1)


def points_of(trace, cadence=5):
    return as_points(series_of(trace, cadence))


def of_day(trace, rules=RULES, cadence=5):
    return period_interval(points_of(trace, cadence), MIDNIGHT, MIDNIGHT + DAY_MS, rules)


def without(trace, first, last):
    return kept(trace, np.r_[:first, last : len(trace.times)])


def width(interval, metric="in_range"):
    return interval[metric][1] - interval[metric][0]


@pytest.mark.parametrize("cadence", [1, 5, 15])
@pytest.mark.parametrize("late_ms", [0, 2000, 40_000])
def test_a_whole_day_leaves_no_doubt(cadence, late_ms):
    trace = wandering(0, 1, cadence)
    trace = trace._replace(times=trace.times + late_ms)
    figures = summarise(points_of(trace, cadence), FIRST, RULES)[0].measured
    assert of_day(trace, cadence=cadence) == {name: (figures[name],) * 2 for name in METRICS}


@pytest.mark.parametrize("first", [0, 100, 216])
def test_missing_time_counts_wherever_it_lies(first):
    interval = of_day(without(DAY, first, first + 72))
    assert 3 < width(interval) < 25
    assert 3 < width(interval, "mean") < 40


def test_one_long_gap_hides_more_than_many_short_ones():
    scattered = kept(DAY, np.arange(288) % 4 != 1)
    assert width(of_day(without(DAY, 100, 172))) > 3 * width(of_day(scattered))


def test_the_same_hours_lost_each_day_hide_more_than_different_ones():
    week, places = wandering(0, days=8), np.arange(8 * 288)

    def losing_six_hours(later_each_day):
        trace = kept(week, (places - 36 - places // 288 * later_each_day) % 288 >= 72)
        return period_interval(points_of(trace), MIDNIGHT, MIDNIGHT + 8 * DAY_MS, RULES)

    assert width(losing_six_hours(0), "mean") > 1.1 * width(losing_six_hours(36), "mean")


def test_a_gap_between_two_lows_was_probably_low():
    trace = without(trace_of([130] * 140 + [50] * 8 + [130] * 140), 142, 146)
    (points,) = fill_series([series_of(trace)], CairFiller(), 60)
    interval = period_interval(points, MIDNIGHT, MIDNIGHT + DAY_MS, RULES)
    assert interval["below_70"] == pytest.approx((100 * 8 / 288,) * 2, abs=0.15)


def test_a_subjects_own_range_is_used():
    trace = without(trace_of([150, 152] * 144), 100, 106)
    interval = of_day(trace, rules_for("glucose", "pregnancy"))
    assert interval["in_range"][1] < 3
    assert interval["above_180"][1] < 1
    assert of_day(trace)["in_range"][0] > 99


def test_the_figure_with_fills_lies_inside():
    series = series_of(kept(DAY, np.arange(288) % 40 < 37))
    (points,) = fill_series([series], CairFiller(), 60)
    figures = summarise(points, FIRST, RULES)[0].with_fills
    interval = period_interval(points, MIDNIGHT, MIDNIGHT + DAY_MS, RULES)
    assert all(lower <= figures[name] <= upper for name, (lower, upper) in interval.items())


def test_one_reading_says_little_of_a_year():
    interval = period_interval(points_of(trace_of([120])), MIDNIGHT, MIDNIGHT + 365 * DAY_MS, RULES)
    assert width(interval) > 25
    assert all(0 <= lower <= upper <= 400 for lower, upper in interval.values())


def test_each_stretch_of_a_batch_is_as_it_is_alone():
    days = [without(wandering(n, 1), 30 * n, 37 * n) for n in range(6)]
    parts = [points_of(day) for day in days]
    unread = points_of(trace_of([0]))._replace(kinds=np.array([MISSING], np.uint8))
    parts.insert(2, unread)
    points = Columns(*map(np.concatenate, zip(*parts, strict=True)))
    starts = np.cumsum([0, *(len(part.times) for part in parts[:-1])])
    periods = np.tile([MIDNIGHT, MIDNIGHT + DAY_MS], (len(parts), 1))
    answers = intervals(points, starts, periods, summarise(points, starts, RULES), RULES)
    assert answers.pop(2) is None
    assert answers == [of_day(day) for day in days]


def test_other_signals_have_none():
    assert period_interval(points_of(DAY), 0, HOUR_MS, rules_for("map")) is None


def test_they_mostly_hold_the_true_figure():
    random, held = np.random.default_rng(0), []
    for person in range(100):
        whole = wandering(person, days=1)
        truth = summarise(points_of(whole), FIRST, RULES)[0].measured
        first = random.integers(240)
        interval = of_day(without(whole, first, first + random.integers(12, 48)))
        held.append([lower <= truth[name] <= upper for name, (lower, upper) in interval.items()])
    assert (np.mean(held, axis=0) > 0.7).all()
