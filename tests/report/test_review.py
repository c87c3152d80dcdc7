"""The weekly review's rules, on plain figures."""

import pytest

from vitalmend.stream.clinical.review import Week, review, sentence, urgency
from vitalmend.stream.clinical.rules import rules_for
from vitalmend.stream.text import natural_order

RULES = rules_for("glucose")


def week(coverage=1.0, lows=0, interval=None, **metrics):
    return Week(
        {"in_range": 90, "below_range": 0, "below_54": 0} | metrics, coverage, lows, interval
    )


def codes(*weeks, rules=RULES):
    return [reason.code for reason in review(weeks[0], rules, *weeks[1:])]


def test_every_reason_comes_worst_first():
    bad = week(0.5, lows=2, in_range=40, below_range=9, below_54=3)
    assert codes(bad, week()) == [
        "below_54",
        "level_2_low",
        "below_range",
        "in_range_fell",
        "in_range",
        "coverage",
    ]
    assert codes(week(), week()) == []


def test_the_targets_are_the_profiles():
    figures = week(in_range=60, below_range=2)
    assert codes(figures) == ["in_range"]
    assert codes(figures, rules=rules_for("glucose", "older")) == ["below_range"]


@pytest.mark.parametrize(
    ("now", "coverage", "fell"), [(75, 1, True), (75.1, 1, False), (75, 0.1, False)]
)
def test_a_fall_is_15_points_from_a_well_covered_week(now, coverage, fell):
    assert codes(week(in_range=now), week(coverage)) == ["in_range_fell"] * fell


def test_a_week_with_no_reading_needs_a_call():
    assert codes(Week({}, 0), week()) == ["coverage"]


def test_an_interval_that_spans_a_target_is_stated():
    interval = {"below_70": (3.1, 5.2), "in_range": (55, 66), "below_54": (0, 0.4)}
    certain, doubtful = review(week(0.8, 0, interval, in_range=60, below_range=3.5), RULES)
    assert sentence(certain, RULES) == "time in range is 60.0% (target over 70%)"
    assert sentence(doubtful, RULES, "mmol/L") == (
        "time below 3.9 mmol/L is 3.5% (target under 4%), "
        "and the missing time may decide it (3.1–5.2%)"
    )


def test_people_sort_by_their_worst_reason_and_its_size():
    people = [
        week(below_54=5),
        week(below_54=2),
        week(lows=1),
        week(in_range=20),
        week(0.2),
        week(),
    ]
    assert sorted(people[3:] + people[:3], key=lambda one: urgency(review(one, RULES))) == people


def test_names_sort_by_their_numbers():
    names = ["1", "2", "10", "p1", "P02", "p10", "p10b"]
    assert sorted(set(names), key=natural_order) == names
