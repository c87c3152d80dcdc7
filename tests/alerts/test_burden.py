"""The hourly burden, and the alerts on missed targets.

Most days here repeat every 24 hours, so their figures hold at whichever minute the hour strikes.
"""

from datetime import timedelta
from itertools import pairwise

import pytest

from tests.alerts.bedside import Bed


def play_days(bed, day, hours=26):
    """`day` is pairs of a value and its minutes."""
    values = [value for value, minutes in day for _ in range(minutes // bed.every)]
    assert len(values) * bed.every == 1440
    return bed.play((values * 3)[: hours * 60 // bed.every])


def missed(bed):
    return {alert.metric: alert for alert in bed.alerts("burden") if alert.end is None}


@pytest.mark.parametrize("every", [1, 5, 15])
def test_a_days_glucose_burden(every):
    day = [(100, 900), (50, 45), (60, 135), (200, 270), (300, 90)]
    burden = play_days(Bed(every=every), day).burden()
    assert (burden.coverage, burden.sufficient) == (1, True)
    expected = {
        "mean": 125.94,  # 181,350 / 1,440
        "gmi": 6.32,
        "in_range": 62.5,
        "below_70": 12.5,
        "below_54": 3.125,
        "above_180": 25,
        "above_250": 6.25,
        "gri": 3 * 3.125 + 2.4 * 9.375 + 1.6 * 6.25 + 0.8 * 18.75,
    }
    assert {name: burden.measured[name] for name in expected} == pytest.approx(expected, abs=0.01)
    assert burden.with_fills == burden.measured


def test_burden_comes_once_an_hour():
    times = [burden.time for burden in Bed().hold(110, 365).out.burden]
    assert len(times) == 6
    assert {later - earlier for earlier, later in pairwise(times)} == {timedelta(hours=1)}


def test_icu_burden_counts_minutes_that_are_no_episode():
    bed = play_days(Bed("map", 1), [(80, 600), (55, 3), (80, 600), (60, 2), (65, 235)])
    measured = bed.burden().measured
    assert (measured["minutes_below"], measured["area_below"]) == (5, 40)
    assert measured["time_weighted_below"] == pytest.approx(40 / 1440, abs=0.005)
    assert bed.kinds() == set()


def test_fills_count_with_fills_only():
    day = [(110, 600), (300, 120), (None, 60), (300, 120), (110, 540)]
    burden = play_days(Bed(), day).burden()
    assert burden.coverage == pytest.approx(23 / 24, abs=0.001)
    assert burden.measured["above_180"] == pytest.approx(100 * 4 / 23, abs=0.01)
    assert burden.with_fills["above_180"] == pytest.approx(100 * 5 / 24, abs=0.3)


def test_a_missed_target_names_its_metric_and_values():
    alerts = missed(play_days(Bed(), [(110, 600), (50, 90), (110, 750)]))
    assert {name: (a.threshold, a.severity, a.measured) for name, a in alerts.items()} == {
        "below_range": (4, "info", 6.25),
        "below_54": (1, "warning", 6.25),
    }
    assert alerts["below_54"].with_fills == 6.25


@pytest.mark.parametrize(
    ("profile", "metrics"),
    [
        ("default", {"in_range", "above_range", "above_250"}),
        ("older", {"below_range"}),
        ("pregnancy", {"in_range", "above_range"}),
    ],
)
def test_each_profile_has_its_own_targets(profile, metrics):
    day = [(110, 120), (260, 90), (110, 720), (60, 30), (200, 480)]  # 6.3, 2.1 and 33.3 percent
    assert set(missed(play_days(Bed(profile=profile), day))) == metrics


def test_no_target_is_judged_under_seventy_percent_coverage():
    bed = play_days(Bed(), [(300, 480), (None, 480), (300, 480)])
    assert (bed.burden().coverage, bed.burden().sufficient) == (0.667, False)
    assert not bed.messages("burden")


def test_a_missed_target_ends_only_once_it_is_clearly_met():
    bed = Bed()
    for low_minutes, is_open in [(60, True), (55, True), (60, True), (40, False)]:  # 4% is 57.6
        bed.hold(110, 300).hold(60, low_minutes).hold(110, 1140 - low_minutes)
        assert (bed.only("burden").end is None) == is_open
    assert bed.only("burden").end_reason == "recovered"


def test_a_missed_target_does_not_page_on_a_stale_day():
    bed = Bed().hold(300, 1440, late=600)
    assert missed(bed)
    assert not any(alert.live for alert in bed.out.alerts)


@pytest.mark.parametrize("every", [10, 30, 60])
def test_cuff_burden_counts_the_time_between_readings(every):
    burden = play_days(Bed("map_cuff", every), [(80, 600), (58, 120), (80, 720)]).burden()
    assert (burden.measured["minutes_below"], burden.measured["area_below"]) == (120, 840)
