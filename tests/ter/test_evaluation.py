import csv
import shutil

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from vitalmend.agent.cli import main
from vitalmend.agent.commands.evaluate.ter import evaluate_ter
from vitalmend.models.durations import DAY_MS
from vitalmend.models.runtime import SHIPPED
from vitalmend.stream.readings import InputError
from vitalmend.training.people import load_records
from vitalmend.training.ter import benchmark, methods, speed, unlabelled


@pytest.fixture(autouse=True)
def few_streams(monkeypatch):
    monkeypatch.setattr(speed, "STREAMS", 4)


def evaluate(*arguments):
    return CliRunner().invoke(evaluate_ter, list(map(str, arguments)), catch_exceptions=False)


def table(folder, name):
    with (folder / f"ter-{name}.csv").open(encoding="utf-8") as file:
        return {row[0]: list(map(float, row[1:])) for row in list(csv.reader(file))[1:]}


def test_the_command_scores_a_model_beside_every_control(data, tmp_path):
    flags = ["--steps", "2", "--outlet-steps", "2", "--pairs", "64", "--out", str(tmp_path)]
    CliRunner().invoke(main, ["train", "ter", str(data), *flags])
    sections = [f"--section={name}" for name in ("unlabelled", "tasks", "budget", "speed")]
    out = tmp_path / "scores"
    flags = ["--model-dir", tmp_path, "--out", out, "--repeats", 1, "--split", "val"]
    result = evaluate(data, *flags, *sections)
    assert result.exit_code == 0, result.output
    tasks = table(out, "tasks")
    assert {"Raw evidence", "Mean–max pooling", "Persistent reader", "Untrained encoder"} < set(
        tasks
    )
    assert tasks["Hand features"][1] > 90
    assert np.isfinite(list(table(out, "unlabelled-val").values())).all()
    assert list(table(out, "budget")) == ["1", "2", "5", "10", "all"]
    assert list(table(out, "speed")) == ["5"]
    assert (out / "ter.png").stat().st_size > 1000


def test_a_section_without_its_file_is_refused(data):
    with pytest.raises(InputError, match="`meals` needs"):
        evaluate(data, "--section", "meals")


def test_windows_of_people_who_were_trained_on_are_refused(data, tmp_path):
    shutil.copytree(data, tmp_path, dirs_exist_ok=True)
    with (tmp_path / benchmark.WINDOWS).open("a", encoding="utf-8") as file:
        file.write("ward,ward,p0,2024-10-05T10:00:00\n")
    with pytest.raises(InputError, match="p0 of ward is no `benchmark` subject"):
        evaluate(tmp_path, "--section", "tasks", "--no-controls")


def test_a_query_holds_only_its_own_days(data):
    record = load_records(data, ["glucose"], ["val"])[0]
    end = int(record.series.times[0]) + 5 * DAY_MS
    times = methods.query_at(record, end, 2 * DAY_MS).trace.times
    assert (times[0], len(times)) == (end - 2 * DAY_MS, 576)
    assert times[-1] < end


def test_finding_the_same_person_counts_only_people_with_another_week():
    # a's two weeks lie together, and c's only week lies between b's two.
    angles = np.radians([0, 5, 130, 180, 230])
    vectors, people = np.c_[np.cos(angles), np.sin(angles)], np.array(["a", "a", "b", "c", "b"])
    scored = unlabelled.Windows(list(range(5)), people, people, np.zeros(5, bool))
    assert unlabelled.same_person(lambda rows: vectors[rows], scored)[0] == pytest.approx(0.5)


def test_the_shipped_model_beats_hand_features_without_labels(shared, embedder):
    records = load_records(shared / "data", ["glucose"], ["val"])
    weeks = unlabelled.weeks(records)
    ours, theirs = (
        unlabelled.same_person(method, weeks)[1]
        for method in (methods.served(embedder), methods.hand_features)
    )
    assert ours > theirs


def test_meals_are_better_predicted_with_their_nutrients(shared):
    records = load_records(shared / "data", ["glucose"], ["benchmark"])
    meals = benchmark.Meals(shared / "data", records)
    assert 1000 < len(meals.queries) <= 1706
    assert meals.score(None, with_context=True)[2] < meals.score(None, with_context=False)[2]


def test_a_single_recording_is_scored(data, tmp_path):
    pl.read_parquet(data / "ward.parquet").filter(subject="p0").write_csv(tmp_path / "me.csv")
    result = evaluate(tmp_path / "me.csv", "--section", "unlabelled", "--out", tmp_path)
    assert result.exit_code == 0, result.output
    rows = table(tmp_path, "unlabelled-everyone")
    assert "15 days" in result.stdout
    errors, drifts = np.hsplit(np.array([row[-3:] for row in rows.values()]), [1])
    assert len(np.unique(errors)) == len(rows)
    assert errors[0] < 300
    assert drifts.max() < 1000


@pytest.mark.parametrize(
    ("column", "days", "cause"),
    [("glucose", 1, "needs a whole day to fit on"), ("heart_rate", 5, "has no glucose")],
)
def test_a_recording_that_cannot_be_scored_names_the_cause(data, tmp_path, column, days, cause):
    readings = pl.read_parquet(data / "ward.parquet").head(288 * days)
    readings.rename({"glucose": column}).write_csv(tmp_path / "me.csv")
    with pytest.raises(InputError, match=cause):
        evaluate(tmp_path / "me.csv")


def test_several_models_are_chosen_among_by_nested_selection(data, tmp_path):
    paper = tmp_path / "both" / "paper"
    flags = ["--preset", "paper", "--steps", "2", "--pairs", "64", "--out", str(paper)]
    CliRunner().invoke(main, ["train", "ter", str(data), *flags])
    shutil.copytree(SHIPPED, tmp_path / "both" / "shipped")
    flags = [f"--model-dir={folder}" for folder in (SHIPPED, paper, paper.parent)]
    flags += ["--section=tasks", "--no-controls", "--repeats=1", f"--out={tmp_path}"]
    assert evaluate(data, *flags).exit_code == 0
    picks = table(tmp_path, "picks")
    assert (len(picks), np.sum(list(picks.values()))) == (3, 100)
    assert "TER, nested selection" in table(tmp_path, "tasks")
    assert len(table(tmp_path, "nested-lead")["Hand features"]) == 9
