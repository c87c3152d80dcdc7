"""Training and scoring, from the command line."""

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from tests.forecast.recordings import MIDNIGHT, at_each, kept, series_of, trace_of, wandering
from vitalmend.agent.cli import main
from vitalmend.models.durations import MINUTE_MS
from vitalmend.models.forecast.runner import GlucoseForecaster
from vitalmend.models.missing_time import Gaps, MissingTimeModel
from vitalmend.models.queries import ONSET_MINUTES
from vitalmend.training.forecast.alarms import Lows, best_thresholds, tally, warning_times
from vitalmend.training.forecast.held_out import HeldOut
from vitalmend.training.forecast.outcomes import levels_after, lowest_held
from vitalmend.training.intervals.train import train as train_missing_time
from vitalmend.training.people import load_records, load_training_records

SPLITS = ["train"] * 4 + ["val"] + ["test"] * 2


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    frames = []
    for person in range(len(SPLITS)):
        trace = kept(wandering(person, days=5), np.r_[:900, 960:1440])
        times = trace.times.astype("datetime64[ms]")
        frames.append(
            pl.DataFrame({"subject": f"p{person}", "time": times, "glucose": trace.values})
        )
    pl.concat(frames).write_parquet(folder / "clinic.parquet")
    names = [f"p{person}" for person in range(len(SPLITS))]
    people = {"file": "clinic", "subject": names, "person": names, "split": SPLITS}
    pl.DataFrame(people).write_csv(folder / "people.csv")
    return folder


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.output


def rmse(forecaster):
    trace = wandering(50, days=4)
    misses = at_each(forecaster, trace).value[:, 1] - levels_after(trace, [30])[:, 0]
    return np.sqrt(np.nanmean(misses**2))


def test_training_learns_and_repeats(data, tmp_path):
    for name, steps in (("short", 2), ("again", 2), ("long", 80)):
        run("train", "forecast", data, "--out", tmp_path / name, "--steps", steps)
    short, again, long = (
        GlucoseForecaster(model_dir=tmp_path / name) for name in ("short", "again", "long")
    )
    assert short.model_name == again.model_name
    assert rmse(long) < 0.8 * rmse(short)
    assert "| clinic | 4 |" in (tmp_path / "long" / "forecast.md").read_text()


def test_adapting_starts_from_the_shipped_model_and_keeps_the_better(data, tmp_path, forecaster):
    said = run("train", "forecast", data, "--out", tmp_path, "--from", "shipped")
    assert "1 held-out person" in said
    assert "is the adapted model" in said
    assert rmse(GlucoseForecaster(model_dir=tmp_path)) < rmse(forecaster)
    assert forecaster.model_name in (tmp_path / "forecast.md").read_text()


def test_evaluation_shows_the_baselines(data):
    rows = [line.split(" | ") for line in run("evaluate", "forecast", data).splitlines()]
    at_30 = {row[1]: float(row[3].split()[0]) for row in rows if len(row) == 5 and "(" in row[3]}
    assert at_30.keys() == {"Last value", "Straight line", "Nightscout's AR(2)", "Forecaster"}
    assert at_30["Forecaster"] < at_30["Last value"]


def test_thresholds_from_val_are_never_scored_on_val(data):
    def methods_scored(split):
        said = run("evaluate", "forecast", data, "--threshold", 100, "--split", split)
        return said.split("thresholds from `val`")[1].split("##")[0].count("| clinic")

    assert (methods_scored("test"), methods_scored("val")) == (4, 0)


def test_intervals_are_scored_on_other_peoples_gaps(data):
    assert "\n| 1 | " in run("evaluate", "intervals", data)


def test_the_model_of_missing_time_learns_from_a_gaps_edges(data, tmp_path):
    records, _ = load_training_records(data, ["glucose"])
    train_missing_time(records, tmp_path / "model.onnx", stretches=300, steps=150)
    both = np.ones(2)
    edges = np.array([[55.0, 200.0]] * 2)
    period = 1400 * both, 130 * both, 0.3 * both, both[None] / 20
    gaps = Gaps(20 * both, 700 * both, edges, 0 * edges, *period)
    contents = MissingTimeModel(tmp_path / "model.onnx").contents(gaps, np.array([70.0]))
    assert contents.logit[0, 0] > 0 > contents.logit[0, 1]


@pytest.mark.parametrize("cadence", [1, 5, 15])
@pytest.mark.parametrize("threshold", [85, 100])
def test_the_lows_that_are_learnt_are_the_engines_episodes(forecaster, cadence, threshold):
    series = series_of(wandering(1, days=5, cadence=cadence), cadence)
    began = HeldOut([series], forecaster, cadence, threshold).low_began(30)
    lowest = lowest_held(series.trace(), series.cadences)[:, ONSET_MINUTES.index(30)]
    known = np.isfinite(began + lowest)
    assert began[known].sum() > 3
    np.testing.assert_array_equal(lowest[known] < threshold, began[known])


def test_nothing_is_learnt_from_across_a_gap():
    trace = kept(trace_of([100] * 40), np.r_[:10, 30:40])
    assert np.isnan(lowest_held(trace, np.full(20, 5, np.uint8))[8]).all()
    np.testing.assert_array_equal(levels_after(trace, [5, 15])[8], [100, np.nan])


def test_warnings_are_tallied_by_their_lead():
    minutes = np.arange(0, 1440, 5)
    onsets = MIDNIGHT + np.array([120, 400, 800]) * MINUTE_MS
    lows = Lows(MIDNIGHT + minutes * MINUTE_MS, minutes >= 0, onsets, onsets, days=2)
    # In time and repeated, too late to catch but not false, and too early.
    warnings = warning_times(lows, np.isin(minutes, [100, 110, 395, 730]))
    assert tally(lows, warnings) == (pytest.approx(1 / 3), 0.5, 20)


def test_a_threshold_is_the_quietest_that_catches_the_most_within_its_budget():
    minutes = np.arange(0, 14_400, 5)
    onsets = MIDNIGHT + np.array([120, 800]) * MINUTE_MS
    lows = Lows(MIDNIGHT + minutes * MINUTE_MS, minutes >= 0, onsets, onsets, days=10)
    scores = np.zeros(len(minutes))
    scores[minutes.searchsorted([100, 400, 780, 1200])] = 4, 3, 2, 1  # true and false in turn
    strict, loose = best_thresholds(lows, scores, (0.05, 1))
    assert 3 <= strict < 4
    assert 1 <= loose < 2


def test_the_shipped_model_on_people_that_it_never_met(shared, forecaster):
    records = load_records(
        shared / "data" / "cgm" / "cgmacros_dexcom.parquet", ["glucose"], ["benchmark"]
    )
    people = HeldOut([record.series for record in records], forecaster, 5)
    answer, truth = people.forecasts, people.truth
    errors = [
        np.nanmean((each - truth) ** 2, 0) for each in (answer.value, people.trace.values[:, None])
    ]
    assert (np.sqrt(errors[0] / errors[1]) < 0.92).all()
    inside = ((answer.lower <= truth) & (truth <= answer.upper)).sum() / np.isfinite(truth).sum()
    assert 0.85 < inside < 0.95
