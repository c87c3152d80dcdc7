"""Feeds whose cadence changes, is uneven, or is unusual."""

import pytest

from tests.alerts.worker import Worker, calm, minute_of
from tests.engine.scenarios import at, reading


def heart(minutes, level, first, every):
    return calm(minutes, level, first, every, signal="heart_rate")


@pytest.mark.parametrize("slow", [5, 15, 60])
@pytest.mark.parametrize("lead_in", [1, 6, 30])
def test_a_low_just_after_a_feed_speeds_up_pages_after_five_minutes(slow, lead_in):
    start = 8 * slow + lead_in
    feed = heart(8 * slow, 75.0, 0, slow) + heart(lead_in, 75.0, 8 * slow, 1)
    worker = Worker().punctual(feed + heart(7, 35.0, start, 1) + heart(40, 75.0, start + 7, 1))
    (page,) = worker.urgent_pages()
    assert page.paged_at == at(start + 4)
    assert [(one.start, one.end) for one in worker.alerts("bradycardia")] == [
        (at(start), at(start + 7))
    ]


def test_a_low_just_after_a_feed_slows_down_pages_by_its_third_reading():
    worker = Worker().punctual(heart(240, 75.0, 0, 1) + heart(45, 35.0, 254, 15))
    assert worker.live("bradycardia")[0].paged_at == at(284)


@pytest.mark.parametrize("times", [4, 5])
def test_a_run_of_dropouts_is_not_taken_for_a_slower_sensor(times):
    steps = [*[1] * 30, *[3] * times, *[1, 1, 1, 2] * 20]
    minutes = [5 * sum(steps[:n]) for n in range(len(steps) + 1)]
    worker = Worker().punctual([reading(minute, 110.0 + minute % 2) for minute in minutes])
    assert worker.statuses()["filled"] == 2 * times + 20


@pytest.mark.parametrize(("fast", "period"), [(30, 120), (60, 180), (25, 240)])
def test_spells_of_fast_readings_raise_nothing_once_they_have_been_seen(fast, period):
    minutes = [m for m in range(2880) if m % period < fast or m % 15 == 0]
    worker = Worker().punctual([reading(minute, 110.0 + minute % 7) for minute in minutes])
    unwanted = [p.time for p in worker.messages["traces"] if p.status != "measured"]
    unwanted += [alert.start for alert in worker.alerts()]
    assert all(minute_of(time) < period for time in unwanted)
    assert set(worker.statuses()) == {"measured"}


def test_a_feed_that_stays_fast_gets_its_gaps_filled_again():
    minutes = [m for m in range(900) if m % 120 < 30 or m % 15 == 0 or m > 360]
    feed = [reading(minute, 110.0 + minute % 7) for minute in minutes if minute != 800]
    assert [p.time for p in Worker().punctual(feed).trace() if p.status == "filled"] == [at(800)]


def test_hourly_charting_is_as_if_its_cadence_were_stated():
    def charted(**fields):
        feed = [reading(60 * n + n * 7 % 9, 60.0 + n % 2 * 20, "map", **fields) for n in range(48)]
        return Worker().punctual(feed)

    learnt, stated = charted(), charted(cadence_s=3600)
    assert set(learnt.statuses()) == {"measured"}
    assert learnt.days()[-1].coverage == stated.days()[-1].coverage > 0.95
    assert learnt.days()[-1].measured == stated.days()[-1].measured
    assert all(alert.start < at(120) for alert in learnt.alerts("no_data"))


@pytest.mark.parametrize("every", [2, 3, 10, 30])
def test_other_cadences_are_learnt_and_only_their_gaps_filled(every):
    feed = calm(every * 100, every=every)
    worker = Worker().punctual(feed[:50] + feed[51:])
    assert [p.time for p in worker.trace() if p.status != "measured"] == [at(50 * every)]
    assert len(worker.messages["traces"]) < 110


@pytest.mark.parametrize("seconds", [5, 15, 30])
@pytest.mark.parametrize("low", [45.0, "low"])
@pytest.mark.parametrize(("count", "goes_on"), [(1, True), (4, True), (3, False)])
def test_a_fast_feed_averages_no_low_away(seconds, low, count, goes_on):
    values = [*[100.0] * 41, *[low] * count, *[100.0] * 250 * goes_on]
    feed = [reading(n * seconds / 60, value) for n, value in enumerate(values)]
    (page,) = Worker().punctual(feed).urgent_pages()
    assert (page.kind, page.paged_at) == ("urgent_low", feed[41].time)
    assert page.extreme == (40 if low == "low" else 45)


def test_a_stray_sample_each_minute_is_no_bradycardia():
    feed = [reading(n / 12, 35.0 if n % 12 == 0 else 80.0, "heart_rate") for n in range(240)]
    assert not Worker().punctual(feed).alerts()
