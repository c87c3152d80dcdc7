"""Alerts about the feed itself: no_data, data_fault and signal_suspect."""

import json

import pytest
from click.testing import CliRunner

from tests.alerts.bedside import USUAL, Bed
from vitalmend.agent.cli import main


@pytest.mark.parametrize(
    ("signal", "every", "patience"), [("map", 1, 8), ("glucose", 5, 20), ("glucose", 15, 50)]
)
def test_no_data_follows_the_cadence(signal, every, patience):
    bed = Bed(signal, every).settled().play([USUAL[signal]])
    assert not bed.tick(patience - 0.1).alerts
    (alert,) = bed.tick(patience + 0.1).alerts
    assert (alert.kind, alert.state, alert.live) == ("no_data", "started", True)
    assert (alert.last_value, alert.severity) == (USUAL[signal], "warning")
    assert not bed.tick(patience + 30).alerts

    bed.send(90, USUAL[signal])
    assert bed.spans("no_data") == [(0, 90, "recovered")]


@pytest.mark.parametrize(("signal", "low"), [("glucose", 66), ("glucose", "low"), ("map", 55)])
def test_no_data_is_urgent_after_a_low(signal, low):
    bed = Bed(signal).settled().play([low])
    bed.tick(21)
    assert bed.only("no_data").severity == "urgent"


def test_no_data_gives_the_last_value_in_its_own_unit():
    bed = Bed().settled(6.1, unit="mmol/L")
    bed.tick(30)
    assert (bed.only("no_data").last_value, bed.only("no_data").unit) == (6.1, "mmol/L")


def test_consumer_lag_does_not_raise_no_data():
    bed = Bed()
    for minute in range(0, 60, 5):
        bed.send(minute, 110, arrives=180)
    assert not bed.tick(181).alerts


def test_unusable_readings_and_repeats_do_not_put_off_no_data():
    bed = Bed().settled().play([110, 6.1, 6.1, 6.1])
    bed.send(0, 110, arrives=19)
    bed.tick(21)
    assert bed.spans("no_data") == [(0, None, None)]


def test_a_backfilled_reading_does_not_clear_no_data():
    bed = Bed().settled().play([None, 110])
    bed.tick(26)
    bed.send(0, 110, arrives=27)
    assert bed.spans("no_data") == [(5, None, None)]


def test_a_second_silence_is_a_second_alert():
    bed = Bed().settled()
    bed.tick(20)
    bed.send(25, 110)
    bed.tick(50)
    assert bed.spans("no_data") == [(-5, 25, "recovered"), (25, None, None)]


def test_replay_takes_no_data_from_the_recordings_own_gaps(tmp_path):
    minutes = [0, 5, 10, 15, 20, 35, 40, 45, 85, 90]
    rows = [f"p1,2020-03-01 {m // 60:02}:{m % 60:02},110" for m in minutes]
    (tmp_path / "p1.csv").write_text("\n".join(["subject,time,glucose", *rows]))
    result = CliRunner().invoke(main, ["replay", f"{tmp_path}/p1.csv", "--out", f"{tmp_path}/out"])
    assert result.exit_code == 0, result.output
    alerts = map(json.loads, (tmp_path / "out/alerts.jsonl").read_text().splitlines())
    assert [(alert["kind"], alert["start"], alert["end"]) for alert in alerts] == [
        ("no_data", "2020-03-01T00:45:00Z", None),
        ("no_data", "2020-03-01T00:45:00Z", "2020-03-01T01:25:00Z"),
    ]


@pytest.mark.parametrize("every", [1, 5, 15])
def test_a_wrong_unit_is_one_data_fault_and_never_a_low(every):
    bed = Bed(every=every).settled().hold(22, 90)
    assert bed.kinds() == {"data_fault"}
    (alert,) = bed.messages("data_fault")
    assert (alert.start, alert.live) == (bed.at(0), True)
    assert "mmol/L" in alert.detail
    assert bed.hold(110, 30).only("data_fault").end_reason == "recovered"


def test_a_feed_that_was_never_usable_raises_data_fault():
    assert Bed().play([6.2, 6.4]).only("data_fault").live


def test_an_intermittent_fault_does_not_flap():
    assert Bed().settled().play([6.1, 110] * 12).spans("data_fault") == [(0, None, None)]


@pytest.mark.parametrize("every", [1, 5, 15])
def test_a_working_signal_that_falls_to_zero_is_suspect(every):
    bed = Bed("heart_rate", every).settled().play([0, 0, 0])
    (alert,) = bed.out.alerts
    assert (alert.kind, alert.start, alert.last_value) == ("signal_suspect", bed.at(0), 75)
    assert bed.hold(75, 30).only("signal_suspect").end_reason == "recovered"


def test_a_signal_that_never_worked_is_not_suspect():
    assert Bed("map", 1).hold(0, 30).kinds() == set()


@pytest.mark.parametrize("zeros", [2, 12])
def test_a_loose_lead_does_not_flap(zeros):
    bed = Bed("heart_rate", 1).settled().play(([0] * zeros + [75]) * 5)
    assert bed.spans("signal_suspect") == [(0, None, None)]


def test_a_lone_reading_between_zeros_does_not_end_no_data():
    bed = Bed("heart_rate", 1).settled().hold(0, 12)
    bed.tick(12)
    assert bed.play([75, 0, 0]).spans("no_data") == [(-1, None, None)]
    assert bed.hold(75, 5).only("no_data").end_reason == "recovered"
