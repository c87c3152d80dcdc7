import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from vitalmend.agent.cli import main
from vitalmend.models.cair.runner import CairFiller, model_file
from vitalmend.models.runtime import SHIPPED, open_session
from vitalmend.training.adapting import hold_out
from vitalmend.training.cair import recipes
from vitalmend.training.cair.trainer import Trainer
from vitalmend.training.people import SPLITS, load_records
from vitalmend.training.weights import load_weights


@pytest.fixture
def ward(table, tmp_path):
    table("abcd").write_parquet(tmp_path / "ward.parquet")
    rows = "".join(f"ward,{name},{name},train\n" for name in "abcd")
    (tmp_path / "people.csv").write_text(f"file,subject,person,split\n{rows}")
    return tmp_path


def adapt(ward, monkeypatch, origin="shipped", **changes):
    recipe = replace(recipes.PRESETS["edge"], gaps_per_round=256, average_decay=0, **changes)
    monkeypatch.setitem(recipes.PRESETS, "edge", recipe)
    flags = ["--from", str(origin), "--rounds", "2", "--out", str(ward / "out")]
    return CliRunner().invoke(main, ["train", "cair", str(ward), *flags])


def errors(result):
    assert result.exit_code == 0, result.output
    found = re.search(r"1 held-out person: (\S+) before, (\S+) after", result.stdout)
    return float(found[1]), float(found[2])


def test_adapting_to_an_unusual_cohort_improves_the_model(ward, monkeypatch):
    before, after = errors(adapt(ward, monkeypatch))
    assert after < before
    shipped = CairFiller().model_name("glucose")
    assert CairFiller(model_dir=ward / "out").model_name("glucose") != shipped
    card = (ward / "out" / "cair-glucose.md").read_text(encoding="utf-8")
    assert f"| Started from | {shipped} |" in card
    assert "| ward | 3 |" in card


def test_a_model_that_got_worse_is_not_kept(ward, monkeypatch):
    before, after = errors(adapt(ward, monkeypatch, learning_rate=1.0))
    assert after > before
    kept, shipped = (model_file(folder, "glucose") for folder in (ward / "out", SHIPPED))
    assert kept.read_bytes() == shipped.read_bytes()


def test_a_start_that_is_no_model_is_refused(ward, monkeypatch):
    assert "is neither" in adapt(ward, monkeypatch, ward / "absent").stderr
    (ward / "cair-glucose.onnx").write_text("not a model")
    assert "not a usable ONNX model" in adapt(ward, monkeypatch, ward).stderr


def test_held_out_people_are_never_fitted_on(ward):
    records = load_records(ward, ["glucose"], SPLITS)
    for train, val in ((records, []), (records[:2], records[2:])):
        fitted, held = ({r.person for r in part} for part in hold_out(train, val, "glucose"))
        assert fitted and held >= {record.person for record in val} and held
        assert sorted([*fitted, *held]) == list("abcd")


@pytest.mark.filterwarnings("ignore")  # the exporter warns of its age, and of tracing
def test_weights_come_back_from_a_file_whose_constants_were_folded(tracks, tmp_path):
    """The first release exported its models so."""
    recipe, path = recipes.PRESETS["edge"], tmp_path / "folded.onnx"
    shipped = model_file(SHIPPED, "glucose")
    trained, fresh = Trainer(tracks, recipe, start=shipped), Trainer(tracks, recipe, seed=1)
    example = tuple(map(torch.from_numpy, trained.example))
    torch.onnx.export(trained.network, example, path, opset_version=18, dynamo=False)
    load_weights(fresh.network, path)
    expected = open_session(shipped).run(None, trained.example._asdict())[0]
    np.testing.assert_allclose(fresh.network(*example).detach(), expected, atol=1e-3)


def test_training_can_begin_with_another_signals_weights(table, tmp_path, monkeypatch):
    monkeypatch.setitem(
        recipes.PRESETS, "edge", replace(recipes.PRESETS["edge"], gaps_per_round=64)
    )
    table("abcd").rename({"glucose": "sbp"}).write_parquet(tmp_path / "ward.parquet")

    def train(like):
        flags = ["--rounds=1", f"--weights={model_file(SHIPPED, like)}", f"--out={tmp_path / like}"]
        return CliRunner().invoke(main, ["train", "cair", str(tmp_path / "ward.parquet"), *flags])

    assert "another design, signal or version" in train("glucose").stderr
    assert train("map").exit_code == 0
    card = (tmp_path / "map" / "cair-sbp.md").read_text(encoding="utf-8")
    assert f"| Started from | {CairFiller().model_name('map')} |" in card
    assert "| Other signals, used when present | none |" in card
