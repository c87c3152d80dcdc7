"""Readings that are corrected, withdrawn or unusable, and a sensor that is stuck."""

import pytest

from tests.alerts.worker import Worker, calm
from tests.engine.scenarios import at, reading
from vitalmend.stream.readings import Fault

sources = pytest.mark.parametrize(("first", "later"), [(None, None), ("A", "A"), ("A", None)])


@sources
def test_a_correction_replaces_its_reading_and_pages(first, later):
    worker = Worker().punctual([*calm(60, source=first), reading(60, 145.0, source=first)])
    worker.run([(62, reading(60, 45.0, corrects=True, source=later))])
    assert (worker.trace()[-1].value, worker.messages["rejected"]) == (45, [])
    assert [page.paged_at for page in worker.urgent_pages()] == [at(62)]


@sources
@pytest.mark.parametrize("value", [145.0, None])
def test_a_false_low_is_retracted_and_does_not_come_back(first, later, value):
    false_low = reading(60, 45.0, source=first)
    worker = Worker().punctual([*calm(60, source=first), false_low])
    worker.run([(62, reading(60, value, corrects=True, source=later))]).down_until(63)
    assert worker.messages["alerts"][-1].state == "retracted"
    worker.run([(63, false_low)])
    assert not worker.alerts()
    assert [p.value for p in worker.trace() if p.time == at(60)] == [value] * bool(value)


def test_a_withdrawn_reading_takes_its_fills_with_it():
    worker = Worker().punctual([*calm(60), reading(80, 200.0)])
    worker.run([(81, reading(80, None, corrects=True))])
    assert worker.statuses() == {"measured": 12}
    assert worker.punctual(calm(30, first=85)).statuses() == {"measured": 18, "filled": 5}


def test_a_withdrawal_in_the_past_is_filled_and_corrects_the_burden():
    worker = Worker().punctual([*calm(60), reading(60, 45.0), *calm(180, first=65)])
    worker.run([(241, reading(60, None, corrects=True))])
    assert worker.statuses() == {"measured": 48, "filled": 1}
    assert {day.measured["below_54"] for day in worker.days()} == {0}
    assert not worker.alerts()


def test_a_withdrawal_that_comes_first_keeps_its_reading_out():
    worker = Worker().run([(0, reading(0, None, corrects=True)), (1, reading(0, 45.0))])
    assert not any(worker.wait(60).messages.values())


def test_the_only_reading_can_be_withdrawn():
    worker = Worker().run([(0, reading(0, 45.0)), (1, reading(0, None, corrects=True))])
    assert (worker.trace(), worker.down_until(2).wait(60).alerts()) == ([], [])
    assert worker.punctual(calm(20, first=60)).statuses() == {"measured": 4}


def test_a_conflicting_low_is_rejected_from_the_trace_but_pages():
    worker = Worker().punctual([*calm(65), reading(60, 45.0)])
    assert [one.reason for one in worker.messages["rejected"]] == ["conflict"]
    assert [page.extreme for page in worker.urgent_pages()] == [45]


def test_a_small_number_with_no_unit_after_a_fall_is_a_low():
    feed = [*calm(180), reading(180, 80.0), reading(185, 58.0), reading(190, 32.0)]
    worker = Worker().punctual(feed)
    assert [(page.kind, page.extreme) for page in worker.pages()] == [("urgent_low", 32)]


def test_a_small_number_with_no_unit_out_of_the_blue_is_urgent_and_not_traced():
    worker = Worker().punctual([*calm(180), *calm(60, 32.0, 180)])
    assert [(page.kind, page.severity) for page in worker.pages()] == [("data_fault", "urgent")]
    assert min(point.value for point in worker.trace()) == 110


def test_a_high_that_switches_to_mmol_is_never_a_low():
    worker = Worker().punctual([*calm(180, 245.0), *calm(15, 13.5, 180)])
    assert (worker.live_kinds(), worker.urgent_pages()) == ({"hyper_l1": 1, "data_fault": 1}, [])


@pytest.mark.parametrize("signal", ["glucose", None])
def test_a_run_of_input_that_could_not_be_read_is_one_page(signal):
    faults = [(m, Fault("p", signal, signal and at(m), "an error code")) for m in range(60, 120, 5)]
    worker = Worker().punctual(calm(60)).run(faults).punctual(calm(30, first=120))
    assert [(page.kind, page.detail) for page in worker.pages()] == [
        ("data_fault", "an error code")
    ]
    assert {(one.kind, one.state) for one in worker.alerts()} == {
        ("data_fault", "ended"),
        ("no_data", "ended"),
    }


@pytest.mark.parametrize(("level", "hours", "stuck"), [(123, 12, 1), (123, 2, 0), (400, 12, 0)])
def test_a_sensor_that_repeats_one_value_for_hours_is_stuck(level, hours, stuck):
    feed = [reading(minute, float(level)) for minute in range(0, hours * 60, 5)]
    alerts = Worker().punctual([*feed, reading(hours * 60, 125.0)]).alerts("sensor_stuck")
    assert [(one.start, one.end) for one in alerts] == [(at(0), at(hours * 60))] * stuck
