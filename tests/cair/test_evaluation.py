import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from vitalmend.agent.cli import main
from vitalmend.agent.commands.evaluate import cair as cair_commands
from vitalmend.models.cair.runner import CairFiller
from vitalmend.models.durations import HOUR_MS
from vitalmend.training.cair import masks, recipes
from vitalmend.training.cair.baselines import CURVES, from_curve, kalman_smoother
from vitalmend.training.cair.evaluate import CLASSICAL, evaluate
from vitalmend.training.cair.recovery import recoveries
from vitalmend.training.cair.scores import Guess, guess_all, over_cohorts, summarise
from vitalmend.training.cair.trials import MASKS, scored_tracks, trials_of
from vitalmend.training.people import SPLITS, load_records, split_of


def test_windows_hide_their_share_of_each_day_around_its_highest_score(tracks):
    track = tracks[0]
    scores = masks.outside_range(track, 70, 150)
    hidden = masks.windows(track, scores, [0.2], np.random.default_rng(0))
    for day in masks.days_of(track):
        assert hidden[day].sum() == round(0.2 * 288)
        assert scores[day][hidden[day]].mean() > scores[day][~hidden[day]].mean() + 10


def test_sleep_gaps_lie_in_the_local_night(tracks):
    trace = tracks[0].trace
    ahead = replace(tracks[0], trace=trace._replace(utc_offsets=trace.utc_offsets + 600))
    (trial,) = trials_of(ahead, "sleep")
    hours = (trace.times[trial.hidden] / HOUR_MS + 10) % 24
    assert ((hours >= 22.5) | (hours <= 6.5)).all()


@pytest.mark.parametrize("mask", MASKS)
def test_no_method_is_shown_a_hidden_reading(tracks, mask):
    track = replace(tracks[0], companions={"heart_rate": tracks[1].trace})
    (trial,) = trials_of(track, mask)
    assert trial.hidden[trial.readings].all()
    for query in trial.queries:
        assert not np.isin(track.trace.times[trial.hidden], query.trace.times).any()
        assert (len(query.trace.times) == query.left + 2) or mask != "at_close"
    lengths = {"short": {15, 30, 45, 60}, "two_hours": {120}}
    assert set(trial.gap_minutes) <= lengths.get(mask, set(range(721)))


def test_baselines_rank_as_they_must_on_a_smooth_curve(tracks):
    trials = list(trials_of(tracks[0], "short", 10))
    truth = np.concatenate([tracks[0].trace.values[trial.readings] for trial in trials])
    errors = {}
    for name, curve in {**CURVES, "kalman": kalman_smoother(tracks)}.items():
        values = np.concatenate([guess.value for guess in guess_all(trials, from_curve(curve))])
        errors[name] = np.sqrt(np.mean((values - truth) ** 2))
    assert max(errors["kalman"], errors["akima"], errors["pchip"]) < errors["linear"]
    assert max(errors["linear"], errors["knn"]) < errors["last_value"]


def test_the_score_is_a_mean_of_per_record_errors():
    place = {"signal": "map", "cadence": 5, "cohort": "c", "mask": "m"}
    unused = {"errors": 0.0, "inside": 0.0, "widths": 0.0}
    rows = [
        {**place, **unused, "method": method, "person": str(record), "record": record}
        | {"points": points, "squares": points * rmse**2}
        for method, rmses in {"linear": (2, 6), "cair": (1, 5)}.items()
        for record, (points, rmse) in enumerate(zip((1, 100), rmses, strict=True))
    ]
    row = summarise(pl.DataFrame(rows), ["mask"]).filter(method="cair").row(0, named=True)
    assert (row["rmse"], row["ratio"]) == (3, 0.75)
    assert (row["ratio_low"], row["ratio_high"]) == pytest.approx((1 / 2, 5 / 6))


def test_a_perfect_fill_recovers_all_burden_and_leaving_gaps_out_does_not(wavy, tracks):
    track = replace(tracks[0], trace=wavy(level=150.005, swing=50))
    (trial,) = trials_of(track, "nmar")
    trial = replace(trial, hidden=np.isin(np.arange(len(trial.hidden)), trial.readings))
    rows = recoveries([trial], {"truth": [Guess(track.trace.values[trial.readings])]})
    by_method = {row["method"]: row for row in rows}
    perfect, left_out = by_method["truth"], by_method["left_out"]
    assert [perfect[name] for name in ("in_range", "cv", "mage")] == [0, 0, 0]
    assert perfect["recalled"] == perfect["true"] == perfect["correct"] > 0
    assert left_out["above_180"] > 3
    assert left_out["recalled"] < left_out["true"]


def test_the_command_offers_what_exists():
    assert tuple(MASKS) == cair_commands._MASKS
    assert set(CLASSICAL) == set(cair_commands._BASELINES)


def test_a_users_table_is_trained_on_then_served_and_scored(table, tmp_path, monkeypatch):
    monkeypatch.setitem(
        recipes.PRESETS, "edge", replace(recipes.PRESETS["edge"], gaps_per_round=64)
    )
    data, models, out = tmp_path / "clinic.csv", tmp_path / "models", tmp_path / "scores"
    table([f"p{number}" for number in range(8)]).write_csv(data)

    def run(*arguments):
        return CliRunner().invoke(main, list(map(str, arguments)))

    trained = run("train", "cair", data, "--out", models, "--rounds", 1)
    assert trained.stdout == f"{models / 'cair-glucose.onnx'}\n"
    assert "| clinic |" in (models / "cair-glucose.md").read_text(encoding="utf-8")

    chosen = ["--mask", "nmar", "--mask", "at_close", "--baseline", "akima", "--split", "train"]
    scored = run("evaluate", "cair", data, "--model-dir", models, "--out", out, *chosen)
    assert CairFiller(model_dir=models).model_name("glucose") in scored.stdout
    assert "| 5 | linear | 1.000 | 1.000 |" in scored.stdout
    assert set(pl.read_csv(out / "cair-glucose-errors.csv")["method"]) == {
        "cair",
        "linear",
        "akima",
    }
    assert "left_out" in pl.read_csv(out / "cair-glucose-burden.csv")["method"]
    assert (out / "cair-glucose.png").read_bytes().startswith(b"\x89PNG")

    refused = run("evaluate", "cair", data, "--signal", "map")
    assert refused.exit_code == 1
    assert "6 hours of map" in refused.stderr


def test_the_shipped_model_beats_akima_and_is_calibrated_on_val_people(shared, filler):
    tracks = scored_tracks(load_records(shared / "data", ["glucose"], ["val"]), "glucose", 7, 5)
    results = evaluate(tracks, filler, ["short", "at_close"], ["akima"])
    means = over_cohorts(summarise(results.sums, ["mask"]), ["mask"])
    model, akima = means.filter(method="cair"), means.filter(method="akima")
    assert (model["ratio"] < akima["ratio"].clip(upper_bound=1)).all()
    assert model["coverage"].is_between(0.86, 0.94).all()


def test_without_the_train_extra_the_command_says_so(tmp_path):
    code = "import sys; sys.modules['torch'] = None; import vitalmend.__main__"
    command = [sys.executable, "-c", code, "train", "cair", tmp_path, "--out", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("Error: `train` needs torch: install the train extra")


def test_a_single_recording_is_scored_whatever_its_subject_hashes_to(table, tmp_path):
    table("a").write_csv(tmp_path / "me.csv")
    assert split_of("a") != "test"
    flags = ["--mask", "short", "--baseline", "akima"]
    result = CliRunner().invoke(main, ["evaluate", "cair", str(tmp_path / "me.csv"), *flags])
    assert result.exit_code == 0, result.output
    assert "| 5 | me | 1 | 0." in result.stdout


def test_readings_outside_a_range_can_be_left_out_of_the_scoring(table, tmp_path):
    table("a").write_csv(tmp_path / "me.csv")
    records = load_records(tmp_path / "me.csv", ["glucose"], SPLITS)
    (track,) = scored_tracks(records, "glucose", days=14, within=(110, 150))
    assert (track.trace.values.min(), track.trace.values.max()) == (110, 150)
