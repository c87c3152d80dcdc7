"""The person's habits: what they teach a forecast, and that files and the engine agree on them."""

import numpy as np
import pytest

from tests.alerts.worker import Worker, late_by
from tests.engine.scenarios import reading
from tests.forecast.recordings import MIDNIGHT, at_each, at_the_end, kept, trace_of, wandering
from vitalmend.models.durations import MINUTE_MS

DAY = 96  # readings, 15 minutes apart


def test_a_rise_at_the_same_hour_each_day_is_foreseen(forecaster):
    def before_breakfast(earlier_rises_at):
        hours = np.arange(DAY) / 4
        day = 110 + 90 * np.exp(-(((hours - earlier_rises_at) / 1.0) ** 2))
        trace = trace_of([*np.tile(day, 6), *[110] * 29], cadence=15)
        return at_the_end(forecaster, trace).value[0, 2]

    assert before_breakfast(8.5) > before_breakfast(15) + 10


def test_only_the_six_days_before_count(forecaster):
    trace = kept(wandering(1, days=9, cadence=15), slice(8 * DAY + 50))
    whole, six, five = (
        at_the_end(forecaster, kept(trace, slice(first * DAY, None))).value for first in (0, 2, 3)
    )
    np.testing.assert_array_equal(whole, six)
    assert (whole != five).any()


def test_later_readings_change_no_forecast(forecaster):
    trace = wandering(2, days=3, cadence=15)
    early = at_each(forecaster, kept(trace, slice(2 * DAY + 1))).value
    np.testing.assert_allclose(at_each(forecaster, trace).value[: len(early)], early, rtol=1e-5)


def readings_of(trace, subject="p"):
    pairs = zip(((trace.times - MIDNIGHT) / MINUTE_MS).tolist(), trace.values.tolist(), strict=True)
    return [reading(minute, value, subject=subject) for minute, value in pairs]


def published(worker, subject="p"):
    own = (one for one in worker.messages["forecasts"] if one.subject == subject)
    return np.array([[horizon.value for horizon in one.horizons] for one in own])


@pytest.mark.parametrize("restart", [False, True])
def test_the_engine_gives_a_files_forecasts_as_its_history_rolls(forecaster, restart):
    traces = {
        name: kept(wandering(n, 9, 15), np.arange(9 * DAY) % (50 + n) < 47)
        for n, name in enumerate("ab")
    }
    feed = sorted(
        late_by(0, [one for name in traces for one in readings_of(traces[name], name)]),
        key=lambda pair: pair[0],
    )
    worker = Worker(forecasts=True).run(feed[:-60])
    (worker.down_until(feed[-60][0]) if restart else worker).run(feed[-60:])
    for name, trace in traces.items():
        expected = at_each(forecaster, trace).value
        np.testing.assert_allclose(published(worker, name), expected, atol=0.06)


def test_yesterdays_readings_count_once_they_arrive(forecaster):
    trace = kept(wandering(3, days=2, cadence=15), slice(DAY + 40))
    readings = readings_of(trace)
    worker = Worker(forecasts=True).punctual(readings[DAY - 10 : -1])
    worker.run([(15 * (DAY + 38) + 1, one) for one in readings[: DAY - 10]]).punctual(readings[-1:])
    expected = at_the_end(forecaster, trace).value[0]
    np.testing.assert_allclose(published(worker)[-1], expected, atol=0.06)
