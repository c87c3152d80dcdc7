"""The shipped forecaster, through its ONNX file."""

import shutil

import numpy as np
import polars as pl
import pytest

from tests.forecast.recordings import (
    FALL,
    at_each,
    at_the_end,
    kept,
    series_of,
    trace_of,
    wandering,
)
from vitalmend.models.forecast.habits import habits_of
from vitalmend.models.forecast.runner import MODEL_FILE, GlucoseForecaster
from vitalmend.models.queries import FORECAST_HISTORY_MS, ForecastQueries, after_readings
from vitalmend.models.runtime import SHIPPED, ModelError
from vitalmend.stream.offline.forecasts import forecast_table
from vitalmend.stream.readings import InputError


def test_a_fall_is_told_from_a_flat_line(forecaster):
    falling, flat = (at_the_end(forecaster, trace_of(levels)) for levels in (FALL, [150] * 6))
    assert falling.p_low[0, 1] > 0.5
    assert falling.value[0, 0] < 74
    assert flat.p_low[0, 2] < 0.03
    assert abs(flat.value[0, 0] - 150) < 5


def test_an_answer_rests_on_its_own_recent_readings_and_habits_alone(forecaster):
    """Whole recordings share one array, and the engine joins a slice from each stream."""
    trace = kept(wandering(1, days=4), np.random.default_rng(0).random(4 * 288) < 0.8)
    newest = np.array([700, 0, 3, 400, len(trace.times) - 1])
    oldest = trace.times.searchsorted(trace.times[newest] - FORECAST_HISTORY_MS)
    places = np.concatenate([np.arange(a, b + 1) for a, b in zip(oldest, newest, strict=True)])
    ends = np.cumsum(newest - oldest + 1)
    habits, rows = habits_of(after_readings(trace, newest, 70))
    joined = ForecastQueries(
        trace.times[places],
        trace.values[places],
        np.r_[0, ends[:-1]],
        ends,
        trace.utc_offsets[newest],
        np.full(len(newest), 70),
        habits[rows],
    )
    for live, whole in zip(forecaster.forecast(joined), at_each(forecaster, trace), strict=True):
        np.testing.assert_allclose(live, whole[newest], rtol=1e-4, atol=1e-6)


def test_a_threshold_moves_the_chances_and_not_the_values(forecaster):
    answers = [at_each(forecaster, wandering(2), low) for low in (34, 54, 63, 70, 80, 120, 179)]
    assert (np.diff([answer.p_onset for answer in answers], axis=0) > -1e-6).all()
    assert (np.diff([answer.p_below for answer in answers], axis=0) > -1e-6).all()
    assert answers[4].p_low.mean() > 1.3 * answers[3].p_low.mean()
    np.testing.assert_array_equal(answers[0].value, answers[-1].value)


def test_a_low_under_way_counts(forecaster):
    assert at_the_end(forecaster, trace_of([80, 72, 66, 60, 56, 55, 55])).p_low.min() > 0.9


def test_a_one_minute_sensor_is_read_as_a_five_minute_one(forecaster):
    dense = wandering(3, days=1, cadence=1)  # its habits would be the means of more readings
    every_fifth = at_each(forecaster, kept(dense, slice(None, None, 5)))
    np.testing.assert_allclose(at_each(forecaster, dense).value[::5], every_fifth.value, rtol=1e-4)


@pytest.mark.parametrize(("cadence", "share"), [(5, 1), (5, 0.6), (15, 1), (15, 0.8)])
def test_it_beats_the_last_value_at_any_cadence_and_with_gaps(forecaster, cadence, share):
    whole = wandering(4, days=6, cadence=cadence)
    ahead = 30 // cadence
    places = np.flatnonzero(np.random.default_rng(0).random(len(whole.times) - ahead) < share)
    value = at_each(forecaster, kept(whole, places)).value[:, 1]
    truth = whole.values[places + ahead]
    assert np.square(value - truth).mean() < 0.7 * np.square(whole.values[places] - truth).mean()


@pytest.mark.parametrize(
    "levels", [[120], [13], [1000], [40] * 80, [400] * 80, [13, 1000] * 40, [1000] * 80 + [13]]
)
def test_any_possible_readings_give_an_ordered_answer(forecaster, levels):
    answer = at_each(forecaster, trace_of(levels))
    assert all(np.isfinite(part).all() for part in answer)
    assert ((answer.lower > 0) & (answer.lower <= answer.value)).all()
    assert (answer.value <= answer.upper).all()
    assert (np.diff(answer.p_onset, prepend=0, append=1) >= 0).all()


def test_an_empty_batch_has_an_empty_answer(forecaster):
    nothing = after_readings(trace_of([]), np.empty(0, np.intp), 70)
    assert forecaster.forecast(nothing).p_low.shape == (0, 3)


def test_a_folder_with_no_forecaster_gives_the_shipped_one(forecaster, tmp_path):
    shutil.copy(SHIPPED / "ter.onnx", tmp_path)
    assert GlucoseForecaster(model_dir=tmp_path).model_name == forecaster.model_name
    shutil.copy(SHIPPED / "ter.onnx", tmp_path / MODEL_FILE)
    with pytest.raises(ModelError, match="not a forecaster"):
        GlucoseForecaster(model_dir=tmp_path)


def test_the_card_is_of_the_shipped_file(forecaster):
    assert forecaster.model_name in (SHIPPED / "forecast.md").read_text()


def test_a_table_keeps_subjects_apart_and_in_their_own_units(forecaster):
    ann = series_of(wandering(5, days=0.5))
    bob = series_of(trace_of(FALL), subject="bob", unit="mmol/L")
    table = forecast_table([ann, bob], forecaster, thresholds={"hypo_l1": 80})
    assert len(table) == 3 * (144 + 6)
    last, alone = table.tail(3), at_the_end(forecaster, bob.trace(), 80)
    assert last.select("subject", "unit").unique().rows() == [("bob", "mmol/L")]
    assert last["horizon_minutes"].to_list() == [15, 30, 60]
    np.testing.assert_allclose(last["lower"], alone.lower[0] / 18, atol=0.01)
    np.testing.assert_allclose(last["p_low"], alone.p_low[0], atol=1e-4)
    assert table.filter(pl.col("subject") == "ann")["value"].min() > 30


def test_a_table_needs_glucose(forecaster):
    with pytest.raises(InputError, match="of glucose"):
        forecast_table([], forecaster)
