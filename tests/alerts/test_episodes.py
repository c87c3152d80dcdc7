"""When each kind of episode starts and ends. Every value here is worked out from the rules."""

import pytest

from tests.alerts.bedside import USUAL, Bed
from vitalmend.models.distribution import share_below

# kind, signal, cadence, a level beyond the threshold, the readings that start it,
# the nearest level that is not beyond, and the readings that end it
RULES = [
    *(
        (kind, "glucose", every, beyond, 15 // every, edge, 15 // every)
        for kind, beyond, edge in [
            ("hypo_l1", 69, 70),
            ("hypo_l2", 53, 54),
            ("hyper_l1", 181, 180),
            ("hyper_l2", 251, 250),
        ]
        for every in (1, 5, 15)
    ),
    *(("urgent_low", "glucose", every, 53, 1, 54, 15 // every) for every in (1, 5, 15)),
    *(("hypo_extended", "glucose", n, 69, 120 // n + 1, 70, 15 // n) for n in (1, 5, 15)),
    *(("hyper_extended", "glucose", n, 251, 90 // n, 180, 15 // n) for n in (1, 5, 15)),
    *(
        (kind, signal, every, beyond, count, edge, count)
        for kind, signal, beyond, edge in [
            ("hypotension", "map", 64.9, 65),
            ("tachycardia", "heart_rate", 131, 130.9),
            ("bradycardia", "heart_rate", 40, 40.1),
            ("tachypnea", "resp_rate", 25, 24.9),
            ("bradypnea", "resp_rate", 8, 8.1),
            ("desaturation", "spo2", 91, 91.1),
            ("low_systolic", "sbp", 90, 90.1),
            ("high_systolic", "sbp", 220, 219.9),
        ]
        for every, count in [(1, 5), (5, 1), (15, 1)]
    ),
    *(("acute_hypotension", "map", n, 60, *k) for n, k in [(1, (27, 65, 5)), (15, (2, 65, 1))]),
    ("acute_hypotension", "map", 5, 60, 6, 65, 1),
    *(("hypotension", "map_cuff", n, 64, 1, 65, count) for n, count in [(1, 5), (5, 1), (15, 1)]),
    ("low_systolic", "sbp_cuff", 15, 90, 1, 91, 1),
    ("high_systolic", "sbp_cuff", 15, 220, 1, 219, 1),
    ("hypothermia", "temperature", 60, 35, 1, 35.1, 1),
    ("fever", "temperature", 60, 39.1, 1, 39, 1),
]
each_rule = pytest.mark.parametrize(
    ("kind", "signal", "every", "beyond", "to_start", "edge", "to_end"), RULES
)


@each_rule
def test_starts_and_ends_on_the_very_reading(kind, signal, every, beyond, to_start, edge, to_end):
    bed = Bed(signal, every).settled().play([beyond] * (to_start - 1))
    assert not bed.messages(kind)

    started = bed.play([beyond]).only(kind)
    minutes = to_start * every
    assert (started.state, started.start, started.live) == ("started", bed.at(0), True)
    assert (started.extreme, started.as_of) == (beyond, bed.at(minutes - every))
    assert (started.measured_minutes, started.filled_minutes) == (minutes, 0)

    assert bed.play([edge] * (to_end - 1)).spans(kind) == [(0, None, None)]
    assert bed.play([edge]).spans(kind) == [(0, minutes, "recovered")]
    ended = bed.only(kind)
    assert (ended.id, ended.state, ended.live) == (started.id, "ended", False)
    assert (ended.measured_minutes, ended.probability) == (minutes, None)


@each_rule
def test_one_reading_too_few_is_no_episode(kind, signal, every, beyond, to_start, edge, to_end):
    bed = Bed(signal, every).settled().play([beyond] * (to_start - 1)).hold(edge, 150)
    assert not bed.messages(kind)


@pytest.mark.parametrize(("every", "count"), [(1, 15), (5, 3), (15, 2)])
def test_a_stream_that_begins_low_is_timed_at_its_own_cadence(every, count):
    bed = Bed(every=every).play([60] * (count - 1))
    assert not bed.messages("hypo_l1")
    assert bed.play([60]).only("hypo_l1").measured_minutes == count * every


def test_a_declared_cadence_counts_from_the_first_reading():
    assert Bed(every=15).play([60], cadence_s=900).only("hypo_l1").measured_minutes == 15


@pytest.mark.parametrize("seconds", [-20, 20])
def test_three_readings_are_fifteen_minutes_despite_jitter(seconds):
    bed = Bed().settled()
    for nth in range(3):
        assert not bed.messages("hypo_l1")
        bed.send(nth * (5 + seconds / 60), 60)
    assert bed.only("hypo_l1").live


def test_one_scan_between_fifteen_minute_readings_starts_no_episode():
    bed = Bed(every=15).settled().play([75])
    bed.send(8, 68)
    bed.send(15, 75)
    assert not bed.messages("hypo_l1")


def test_one_scan_between_fifteen_minute_readings_ends_no_low():
    bed = Bed(every=15).settled().play([60, 60])
    bed.send(23, 72)
    assert bed.hold(64, 30).spans("hypo_l1") == [(0, None, None)]


def test_brief_dips_do_not_add_up():
    assert Bed().settled().play([60, 60, 75] * 6).kinds() == set()


def test_extended_high_is_ninety_scattered_minutes_of_two_hours():
    bed = Bed().settled().hold(260, 45).hold(200, 30).hold(260, 40)
    assert not bed.messages("hyper_extended")
    alert = bed.play([270]).only("hyper_extended")
    assert (alert.start, alert.measured_minutes, alert.extreme) == (bed.at(0), 90, 270)
    assert bed.hold(200, 60).spans("hyper_extended") == [(0, None, None)]

    too_scattered = Bed().settled().hold(260, 45).hold(200, 35).hold(260, 45).hold(200, 60)
    assert not too_scattered.messages("hyper_extended")


@pytest.mark.parametrize(("respite", "episodes"), [(3, 1), (4, 0)])
def test_acute_hypotension_allows_three_minutes_of_thirty(respite, episodes):
    bed = Bed("map", 1).settled().hold(55, 14).hold(63, respite).hold(55, 13).hold(80, 30)
    assert len(bed.alerts("acute_hypotension")) == episodes
    assert bed.spans("hypotension") == [(0, 27 + respite, "recovered")]


def test_level_two_lies_inside_level_one():
    bed = Bed().settled().play([65, 60, 50, 45, 52, 60, 62, 66, 80, 85, 90])
    outer = bed.only("hypo_l1")
    assert bed.spans("hypo_l1") == [(0, 40, "recovered")]
    assert (outer.parent_id, outer.extreme, outer.threshold) == (None, 45, 70)
    for kind in ("hypo_l2", "urgent_low"):
        assert bed.spans(kind) == [(10, 25, "recovered")]
        assert (bed.only(kind).parent_id, bed.only(kind).severity) == (outer.id, "urgent")


def test_a_very_low_but_possible_pressure_alarms():
    assert Bed("map", 1).settled().hold(18, 5).only("hypotension").extreme == 18


@pytest.mark.parametrize(
    ("signal", "every", "kind", "level"),
    [
        ("glucose", 5, "hypo_l1", 60),
        ("glucose", 15, "hyper_l1", 220),
        ("map", 1, "hypotension", 62),
    ],
)
def test_a_missing_gap_ends_an_episode_as_signal_lost(signal, every, kind, level):
    bed = Bed(signal, every).settled().hold(level, 30).hold(None, 90).hold(USUAL[signal], 30)
    assert bed.spans(kind) == [(0, 30, "signal_lost")]
    assert bed.only(kind).measured_minutes == 30


def test_a_filled_gap_keeps_an_episode_whole():
    bed = Bed().settled(300).hold(300, 30).hold(None, 20).hold(300, 30)
    alert = bed.only("hyper_l1")
    assert (alert.measured_minutes, alert.filled_minutes, alert.end) == (100, 20, None)
    assert alert.probability == 1  # measured readings alone make it an episode


def test_an_episode_that_rests_on_fills_gives_its_probability():
    probabilities = []
    for level in (180.5, 181, 182, 184, 188, 240):
        bed = Bed().play([*[150, 172, 158, 179, 165, 176] * 4, level, None, level, 179, 170, 175])
        (fill,) = (point for point in bed.trace() if point.status == "filled")
        if fill.value > 180:
            alert = bed.only("hyper_l1")
            assert (alert.measured_minutes, alert.filled_minutes) == (10, 5)
            above = 1 - share_below(180.0, fill.value, fill.lower, fill.upper)
            assert alert.probability == pytest.approx(above, abs=0.011)
            probabilities.append(alert.probability)
    assert 0.5 <= probabilities[0] < probabilities[-1]


def test_an_episode_that_rests_on_fills_is_never_certain():
    bed = Bed().settled(170).play([240, None, 240, 170, 170, 170])
    assert bed.only("hyper_l1").probability < 1


def test_fills_do_not_end_a_low():
    bed = Bed().settled(80).play([66, 66, 68]).hold(None, 55).play([160])
    assert sum(point.value >= 70 for point in bed.trace() if point.status == "filled") >= 3
    assert bed.only("hypo_l1").end is None
    assert bed.play([160]).only("hypo_l1").end is None
    assert bed.play([160]).spans("hypo_l1") == [(0, 70, "recovered")]


def test_a_reading_in_place_of_a_fill_withdraws_the_episode():
    bed = Bed().settled(170).play([230, None, 230, 170, 170, 170])
    assert bed.only("hyper_l1").filled_minutes == 5
    bed.send(5, 175, arrives=30)
    assert [alert.state for alert in bed.messages("hyper_l1")][-1] == "retracted"
    assert not bed.alerts("hyper_l1")


def test_late_readings_move_the_start_and_keep_the_id():
    bed = Bed(max_gap=0).settled().play([None, None, 60, 60, 60])
    first = bed.only("hypo_l1")
    for minute in (5, 0):
        bed.send(minute, 62, arrives=21)
    moved = bed.only("hypo_l1")
    assert (moved.id, moved.start, moved.measured_minutes) == (first.id, bed.at(0), 25)
    assert moved.live


def test_late_readings_merge_two_episodes_into_one():
    bed = Bed().settled().hold(200, 20).hold(None, 70).hold(200, 20)
    assert bed.spans("hyper_l1") == [(0, 20, "signal_lost"), (90, None, None)]
    for minute in range(20, 90, 5):
        bed.send(minute, 200, arrives=106)
    assert bed.spans("hyper_l1") == [(0, None, None)]
    assert (bed.only("hyper_l1").measured_minutes, bed.only("hyper_l1").live) == (110, True)


def test_a_catching_up_feed_pages_once_its_low_cannot_be_over():
    bed = Bed().settled()
    for minute in range(0, 65, 5):
        bed.send(minute, 60, arrives=61)
    first_live = next(alert for alert in bed.messages("hypo_l1") if alert.live)
    assert first_live.as_of == bed.at(50)  # a recovery takes longer than the 11 minutes since
    assert bed.only("hypo_l1").live
