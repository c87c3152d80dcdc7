"""From a file to its alerts, for the inputs whose meaning shows only there."""

import json

import polars as pl
import pytest

import vitalmend
from tests.inputs.examples import EXPORTS, entry, obx, oru


def kinds(path):
    alerts = vitalmend.replay(path)["alerts"]
    return sorted(alerts.unique("id")["kind"])


@pytest.mark.parametrize(
    ("name", "expected"), [("ns_isvalid_false.json", []), ("ns_two_sensors.json", ["hypo_l1"])]
)
def test_nightscouts_deleted_entries_and_second_sensor(name, expected):
    assert kinds(EXPORTS / name) == expected


def test_hourly_charting_has_one_episode_each_and_no_silence_once_its_pace_is_plain():
    alerts = vitalmend.replay(EXPORTS / "icu_hourly.csv")["alerts"].unique("id")
    late = alerts.filter(pl.col("start").dt.hour() >= 10)
    assert sorted(late["kind"]) == ["acute_hypotension", "hypotension", "tachycardia"]


def test_mmol_sent_to_nightscout_is_a_fault_and_no_low(tmp_path):
    path = tmp_path / "site.json"
    path.write_text(json.dumps([entry(sgv, 5 * n) for n, sgv in enumerate([13.3, 14, 15.2])]))
    with pytest.warns(UserWarning, match="wrong_unit"):
        assert kinds(path) == ["data_fault"]


def test_an_hl7_correction_to_a_low_raises_it(tmp_path):
    path = tmp_path / "bed.hl7"
    results = [obx("160212", "145", "264274"), obx("160212", "45", "264274", status="C")]
    path.write_text("".join(map(oru, results)))
    assert kinds(path) == ["urgent_low"]
