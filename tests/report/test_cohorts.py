"""Whom to call, the order and units of a cohort, days, and what a report leaves out."""

import csv
import io
import json
import re

import pytest

DAY = 96  # readings, at 15 minutes
CALM = [110] * 14 * DAY


@pytest.fixture
def objects(run):
    return lambda *arguments: json.loads(run(*arguments, "--json").stdout)


@pytest.fixture
def clinic(table):
    people = {
        "10": CALM,
        "2": CALM,
        "low last week": [110] * DAY + [45] * 4 + [110] * 13 * DAY,
        "sparse": [110] * 7 * DAY + [110, 110, *[None] * 6] * 7 * 12,
        "high": [110, 220] * 7 * DAY,
        "falling": [110] * 7 * DAY + [110, 110, 110, 110, 220] * 135,
        "severe low just over": [110] * 14 * DAY + [45] * 4 + [110] * 2,
    }
    return [table(values, 15, subject=name) for name, values in people.items()]


def test_a_cohort_is_in_order_of_who_needs_a_call(clinic, objects, run):
    reports = objects(*clinic)
    assert [(report["subject"], report["review_codes"]) for report in reports] == [
        ("severe low just over", ["level_2_low"]),
        ("falling", ["in_range_fell"]),
        ("high", ["in_range"]),
        ("sparse", ["coverage"]),
        ("2", []),
        ("10", []),
        ("low last week", []),
    ]
    assert reports[2]["review"] == ["time in range is 50.0% (target over 70%)"]
    rows = list(csv.DictReader(io.StringIO(run(*clinic, "--csv").stdout)))[::2]
    assert [row["review"] for row in rows] == ["; ".join(one["review"]) for one in reports]
    assert "first\nsevere low just over: 1 level 2 low\nfalling:" in run(*clinic).stdout
    calls = re.search(r'class="calls">.*?</table>', run(*clinic, "--html").stdout, re.S)[0]
    assert re.findall("<bdi>(.*?)<", calls) == [one["subject"] for one in reports[:4]]


def test_a_sensor_that_stopped_needs_a_call_in_the_week_asked_for(table, report):
    stopped = report(table(CALM, 15), "--to", "2027-01-24")
    assert stopped["review"] == ["coverage is 0.0% (target at least 70%)"]


def test_csv_keeps_its_first_columns_in_place(table, run):
    header = run(table(CALM, 15), "--csv").stdout.splitlines()[0]
    assert header.startswith(
        "subject,signal,unit,profile,start,end,days,coverage,sufficient,measured_minutes,"
        "filled_minutes,basis,mean,cv,gmi,gri,in_range,below_range,above_range,below_70,below_54,"
        "above_180,above_250,mage,episodes_hypo_l1,"
    )


def test_coverage_is_of_the_subjects_whole_recording(table, objects):
    line = table([0] * 100 + [80] * 10 + [0] * 90, 1, signal="map")
    assert objects(line)[0]["coverage"] == 0.05
    _, pressure = objects(table([80] * 10, 1, signal="map"), table([70] * 1000, 1, signal="hr"))
    assert (pressure["coverage"], pressure["sufficient"]) == (0.01, False)


def test_a_report_states_what_it_left_out(table, run, objects):
    files = (
        table([100, 100, 5000, 100, 0, 100, 0, 100, 100]),
        table([0] * 5, signal="map"),
        table([100], subject="p2"),
    )
    skipped = [one["skipped"] for one in objects(*files)]
    assert skipped == [{"no_signal": 7, "impossible_value": 1}, {}]
    for form in ([], ["--html"]):
        assert "7 (no signal), 1 (impossible value)" in run(*files, *form).stdout
    assert "no reading in the period: p1 map" in run(*files, "--html").stdout


@pytest.mark.parametrize("form", [[], ["--html"]])
def test_a_cohort_is_shown_in_one_unit(table, run, form):
    files = [table([108] * 9), *(table(["6.0 mmol/L"] * 9, subject=name) for name in "ab")]
    assert "mg/dL" not in run(*files, *form).stdout
    assert "mmol/L" not in run(*files, "--display-unit", "mg/dl", *form).stdout


def test_the_display_unit_converts_levels_and_distances(table, report, run):
    path = table(([90] * 72 + [180] * 72) * 6 + [108] * 288)
    own, shown = report(path), report(path, "--display-unit", "mmol/L")
    assert shown["unit"] == "mmol/L"
    for name in ("mean", "mage", "modd", "conga"):
        assert shown["measured"][name] == pytest.approx(own["measured"][name] / 18, abs=0.006)
    assert shown["measured"]["cv"] == own["measured"]["cv"]
    warm = report(table([37] * 3, 60, signal="temperature"), "--display-unit", "mmol/L,F")
    assert (warm["unit"], warm["measured"]["mean"]) == ("°F", 98.6)
    assert "mmol/L" in run(path, "--display-unit", "stone", succeeds=False).stderr


def test_by_day_has_every_calendar_day_and_counts_an_episode_once(table, objects, run):
    values = [100] * 44 + [60] * 8 + [150] * 92 + [None] * DAY + [200] * DAY
    path = table(values, 15, start="2027-01-04T12:00+02:00")
    days = objects(path, "--by", "day")
    assert [(day["date"], day["coverage"]) for day in days] == [
        ("2027-01-04", 0.5),
        ("2027-01-05", 1),
        ("2027-01-06", 0),
        ("2027-01-07", 1),
    ]
    assert [day["measured"]["mean"] for day in days] == [96.67, 146.25, None, 200]
    assert [day["measured"]["episodes"]["hypo_l1"] for day in days] == [1, 0, 0, 0]
    for form in ([], ["--html"]):
        assert re.search(r"Wed 2027-01-06\D+0\.0%", run(path, "--by", "day", *form).stdout)


def test_days_follow_a_clock_change(table, objects):
    path = table([100] * 3 * DAY, 15, start="2026-10-23T22:00Z")
    days = objects(path, "--by", "day", "--tz", "Europe/Berlin")
    assert [day["measured_minutes"] for day in days] == [1440, 1500, 1380]


@pytest.mark.parametrize(("lows", "shown"), [(99, "3.96% "), (100, "4.0%*")])
def test_no_figure_stands_both_marked_and_unmarked(table, run, lows, shown):
    text = run(table([60] * lows + [100] * (2500 - lows)), table([100], subject="p2")).stdout
    assert text.count(shown) == 3  # measured, with fills, and in the overview


def test_an_icu_report_says_nothing_of_glucose(table, run):
    page = run(table([80] * 9, 1, signal="map"), "--html").stdout
    assert "glucose" not in re.sub(r"<style>.*?</style>", "", page, flags=re.S).lower()


def test_a_period_with_no_zone_is_given_with_none(table, report):
    assert report(table(CALM, 15), "--tz", "Asia/Tokyo")["start"] == "2027-01-04T00:00:00"


def test_an_interval_holds_the_missing_time_and_is_shown(table, report, run):
    day = [100, 120, 150, 175, 190, 200, 170, 130] * 12
    whole = report(table(day * 7, 15))
    assert whole["interval"]["in_range"] == [75, 75]
    path = table(day * 3 + [None] * 2 * DAY + day * 2, 15)
    gapped = report(path)
    assert gapped["interval"].keys() == {"mean", "in_range", "below_54", "below_70", "above_180"}
    lower, upper = gapped["interval"]["in_range"]
    assert 75 * 5 / 7 <= lower < 75 < upper <= 100 - 25 * 5 / 7
    for form in ([], ["--html"]):
        assert f"{lower:.1f}–{upper:.1f}%" in run(path, *form).stdout
    near = [190 if step % 96 < 4 and step % 96 else level for step, level in enumerate(day * 7)]
    near[3 * DAY : 5 * DAY] = [None] * 2 * DAY
    (reason,) = report(table(near, 15))["review"]
    assert reason.startswith("time in range is 71.9% (target over 70%), and the missing time may")
    assert report(table([80] * 9, 1, signal="map"))["interval"] is None


def test_a_second_sensors_readings_are_counted_as_left_out(tmp_path, run):
    rows = [
        f"2027-01-04T{minute // 60:02}:{minute % 60:02},{'ab'[minute % 5 > 0]},{100 + minute % 5}"
        for minute in range(600)
        if minute % 5 in (0, 2)
    ]
    (path := tmp_path / "two.csv").write_text("\n".join(["time,source,glucose", *rows]))
    result = run(path, "--json")
    (one,) = json.loads(result.stdout)
    assert (one["measured"]["mean"], one["skipped"]) == (100, {"second_sensor": 120})
    assert "second sensor's readings, where another led: 120" in result.stderr
