"""One page for one cause, and no urgent page that does not rest on measurements."""

import pytest

from tests.alerts.worker import Worker, calm
from tests.engine.scenarios import at, reading, steady
from vitalmend.stream.subjects import SubjectSettings


def minutely(values, signal="heart_rate"):
    return Worker().punctual(steady(values, every=1, signal=signal))


def test_a_severe_low_pages_once_and_again_when_it_gets_worse():
    fall = [110.0, 90.0, 68.0, 66.0, 62.0, 58.0, *[45.0, 47.0] * 14, 60.0, *[90.0] * 4]
    worker = Worker().punctual(steady(fall + fall))
    assert [page.kind for page in worker.pages()] == ["hypo_l1", "urgent_low"] * 2
    assert len({alert.event for alert in worker.alerts()}) == 2 < len(worker.alerts())


@pytest.mark.parametrize(
    "values",
    [
        [80.0, None, None, None, 30.0, *[80.0] * 10],
        [*[80.0] * 30, 35.0, *[None] * 29, 35.0, *[80.0] * 10],
        [*[80.0] * 30, 35.0, None, None, None, 35.0, *[80.0] * 10],
    ],
)
def test_a_lone_low_heart_rate_is_no_urgent_page(values):
    assert not minutely(values).urgent_pages()


def test_an_episode_over_a_gap_pages_once_three_readings_bear_it_out():
    worker = minutely([*[80.0] * 30, 35.0, *[None] * 5, 35.0, 35.0, 35.0])
    assert [page.paged_at for page in worker.urgent_pages()] == [at(37)]


@pytest.mark.parametrize(("respite", "episodes"), [(6, 1), (14, 1), (15, 2)])
def test_a_quick_relapse_is_the_same_episode(respite, episodes):
    worker = minutely([*[80.0] * 30, *[60.0] * 8, *[80.0] * respite, *[58.0] * 8], "map")
    assert len(worker.pages()) == len(found := worker.alerts("hypotension")) == episodes
    assert (found[-1].live, found[-1].measured_minutes) == (True, 16 // episodes)


def test_a_lead_that_comes_loose_again_soon_is_the_same_alert():
    worker = minutely([*[80.0] * 30, *[0.0, 0.0, *[80.0] * 9] * 4])
    assert [page.kind for page in worker.pages()] == ["signal_suspect"]


def test_a_silence_after_a_pause_pages_again():
    worker = Worker().punctual(calm(60)).wait(90)
    for status in ("paused", "active"):
        worker.keep(worker.engine.configure("p", SubjectSettings(status=status)))
    assert [page.kind for page in worker.wait(120).pages()] == ["no_data"] * 2


def test_a_falling_saturation_pages_again_at_85():
    worker = minutely([*[97.0] * 10, *[90.0] * 10, *[78.0] * 60], "spo2")
    assert [(page.kind, page.severity, page.as_of) for page in worker.pages()] == [
        ("desaturation", "warning", at(14)),
        ("desaturation", "urgent", at(20)),
    ]


def test_a_fever_in_fahrenheit_is_published_in_it():
    feed = steady([98.6, 102.2, 102.4, 99.0], every=240, signal="temperature", unit="°F")
    (fever,) = Worker().punctual(feed).alerts()
    assert (fever.kind, fever.start, fever.end) == ("fever", at(480), at(720))
    assert (fever.unit, fever.extreme, fever.threshold) == ("°F", 102.4, 102.4)


def test_an_alert_gives_the_newest_reading_and_its_trend():
    (low,) = Worker().punctual([*steady([80.0, 70.0, 60.0]), reading(15, 50.0)]).live()
    assert (low.last_value, low.last_time, low.last_status) == (50, at(15), "measured")
    assert low.trend == -2
