from dataclasses import replace

import numpy as np
import pytest
import torch

from vitalmend.models.cair.features import describe
from vitalmend.models.cair.layout import LAYOUTS
from vitalmend.models.cair.network import Size
from vitalmend.models.cair.runner import CairFiller, model_file
from vitalmend.models.queries import GapQuery
from vitalmend.models.runtime import open_session
from vitalmend.stream.readings import InputError
from vitalmend.training.cair.baselines import CURVES, from_curve
from vitalmend.training.cair.export import export
from vitalmend.training.cair.recipes import ABLATIONS, PRESETS
from vitalmend.training.cair.scores import guess_all, served
from vitalmend.training.cair.tracks import Track
from vitalmend.training.cair.train import train
from vitalmend.training.cair.trainer import Trainer
from vitalmend.training.cair.trials import trials_of
from vitalmend.training.people import SPLITS, load_records

TINY = replace(
    PRESETS["edge"],
    size=Size(8, 1, width=16, layers=1, heads=2, feed_forward=16),
    rounds=3,
    gaps_per_round=64,
    batch_size=64,
    learning_rate=0.01,
    average_decay=0.5,
)


def trained(tracks, recipe, folder):
    trainer = Trainer(tracks, recipe)
    trainer.fit(folder / "run.pt")
    export(
        trainer.network, trainer.example, "glucose", recipe.layout, model_file(folder, "glucose")
    )
    return trainer


def assert_onnx_agrees(trainer, folder, queries, knots):
    layout = LAYOUTS[trainer.recipe.layout]
    session = open_session(model_file(folder, "glucose"))
    for window in layout.windows(knots):
        inputs, _ = describe(queries, layout, window)
        with torch.no_grad():
            expected = trainer.network(*map(torch.from_numpy, inputs)).numpy()
        assert np.abs(expected).max() > 1e-3
        np.testing.assert_allclose(session.run(None, inputs._asdict())[0], expected, atol=1e-4)


@pytest.fixture(scope="module")
def short_run(tracks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return trained(tracks, replace(TINY, rounds=12, gaps_per_round=512), folder), folder


@pytest.fixture(scope="module")
def unseen(wavy):
    return list(trials_of(Track("glucose", wavy(seed=99), 5, {}, "new", "waves"), "short", 20))


def test_a_short_run_learns_to_beat_the_line_on_another_person(short_run, unseen):
    def rmse(method):
        pairs = zip(unseen, guess_all(unseen, method), strict=True)
        errors = [guess.value - t.track.trace.values[t.readings] for t, guess in pairs]
        return np.sqrt(np.mean(np.concatenate(errors) ** 2))

    model = served(CairFiller(model_dir=short_run[1]))
    assert rmse(model) < 0.6 * rmse(from_curve(CURVES["linear"]))


@pytest.mark.parametrize(("gaps", "knots"), [(1, 3), (3, 12), (2, 60)])
def test_onnx_agrees_with_torch(short_run, unseen, gaps, knots):
    assert_onnx_agrees(*short_run, unseen[0].queries[:gaps], knots)


def test_a_resumed_run_ends_exactly_as_an_unbroken_one(tracks, tmp_path):
    def interrupt(rounds_done, loss):
        raise KeyboardInterrupt

    unbroken = Trainer(tracks, TINY, seed=3)
    unbroken.fit(tmp_path / "unbroken.pt")
    with pytest.raises(KeyboardInterrupt):
        Trainer(tracks, TINY, seed=3).fit(tmp_path / "run.pt", interrupt)
    resumed, rounds = Trainer(tracks, TINY, seed=3), []
    resumed.fit(tmp_path / "run.pt", lambda done, _: rounds.append(done))

    assert rounds == [2, 3]
    torch.testing.assert_close(
        resumed.network.state_dict(), unbroken.network.state_dict(), rtol=0, atol=0
    )
    with pytest.raises(InputError, match="other seed"):
        Trainer(tracks, TINY, seed=4).fit(tmp_path / "run.pt")
    with pytest.raises(InputError, match="other data"):
        Trainer(tracks[:3], TINY, seed=3).fit(tmp_path / "run.pt")


def test_a_damaged_checkpoint_is_named(tracks, tmp_path):
    (tmp_path / "run.pt").write_bytes(b"not a checkpoint")
    with pytest.raises(InputError, match="not a readable checkpoint"):
        Trainer(tracks, TINY).fit(tmp_path / "run.pt")


@pytest.mark.parametrize("name", ABLATIONS)
def test_each_ablation_trains_and_exports(tracks, unseen, tmp_path, name):
    trainer = trained(tracks, ABLATIONS[name](replace(TINY, rounds=1)), tmp_path)
    assert_onnx_agrees(trainer, tmp_path, unseen[0].queries, 12)


def test_the_paper_layout_serves_overlapping_windows_of_576_steps(tracks, unseen, tmp_path):
    size = replace(TINY.size, gru_layers=2, refines_context=True)
    recipe = replace(PRESETS["paper"], size=size, rounds=1, gaps_per_round=8, learning_rate=0.01)
    trainer, queries = trained(tracks, recipe, tmp_path), unseen[0].queries[:2]
    windows = LAYOUTS["paper"].windows(12)
    assert [window.before + window.knots + window.after for window in windows] == [576] * 4
    assert np.diff([window.before for window in windows]).tolist() == [144] * 3
    assert_onnx_agrees(trainer, tmp_path, queries, 12)
    fills = CairFiller(model_dir=tmp_path).fill(queries)
    assert [len(fill.value) for fill in fills] == [query.count for query in queries]


def test_a_model_reads_only_the_companions_that_it_was_trained_with(table, wavy, tmp_path):
    ward = table("ab").rename({"glucose": "heart_rate"})
    ward.with_columns(map=ward["heart_rate"] / 2).write_parquet(tmp_path / "ward.parquet")
    records = load_records(tmp_path / "ward.parquet", ["heart_rate", "map"], SPLITS)
    train("heart_rate", records, TINY, tmp_path, tmp_path / "run.pt")
    other = wavy(level=80, seed=1)
    choices = ({}, {"spo2": other}, {"map": other})
    alone, with_unseen, with_seen = CairFiller(model_dir=tmp_path).fill(
        [GapQuery("heart_rate", wavy(), 400, 6, 5, companions) for companions in choices]
    )
    np.testing.assert_allclose(with_unseen, alone, atol=1e-4)
    assert not np.allclose(with_seen, alone, atol=1e-3)
