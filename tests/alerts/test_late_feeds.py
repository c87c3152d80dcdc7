"""Feeds that are late, come in bursts, or have a wrong clock."""

import random

import pytest

from tests.alerts.worker import Worker, calm, in_bursts, late_by, minute_of
from tests.engine.scenarios import at, reading

LOW_HOUR = calm(120) + calm(60, 45.0, 120) + calm(120, first=180)


@pytest.mark.parametrize("late", [21, 30, 180, 350])
def test_a_feed_that_is_always_late_pages_and_says_so_once(late):
    worker = Worker().run(late_by(late, LOW_HOUR))
    (low,) = worker.live("urgent_low")
    assert 0 < minute_of(low.paged_at) - (120 + late) <= 1.5
    assert (low.as_of, low.detail) == (at(120), f"the newest reading is {late + 1} minutes old")
    assert [page.kind for page in worker.pages()] == ["feed_late", "urgent_low"]


def test_a_late_pressure_pages():
    feed = calm(30, 80.0, every=1, signal="map") + calm(20, 45.0, 30, 1, signal="map")
    assert Worker().run(late_by(9, feed)).live_kinds() == {"feed_late": 1, "hypotension": 1}


@pytest.mark.parametrize("late", [0, 4, 12, 19])
def test_a_fresh_low_pages_at_once(late):
    worker = Worker().run(late_by(late, LOW_HOUR))
    assert worker.live("urgent_low")[0].paged_at == at(120 + late)
    assert not worker.alerts("feed_late")


def test_a_feed_too_late_to_page_says_that():
    worker = Worker().run(late_by(400, LOW_HOUR))
    assert worker.live_kinds() == {"feed_late": 1}
    assert "too late to page" in worker.live()[0].detail


def test_a_feed_that_catches_up_is_no_longer_late():
    worker = Worker().run(late_by(30, calm(60)) + late_by(0, calm(120, first=90)))
    assert [one.end_reason for one in worker.wait(206).alerts("feed_late")] == ["recovered"]


def test_a_low_from_while_the_worker_was_down_pages_on_catching_up():
    worker = Worker().punctual(calm(60)).down_until(120)
    worker.run([(120, reading(60, 80.0)), (120, reading(65, 45.0))]).wait(121.5)
    assert worker.live_kinds() == {"urgent_low": 1, "no_data": 1}


def test_a_backfill_after_an_outage_does_not_make_a_punctual_feed_late():
    worker = Worker().punctual(calm(60)).run([(240, one) for one in calm(185, first=60)])
    assert worker.wait(261).live_kinds() == {"no_data": 2}


@pytest.mark.parametrize("batch", [None, 1])
@pytest.mark.parametrize("settings", [{}, {"delay": "3h"}])
@pytest.mark.parametrize("ends", [100, 160])
def test_a_low_that_is_over_in_its_burst_is_published_and_not_live(settings, batch, ends):
    feed = calm(ends - 60) + calm(60, 45.0, ends - 60) + calm(180 - ends, first=ends)
    worker = Worker(**settings).run([(180, one) for one in feed], batch).wait(190)
    assert {alert.kind for alert in worker.alerts()} == {"hypo_l1", "hypo_l2", "urgent_low"}
    assert not worker.live()


@pytest.mark.parametrize("batch", [None, 1, 50])
@pytest.mark.parametrize("late", [0, 45])
def test_the_order_within_a_burst_changes_no_page_and_no_burden(batch, late):
    feed = calm(600) + calm(60, 45.0, 600) + calm(2160, first=660) + calm(60, 45.0, 2820)
    feed = feed[-200:] if batch == 1 else feed

    def outcome(order):
        worker = Worker().run([(2876 + late, one) for one in order], batch).wait(2878 + late)
        days = [(day.time, day.coverage, day.measured) for day in worker.days()]
        return worker.live_kinds(), [page.kind for page in worker.urgent_pages()] != [], days

    kinds, _, days = expected = outcome(feed)
    assert kinds == {"hypo_l1": 1, "hypo_l2": 1, "urgent_low": 1}
    assert len(days) == pytest.approx(len(feed) / 12, abs=1)
    assert outcome(feed[::-1]) == outcome(random.Random(0).sample(feed, len(feed))) == expected


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(("every", "late"), [(60, 60), (60, 0), (30, 10), (180, 5)])
def test_the_rhythm_of_bursts_is_learnt_and_a_missing_one_is_noticed(every, late, newest_first):
    timed = in_bursts(every, calm(1440)[:: -1 if newest_first else 1], late)
    worker = Worker().run(timed, batch=1 if newest_first else None)
    assert len(false := worker.alerts("no_data")) <= 2
    assert len(worker.alerts("feed_late")) == 1
    worker.wait(1440 + late + every + 21)
    assert len(worker.alerts("no_data")) == len(false) + 1


def test_a_punctual_feed_that_turns_bursty_is_learnt():
    worker = Worker().punctual(calm(120)).run(in_bursts(60, calm(1440, first=120), 60))
    assert len(worker.alerts("no_data")) <= 2


def test_silence_counts_from_the_last_readings_own_time():
    worker = Worker().run([(17, reading(0, 110.0))])
    assert not worker.wait(19.9).alerts()
    assert worker.wait(20.1).live_kinds() == {"no_data": 1}


def test_a_clock_that_steps_back_is_reported_and_a_later_low_pages():
    after = calm(120, 130.0, 120) + calm(180, 40.0, 240)
    worker = Worker().punctual(calm(180)).run(late_by(60, after))
    assert "clock" in worker.alerts("data_fault")[0].detail
    assert minute_of(worker.live("urgent_low")[0].paged_at) <= 301.5


def test_a_low_under_a_clock_that_has_just_stepped_back_is_urgent():
    worker = Worker().punctual(calm(180)).run(late_by(60, calm(10, 40.0, 120)))
    assert [(page.kind, page.last_value) for page in worker.urgent_pages()] == [("data_fault", 41)]


def test_a_low_stamped_ahead_of_the_clock_is_urgent():
    worker = Worker().punctual(calm(60)).run([(60, reading(120, 45.0))])
    assert [page.kind for page in worker.urgent_pages()] == ["data_fault"]


def test_sending_the_last_hour_again_and_again_is_no_fault_of_the_clock():
    feed = calm(240)
    timed = [(5 * n, one) for n in range(60) for one in feed[max(min(n, 47) - 12, 0) : n + 1]]
    assert Worker().run(timed).live_kinds() == {"no_data": 1}


@pytest.mark.parametrize("days", [0.2, 3, 10, 400])
def test_a_recorded_reading_from_the_future_mutes_no_live_low(days):
    worker = Worker().punctual(calm(60)).run([(58, reading(days * 1440, 110.0, recorded=True))])
    worker.down_until(59).punctual(calm(15, 45.0, 60)).down_until(74)
    assert worker.live("urgent_low")[0].paged_at == at(60)
    assert set(worker.punctual(calm(30, first=75)).statuses()) == {"measured"}
    assert worker.alerts("urgent_low")[0].end == at(75)
