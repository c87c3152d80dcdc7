"""Faults that people have reported in similar software, each under its own name."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from tests.alerts.bedside import Bed


def statuses(bed):
    return {point.status for point in bed.trace()}


def test_filling_over_low():
    bed = Bed().settled(75).hold("low", 60).hold(75, 1380)
    low = bed.trace()[8:20]
    assert {(point.status, point.value) for point in low} == {("below_range", 40)}
    assert "filled" not in statuses(bed)
    assert bed.spans("hypo_l2") == bed.spans("urgent_low") == [(0, 60, "recovered")]
    assert bed.burden().measured["below_54"] == pytest.approx(100 / 24, abs=0.05)


@pytest.mark.parametrize(("code", "unit"), [(10, None), (10, "mg/dL"), (0.6, "mmol/L"), (0, None)])
def test_error_read_as_glucose(code, unit):
    bed = Bed().settled().hold(code, 20, unit=unit).play([110])
    assert bed.kinds() == {"data_fault"}
    assert len(bed.out.rejected) == 4
    assert min(point.value for point in bed.trace()) > 70


def test_invented_gaps():
    bed = Bed()
    for nth in range(60):  # either side of the five-minute marks, so some clock bins are empty
        bed.send(5 * nth + (-0.1 if nth % 2 else 0.1), 110)
    assert (statuses(bed), len(bed.out.traces)) == ({"measured"}, 60)


def test_grid_edge():
    values = [100 + nth % 70 for nth in range(289)]
    bed = Bed(zero=datetime(2027, 1, 4, tzinfo=UTC)).play(values)
    assert [(point.time, point.value) for point in bed.trace()] == [
        (bed.at(5 * nth), value) for nth, value in enumerate(values)
    ]


@pytest.mark.parametrize("newest_first", [False, True])
def test_backfill_alerts(newest_first):
    bed = Bed().settled().hold(None, 90).hold(110, 120)
    for minute in sorted(range(0, 90, 5), reverse=newest_first):
        bed.send(minute, 220, arrives=206)
    assert bed.spans("hyper_l1") == [(0, 90, "recovered")]
    assert not any(alert.live for alert in bed.messages("hyper_l1"))
    day = bed.burden()
    minutes = (day.time - bed.at(-45)) // timedelta(minutes=5) * 5
    assert day.measured["above_180"] == pytest.approx(100 * 90 / minutes, abs=0.01)


@pytest.mark.parametrize("older_by", [4 / 60, 5])
def test_backfill_clears_an_alarm(older_by):
    bed = Bed().settled(75).play([None, 52])
    bed.send(5 - older_by, 56, arrives=5.02)
    alarm = bed.only("urgent_low")
    assert (alarm.live, alarm.end) == (True, None)
    assert bed.play([50]).only("urgent_low").id == alarm.id


def test_near_duplicates():
    bed = Bed().settled()
    for minute in (0, 5):
        bed.send(minute, 60)
        bed.send(minute + 10 / 60, 60)
    assert [point.time for point in bed.trace()[8:]] == [bed.at(0), bed.at(5)]
    assert bed.kinds() == set()  # four messages, but ten minutes
    assert len(Bed(every=1).hold(110, 30).trace()) == 30


def test_future_time():
    bed = Bed().settled()
    bed.send(8 * 60, 300, arrives=-4)
    bed.hold(60, 15)
    assert [rejected.reason for rejected in bed.out.rejected] == ["future_time"]
    assert bed.kinds() == {"data_fault", "hypo_l1"}
    assert (bed.only("hypo_l1").live, bed.trace()[-1].time) == (True, bed.at(10))


def test_dst_autumn():
    bed = Bed(tz="Europe/Berlin", zero=datetime(2026, 10, 25, tzinfo=UTC))  # 02:00, the first time
    bed.minute = -1440
    bed.hold(110, 1440).hold(200, 120).hold(110, 120)
    repeated = [point for point in bed.trace() if point.value == 200]
    assert [point.utc_offset_minutes for point in repeated] == [120] * 12 + [60] * 12
    assert bed.only("hyper_l1").measured_minutes == 120
    assert (bed.burden().coverage, bed.burden().measured["above_180"]) == (1, 8.33)


def test_dst_spring():
    bed = Bed(tz="Europe/Berlin", zero=datetime(2027, 3, 28, 0, 50, tzinfo=UTC))  # 01:50
    bed.settled().hold(60, 20).hold(110, 60)
    assert statuses(bed) == {"measured"}
    assert {b.time - a.time for a, b in pairwise(bed.trace())} == {timedelta(minutes=5)}
    assert bed.spans("hypo_l1") == [(0, 20, "recovered")]


def test_fifteen_minute_cadence():
    bed = Bed(every=15).play([110, 112] * 52)
    assert (bed.burden().coverage, bed.burden().sufficient) == (1, True)
    assert (statuses(bed), bed.kinds()) == ({"measured"}, set())


def test_one_minute_cadence():
    bed = Bed(every=1).settled().hold(200, 20).hold(270, 20).hold(200, 20).hold(110, 20)
    outer, inner = bed.only("hyper_l1"), bed.only("hyper_l2")
    assert (outer.measured_minutes, inner.measured_minutes, inner.parent_id) == (60, 20, outer.id)


@pytest.mark.parametrize(
    ("value", "kinds"),
    [
        (2.9, {"hypo_l1", "hypo_l2", "urgent_low"}),
        (3.0, {"hypo_l1"}),
        (3.89, {"hypo_l1"}),
        (3.9, set()),
        (10.0, set()),
        (10.01, {"hyper_l1"}),
        (13.9, {"hyper_l1"}),
        (14.0, {"hyper_l1", "hyper_l2"}),
    ],
)
def test_mmol_boundary(value, kinds):
    bed = Bed().hold(value, 70, unit="mmol/L")
    assert bed.kinds() == kinds
    assert bed.burden().measured["in_range"] == (0 if kinds else 100)
    for alert in bed.out.alerts:
        assert (alert.unit, alert.extreme) == ("mmol/L", value)
        assert alert.threshold in (3.0, 3.9, 10.0, 13.9)


def test_flapping():
    bed = Bed().settled().play([200, 200, 200, 175, 175] * 4)
    assert [alert.state for alert in bed.out.alerts].count("started") == 1
    assert bed.hold(260, 15).only("hyper_l2").parent_id == bed.only("hyper_l1").id
    assert bed.spans("hyper_l1") == [(0, None, None)]


def test_no_silence_alarm():
    bed = Bed().settled().hold(200, 20)
    assert [(alert.kind, alert.live) for alert in bed.tick(36).alerts] == [("no_data", True)]


def test_icu_zeros():
    bed = Bed("heart_rate", 1)
    for minute in range(240):
        bed.send(minute, 0 if 20 <= minute < 110 else 75)
        bed.send(minute, 80, signal="map")
    assert {(a.signal, a.kind) for a in bed.out.alerts} == {("heart_rate", "signal_suspect")}
    days = [day for day in bed.out.burden if day.signal == "heart_rate"]
    assert {(day.measured["mean"], day.with_fills["minutes_below"]) for day in days} == {(75, 0)}


def test_held_cuff_values():
    bed = Bed("map", 1)
    for minute in range(60):
        bed.send(minute, 80)
        if minute in (0, 15, 45):
            bed.send(minute, 58 if minute == 15 else 78, signal="map_cuff")
    assert {point.value for point in bed.trace()} == {80}
    assert [point.value for point in bed.trace("map_cuff")] == [78, 58, 78]
    assert bed.only("hypotension").signal == "map_cuff"
    assert bed.spans("hypotension") == [(15, 45, "recovered")]
