"""Forecasts in the engine: `low_soon`, and a silence in which the person may be low."""

from datetime import timedelta
from itertools import pairwise

import pytest

from tests.alerts.worker import Worker, calm, late_by, minute_of
from tests.engine.scenarios import at, steady
from vitalmend.stream.subjects import SubjectSettings

FALL = [140.0, 128.0, 115.0, 101.0, 88.0, 74.0]


def falling(values, late=0, **settings):
    feed = calm(120, 145.0) + steady(values, 120)
    return Worker(forecasts=True, **settings).run(late_by(late, feed))


def test_a_fall_warns_ahead_and_its_low_is_the_same_event():
    worker = falling([*FALL, 66.0, 60.0, 57.0, 50.0])
    warning, low, urgent = worker.pages()
    assert (low.kind, low.event) == ("hypo_l1", warning.event)
    assert (warning.kind, urgent.kind, warning.event) == ("low_soon", "urgent_low", urgent.event)
    assert warning.paged_at <= at(145) < warning.expected_at <= at(175)
    assert warning.probability > 0.3
    assert worker.alerts("low_soon")[0].state == "ended"


def test_a_fall_that_turns_ends_its_warning():
    (warning,) = falling([*FALL, *range(80, 150, 7)]).alerts()
    assert (warning.kind, warning.end_reason) == ("low_soon", "recovered")


def test_one_setting_turns_it_off_and_a_subjects_threshold_moves_it():
    assert not falling(FALL, low_soon_chance=1).alerts()
    assert not falling(FALL[:2]).alerts()
    worker = Worker(forecasts=True)
    worker.engine.configure("p", SubjectSettings(thresholds={"hypo_l1": 110}))
    worker.punctual(calm(120, 145.0) + steady(FALL[:3], 120))
    assert [(one.kind, one.threshold) for one in worker.alerts()] == [("low_soon", 110)]


@pytest.mark.parametrize("restart", [False, True])
def test_silence_after_a_fall_is_urgent_after_two_missed_readings(restart):
    worker = falling(FALL)
    (page,) = (worker.down_until(146) if restart else worker).wait(200).urgent_pages()
    assert page.kind == "no_data"
    assert 155 < minute_of(page.paged_at) < 157
    assert page.probability > 0.4
    assert len({one.probability for one in worker.messages["alerts"] if one.id == page.id}) > 1


def test_silence_after_a_flat_trace_is_an_ordinary_warning():
    (page,) = falling([150.0]).wait(200).pages()
    assert (page.severity, round(minute_of(page.paged_at)), page.probability) == ("warning", 140, 0)


@pytest.mark.parametrize("every", [0.25, 1, 5, 15])
def test_forecasts_come_at_most_once_in_five_minutes_and_enter_nothing_else(every):
    feed = calm(90, every=every)
    with_them, without = (Worker(forecasts=on).punctual(feed) for on in (True, False))
    times = [one.time for one in with_them.messages["forecasts"]]
    assert len(times) >= 90 // max(every, 6)
    assert min(b - a for a, b in pairwise(times)) >= timedelta(seconds=290)
    for topic in ("traces", "burden"):
        assert with_them.messages[topic] == without.messages[topic]


def test_stale_readings_get_no_forecast():
    worker = falling(FALL, late=30)
    assert (worker.messages["forecasts"], worker.alerts("low_soon")) == ([], [])
