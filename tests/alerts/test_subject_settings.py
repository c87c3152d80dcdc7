"""Profiles, thresholds, pause, discharge and the feed's delay."""

import pytest

from tests.alerts.bedside import Bed
from vitalmend.stream.subjects import SubjectSettings


@pytest.mark.parametrize(
    ("level", "unit", "kinds"),
    [
        (62, None, {"hypo_l1"}),
        (63, None, set()),
        (140, None, set()),
        (141, None, {"hyper_l1"}),
        (3.4, "mmol/L", {"hypo_l1"}),
        (3.5, "mmol/L", set()),
        (7.8, "mmol/L", set()),
        (7.9, "mmol/L", {"hyper_l1"}),
    ],
)
def test_the_pregnancy_range_is_63_to_140(level, unit, kinds):
    assert Bed(profile="pregnancy").settled().hold(level, 30, unit=unit).kinds() == kinds


def test_a_subjects_profile_takes_effect_while_running():
    bed = Bed().settled().hold(150, 30)
    assert bed.kinds() == set()
    bed.configure(profile="pregnancy")
    alert = bed.hold(150, 15).only("hyper_l1")
    assert (alert.threshold, alert.live) == (140, True)


def test_a_subjects_thresholds_win_over_the_agents():
    bed = Bed(thresholds="hypo_l1=80,hyper_l1=160")
    bed.configure(thresholds={"hypo_l1": 90})
    bed.settled().hold(85, 15).hold(170, 15)
    assert (bed.only("hypo_l1").threshold, bed.only("hyper_l1").threshold) == (90, 160)


def test_a_looser_threshold_stops_the_paging():
    bed = Bed("map", 1).settled().hold(62, 10)
    assert bed.only("hypotension").live
    bed.configure(thresholds={"hypotension": 60})
    assert not any(alert.live for alert in bed.hold(62, 10).alerts("hypotension"))


def test_a_looser_threshold_does_not_retract_an_episode_that_was_real():
    bed = Bed().settled().hold(65, 60)
    bed.configure(profile="pregnancy")
    alert = bed.hold(65, 30).only("hypo_l1")
    assert (alert.state, alert.start, alert.threshold) == ("ended", bed.at(0), 70)


def test_a_late_reading_does_not_judge_the_past_by_new_thresholds():
    bed = Bed().settled().play([65, 65, 65, None, 65, 65]).hold(110, 60)
    bed.configure(profile="pregnancy")
    bed.play([110]).send(15, 65, arrives=91)
    assert bed.spans("hypo_l1") == [(0, 30, "recovered")]


def test_removing_the_settings_restores_the_defaults():
    bed = Bed().settled()
    bed.configure(thresholds={"hyper_l1": 250})
    assert bed.hold(200, 30).kinds() == set()
    bed.engine.configure("p1", None)
    assert bed.hold(200, 15).only("hyper_l1").threshold == 180


@pytest.mark.parametrize(
    "thresholds", [{"hypo_l1": 3.9}, {"hypo": 70}, {"hypo_l1": float("nan")}, {"hypotension": 0}]
)
def test_a_threshold_that_could_never_alarm_is_refused(thresholds):
    with pytest.raises(ValueError, match="threshold"):
        SubjectSettings(thresholds=thresholds)


def test_a_pause_ends_and_withholds_no_data():
    bed = Bed().settled()
    bed.tick(30)
    bed.configure(status="paused")
    assert bed.only("no_data").state == "ended"
    assert not bed.tick(120).alerts


def test_a_low_during_a_pause_still_pages():
    bed = Bed().settled()
    bed.configure(status="paused")
    assert bed.play([45]).only("urgent_low").live


def test_no_data_returns_after_a_pause():
    bed = Bed().settled()
    bed.tick(30)
    bed.configure(status="paused")
    bed.configure(status="active")
    bed.tick(120)
    bed.tick(150)
    assert [alert.live for alert in bed.alerts("no_data")].count(True) == 1


def test_the_silence_of_a_pause_does_not_page_on_resuming():
    bed = Bed().settled()
    bed.configure(status="paused")
    bed.tick(120)
    bed.configure(status="active")
    assert not bed.tick(120.1).alerts
    assert [alert.kind for alert in bed.tick(141).alerts] == ["no_data"]


def test_discharge_ends_every_open_alert():
    bed = Bed().settled().hold(50, 20)
    bed.tick(40)
    ended = bed.configure(status="discharged").alerts
    assert {alert.kind for alert in ended} == {"hypo_l1", "hypo_l2", "urgent_low", "no_data"}
    for alert in ended:
        assert (alert.state, alert.end_reason, alert.live) == ("ended", "discharged", False)
        assert bed.only(alert.kind) == alert
    assert not bed.tick(600).alerts


def test_unplugging_a_discharged_patient_leaves_no_alert_open():
    bed = Bed("heart_rate", 1).settled()
    bed.configure(status="discharged")
    bed.play([0, 0, 0]).tick(600)
    assert not [alert for alert in bed.alerts("signal_suspect") if alert.end is None]


def test_a_readmitted_subject_gets_a_new_episode():
    bed = Bed().settled().hold(60, 20)
    bed.configure(status="discharged")
    bed.configure(status="active")
    bed.hold(60, 15)
    assert [(start, reason) for start, _, reason in bed.spans("hypo_l1")] == [
        (0, "discharged"),
        (20, None),
    ]


@pytest.mark.parametrize(("delay_s", "is_late"), [(None, True), (3600, True), (10_800, False)])
def test_a_feed_within_its_stated_delay_is_not_late(delay_s, is_late):
    bed = Bed()
    bed.configure(delay_s=delay_s)
    bed.settled(late=180).hold(60, 15, late=180).tick(191)
    assert bed.only("hypo_l1").live
    assert ("feed_late" in bed.kinds()) == is_late


@pytest.mark.parametrize(
    "own", [{"thresholds": {"hyper_l1": 100}}, {"thresholds": {"hypo_l1": 190}}]
)
def test_thresholds_that_cross_the_agents_are_refused(own):
    bed = Bed(thresholds="hypo_l1=110")
    assert [one.reason for one in bed.configure(**own).rejected] == ["invalid_settings"]
    assert bed.settled(120).hold(105, 15).kinds() == {"hypo_l1"}


def test_thresholds_are_checked_against_the_agents_and_not_the_defaults():
    bed = Bed(thresholds="hyper_l1=240")
    assert not bed.configure(thresholds={"hypo_l1": 190}).rejected
    with pytest.raises(ValueError, match="under every high one"):
        Bed(profile="pregnancy", thresholds="hypo_l1=150")


def test_a_feed_that_uploads_hourly_raises_no_data_only_when_overdue():
    bed = Bed(delay="1h").settled().play([110])
    assert not bed.tick(79).alerts
    assert [alert.kind for alert in bed.tick(81).alerts] == ["no_data"]


def test_alerts_carry_the_subjects_local_offset():
    bed = Bed(tz="Europe/Berlin")
    bed.configure(tz="Asia/Kolkata")
    assert bed.settled().hold(60, 15).only("hypo_l1").utc_offset_minutes == 330
