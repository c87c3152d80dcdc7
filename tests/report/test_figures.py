import json
import re
from collections import Counter

import numpy as np
import pytest
from click.testing import CliRunner

from vitalmend.agent.cli import main

DAY = [(100, 900), (50, 45), (60, 135), (200, 270), (300, 90)]  # a value and its minutes


@pytest.mark.parametrize("every", [1, 5, 15])
def test_the_consensus_metrics(table, report, every):
    values = [value for value, minutes in DAY for _ in range(minutes // every)]
    result = report(table(values, every))
    assert (result["subject"], result["signal"], result["coverage"]) == ("p1", "glucose", 1)
    expected = {
        "mean": 125.94,
        "cv": 100 * np.std(values, ddof=1) / np.mean(values),
        "gmi": 6.32,
        "gri": 56.875,
        "in_range": 62.5,
        "below_70": 12.5,
        "below_54": 3.125,
        "above_180": 25,
        "above_250": 6.25,
    }
    measured = result["measured"]
    assert {name: measured[name] for name in expected} == pytest.approx(expected, abs=0.01)
    assert measured["episodes"] == {
        "hypo_l1": 1,
        "hypo_l2": 1,
        "hypo_extended": 1,
        "urgent_low": 1,
        "hyper_l1": 1,
        "hyper_l2": 1,
        "hyper_extended": 1,
    }
    assert result["with_fills"] == measured


def test_low_and_high_count_at_the_sensors_limit(table, report):
    measured = report(table(["Low", "Low", "Low", 120, "High"]))["measured"]
    assert (measured["mean"], measured["below_54"], measured["above_250"]) == (128, 60, 20)


def test_mmol_edges_are_in_range_and_json_is_in_mg_dl(table, report):
    result = report(table([3.9, 10.0] * 6), "--unit", "mmol/L")
    assert (result["unit"], result["measured"]["mean"]) == ("mg/dL", 125)
    assert result["measured"]["in_range"] == 100


def test_fills_never_count_as_measured(table, report):
    result = report(table([100] * 48 + [300] * 18 + [None] * 12 + [300] * 18))
    assert (result["coverage"], result["filled_minutes"]) == (0.875, 60)
    assert result["measured"]["above_180"] == pytest.approx(100 * 36 / 84, abs=0.01)
    assert result["with_fills"]["above_180"] == pytest.approx(50, abs=1)


@pytest.mark.parametrize(
    ("every", "absent", "episodes"), [(5, 8, 1), (5, 9, 2), (15, 2, 1), (15, 3, 2)]
)
def test_measured_episodes_bridge_45_minutes(table, report, every, absent, episodes):
    path = table([250] * 12 + [None] * absent + [250] * 12, every)
    assert report(path, "--max-gap", "0")["measured"]["episodes"]["hyper_l1"] == episodes
    assert report(path)["with_fills"]["episodes"]["hyper_l1"] == 1


def test_icu_burden(table, report):
    values = [80] * 20 + [55] * 10 + [80] * 20 + [0] * 5 + [80] * 48 + [60] * 2
    result = report(table(values, 1, signal="map"))
    assert result["measured"] == {
        "mean": 77.1,
        "monitored_minutes": 100,
        "minutes_below": 12,
        "area_below": 110,
        "time_weighted_below": 1.1,
        "episodes": {"hypotension": 1, "acute_hypotension": 0},
    }
    assert (result["with_fills"]["monitored_minutes"], result["sufficient"]) == (105, True)


def test_measured_icu_episodes_invent_nothing(table, report):
    result = report(table([55] * 10 + [None] * 20 + [55] * 10, 1, signal="map"))
    assert result["measured"]["episodes"] == {"hypotension": 2, "acute_hypotension": 0}
    assert result["with_fills"]["episodes"]["hypotension"] == 1


def test_the_profile_moves_the_range_and_not_the_fixed_bands(table, report):
    measured = report(table([65, 100, 150, 150]), "--profile", "pregnancy")["measured"]
    assert (measured["in_range"], measured["below_range"], measured["above_range"]) == (50, 0, 50)
    assert (measured["below_70"], measured["above_180"]) == (25, 0)


def test_one_reading_has_no_spread(table, report):
    measured = report(table([100]))["measured"]
    assert (measured["mean"], measured["cv"], measured["mage"]) == (100, None, None)


def test_each_signal_but_context_has_its_own_report(table, run):
    files = [table([80] * 9, 1, signal=signal) for signal in ("map", "activity", "heart_rate")]
    results = json.loads(run(*files, table([90], subject="p0"), "--json").stdout)
    assert [(result["subject"], result["signal"]) for result in results] == [
        ("p0", "glucose"),
        ("p1", "heart_rate"),
        ("p1", "map"),
    ]
    assert "context only" in run(files[1], succeeds=False).stderr


def test_episodes_are_those_that_the_live_engine_raises(table, report, tmp_path):
    wave = 170 + 130 * np.sin(np.arange(864) / 25) + np.random.default_rng(1).normal(0, 12, 864)
    values = wave.clip(40).round().tolist()
    values[300:330] = [None] * 30
    path = table(values)
    CliRunner().invoke(main, ["replay", str(path), "--out", str(tmp_path / "out")])
    alerts = map(json.loads, (tmp_path / "out/alerts.jsonl").read_text().splitlines())
    raised = Counter({alert["id"]: alert["kind"] for alert in alerts}.values())
    counted = report(path)["with_fills"]["episodes"]
    assert counted == {kind: raised[kind] for kind in counted}
    assert counted["hypo_l1"] >= 4


@pytest.mark.parametrize("every", [1, 5, 15])
def test_tight_range_risk_and_day_to_day_variability(table, report, every):
    days = np.array([60, 140, 141, 240])
    measured = report(table(days.repeat(1440 // every).tolist(), every))["measured"]
    risks = 10 * (1.509 * (np.log(days) ** 1.084 - 5.381)) ** 2  # Kovatchev's own form
    expected = {
        "in_tight_range": 25,
        "lbgi": risks[0] / 4,
        "hbgi": risks[1:].sum() / 4,
        "modd": 60,
        "conga": np.diff(days).std(),
    }
    assert {name: measured[name] for name in expected} == pytest.approx(expected, rel=0.003)


@pytest.mark.parametrize(
    ("signal", "usual", "bad", "every", "kind", "shown"),
    [
        ("spo2", 97, 78, 1, "desaturation", "Time at or below 91 +60 min"),
        ("sbp", 120, 85, 1, "low_systolic", "Time at or below 90 +60 min"),
        ("sbp_cuff", 120, 230, 15, "high_systolic", "Time at or above 220 +60 min"),
        ("temperature", 98.6, 103, 60, "fever", "Time at or above 102.4 +60 min"),
    ],
)
def test_a_wards_other_signals(table, run, report, signal, usual, bad, every, kind, shown):
    hours = usual, usual, bad, usual, usual
    path = table([value for value in hours for _ in range(60 // every)], every, signal=signal)
    assert report(path)["measured"]["episodes"][kind] == 1
    assert re.search(shown, run(path).stdout)
