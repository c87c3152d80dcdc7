"""Two sensors on one person."""

import pytest

from tests.alerts.worker import Worker, calm, late_by, minute_of
from tests.engine.scenarios import at, reading

named_or_not = pytest.mark.parametrize("names", [("A", "B"), (None, None), (None, "B")])


@named_or_not
@pytest.mark.parametrize("seconds", [0, 12, -12, 100])
@pytest.mark.parametrize(
    ("signal", "every", "usual", "low", "kind"),
    [("glucose", 5, 100.0, 40.0, "hypo_l2"), ("heart_rate", 1, 80.0, 30.0, "bradycardia")],
)
def test_a_low_on_the_second_sensor_pages_once(names, seconds, signal, every, usual, low, kind):
    apart = seconds / 60 * (every / 5 if seconds == 100 else 1)
    a = calm(180, usual, 0, every, signal=signal, source=names[0])
    b = calm(60, low, 60 + apart, every, signal=signal, source=names[1])
    worker = Worker().punctual(a + b)
    assert len(worker.urgent_pages()) == len(worker.pages()) == len(worker.live(kind)) == 1
    assert worker.alerts(kind)[0].source == names[1]
    assert worker.alerts(kind)[0].measured_minutes == pytest.approx(60, abs=every * 1.1)
    assert [one.end_reason for one in worker.alerts("sources_disagree")] == ["recovered"]


@named_or_not
@pytest.mark.parametrize("apart", [0.2, 1, 2.5, 4])
def test_a_mild_low_between_the_other_sensors_readings_is_one_episode(names, apart):
    a = calm(60, 80.0, source=names[0]) + calm(80, 62.0, 60, source=names[0])
    a += calm(60, 80.0, 140, source=names[0])
    worker = Worker().punctual(a + calm(200, 74.0, apart, source=names[1]))
    assert [(alert.kind, alert.start) for alert in worker.alerts()] == [("hypo_l1", at(60))]


@named_or_not
def test_two_whole_slow_sensors_leave_nothing_to_fill(names):
    a, b = calm(1500, every=15, source=names[0]), calm(1500, 112.0, 7, 15, source=names[1])
    worker = Worker().punctual(a + b)
    assert "filled" not in {point.status for point in worker.messages["traces"]}
    assert worker.days()[-1].coverage == pytest.approx(1, abs=0.01)


def test_the_second_sensor_takes_over_from_a_silent_one_and_keeps_the_lead():
    a = calm(60, 100.0, source="A") + calm(60, 100.0, 120, source="A")
    worker = Worker().punctual(a + calm(170, 108.0, 10.2, source="B"))
    levels = [(minute_of(point.time), point.value // 2 * 2) for point in worker.trace()]
    assert levels == [
        *((minute, 100) for minute in range(0, 60, 5)),
        *((pytest.approx(minute + 0.2), 108) for minute in range(60, 180, 5)),
    ]
    assert not worker.alerts()


@pytest.mark.parametrize(("level", "status"), [(112.0, "measured"), (140.0, "filled")])
def test_one_missed_reading_is_borrowed_from_a_sensor_that_agrees(level, status):
    a = calm(180, source="A")
    worker = Worker().punctual(a[:12] + a[13:] + calm(170, level, 10, source="B"))
    assert [point.status for point in worker.trace()][11:14] == ["measured", status, "measured"]
    assert {point.value for point in worker.trace()[13:]} == {110, 111}


def test_a_new_sensor_in_place_of_the_old_is_on_the_trace_at_once():
    worker = Worker().punctual([*calm(60, source="old"), reading(60, 120.0, source="new")])
    assert worker.trace()[-1].time == at(60)


def test_a_source_with_a_new_name_each_time_loses_no_reading():
    feed = [reading(5 * n, 110.0 + n % 2, source=f"battery {n}%") for n in range(100)]
    assert Worker().punctual(feed).statuses() == {"measured": 100}


@pytest.mark.parametrize("late", [10, 30, 180])
def test_a_low_on_a_sensor_that_runs_behind_the_other_pages(late):
    b = calm(60, 105.0, 1, source="B") + calm(60, 45.0, 61, source="B")
    b += calm(120, 105.0, 121, source="B")
    worker = Worker().run(late_by(0, calm(480, source="A")) + late_by(late, b))
    (page,) = worker.urgent_pages()
    assert 0 <= minute_of(page.paged_at) - (61 + late) <= 1.5
    assert worker.alerts("urgent_low")[0].end_reason == "recovered"


def test_sensors_that_differ_a_little_or_briefly_do_not_disagree():
    b = calm(60, 128.0, 1, source="B") + calm(10, 160.0, 61, source="B")
    assert (
        not Worker().punctual(calm(90, source="A") + b + calm(20, 115.0, 71, source="B")).alerts()
    )
