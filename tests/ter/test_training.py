import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from vitalmend.agent.cli import main
from vitalmend.models.queries import EmbeddingQuery
from vitalmend.models.runtime import SHIPPED
from vitalmend.models.ter import features
from vitalmend.models.ter.network import BURDEN, Ter, split_records
from vitalmend.models.ter.runner import MODEL_FILE, TerEmbedder
from vitalmend.stream.readings import InputError
from vitalmend.training.people import load_training_records
from vitalmend.training.ter import train as trainer
from vitalmend.training.ter.histories import _cuts, _two_periods
from vitalmend.training.ter.recipe import PRESETS, Recipe
from vitalmend.training.ter.train import train
from vitalmend.training.weights import load_weights

CODE, RECORD = Recipe().size.code, Recipe().size.record
TINY = Recipe(steps=4, outlet_steps=4, pairs=64)


@pytest.fixture(scope="module")
def records(data):
    return load_training_records(data, ["glucose"])[0]


@pytest.fixture(scope="module")
def run(records, tmp_path_factory):
    out, losses = tmp_path_factory.mktemp("model"), defaultdict(list)
    recipe = Recipe(steps=120, outlet_steps=80, pairs=128)
    network = train(records, recipe, out, on_step=lambda name, _, loss: losses[name].append(loss))
    return network, out, losses


def random_days(count, earlier):
    """Records, shares and ages of histories with `earlier` whole days before the latest."""
    records = torch.rand(count, features.DAYS, RECORD, generator=torch.Generator().manual_seed(0))
    records[:, :, -1] = (torch.arange(features.DAYS) <= earlier).float()
    return records, torch.ones(count, features.DAYS), torch.arange(8.0).expand(count, -1)


@torch.no_grad()
def described(network, traces):
    levels, clocks, shares, ages = map(torch.tensor, features.to_days(features.to_grids(traces)))
    records = network.daily(levels.flatten(0, 1), clocks.flatten()).unflatten(0, clocks.shape)
    return network.describe(records, shares, ages)


@pytest.mark.parametrize("stage", ["daily", "context", "outlet"])
def test_a_short_run_learns(run, stage):
    losses = run[2][stage]
    assert np.mean(losses[-30:]) < 0.95 * np.mean(losses[:10])


def test_onnx_agrees_with_torch(run, simulate):
    network, out, _ = run
    shapes = [(7, 5), (2.4, 15), (0.3, 1), (0.001, 5)]
    traces = [simulate(50 + n, *shape) for n, shape in enumerate(shapes)]
    answers = TerEmbedder(model_dir=out).embed([EmbeddingQuery(trace, 5) for trace in traces])
    expected = network.outlet(described(network, traces)).detach().numpy()
    assert np.stack([answer.vector for answer in answers]) == pytest.approx(expected, abs=2e-3)


def test_with_no_history_the_daily_code_comes_out_unchanged(run):
    records, shares, ages = random_days(5, earlier=0)
    assert torch.equal(run[0].describe(records, shares, ages)[:, :CODE], records[:, 0, :CODE])


def test_the_memory_is_active_from_three_days(run):
    def residual(earlier):
        records, shares, ages = random_days(5, earlier)
        return run[0].memory(*split_records(records, shares)[1:], ages)

    assert not residual(earlier=1).any()
    assert residual(earlier=2).all()


def test_absent_days_are_masked_before_attention_and_pooling(run):
    records, shares, ages = random_days(5, earlier=3)
    before = run[0].describe(records, shares, ages)
    records[:, 4:, :-1] *= -7
    assert torch.equal(run[0].describe(records, shares, ages), before)


def test_the_periods_of_a_pair_never_overlap(simulate):
    random, trace = np.random.default_rng(0), simulate(days=20)
    for _ in range(300):
        first, second = _two_periods(trace, _cuts(trace.times), random)[1]
        assert first.times[-1] < second.times[0]


def test_a_stopped_run_resumes_to_the_same_model(records, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "SAVE_EVERY", 2)
    train(records, TINY, tmp_path / "whole")

    def stop(name, step, _):
        if (name, step) == ("memory", 3):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(records, TINY, tmp_path / "stopped", on_step=stop)
    steps = []
    train(records, TINY, tmp_path / "stopped", on_step=lambda *step: steps.append(step[:2]))
    assert steps[0] == ("memory", 3)
    whole, stopped = ((tmp_path / name / MODEL_FILE).read_bytes() for name in ("whole", "stopped"))
    assert whole == stopped
    with pytest.raises(InputError, match="other seed"):
        train(records, replace(TINY, seed=1), tmp_path / "stopped")


def test_too_few_people_are_refused(records, tmp_path):
    with pytest.raises(InputError, match="4 or more"):
        train(records[:3], TINY, tmp_path)


def test_the_command_trains_on_train_people_alone_and_writes_a_card(data, tmp_path):
    flags = ["--steps", "2", "--outlet-steps", "2", "--pairs", "64", "--out", str(tmp_path)]
    result = CliRunner().invoke(main, ["train", "ter", str(data), *flags])
    assert result.exit_code == 0, result.output
    card = (tmp_path / "ter.md").read_text(encoding="utf-8")
    assert TerEmbedder(model_dir=tmp_path).model_name in card
    assert "| ward | 16 |" in card


def test_model_files_hold_no_paths_of_the_machine(run):
    for folder in (run[1], SHIPPED):
        content = (folder / MODEL_FILE).read_bytes()
        assert b"site-packages" not in content
        assert b"network.py" not in content


def test_the_paper_preset_gives_146_values_with_no_outlet(records, simulate, tmp_path):
    train(records, replace(PRESETS["paper"], steps=4, pairs=64), tmp_path)
    embedder, trace = TerEmbedder(model_dir=tmp_path), simulate(60)
    (answer,) = embedder.embed([EmbeddingQuery(trace, 5)])
    assert answer.vector.shape == (146,)
    states = embedder.inspect(features.to_days(features.to_grids([trace])))[1]
    assert answer.vector == pytest.approx(states[0], abs=1e-4)


def test_a_file_gives_back_every_weight(run):
    network = Ter(Recipe().size, with_outlet=True)
    load_weights(network, run[1] / MODEL_FILE)
    torch.testing.assert_close(network.state_dict(), run[0].state_dict(), rtol=0, atol=0)
    with pytest.raises(InputError, match="another design"):
        load_weights(Ter(PRESETS["paper"].size, with_outlet=False), run[1] / MODEL_FILE)


def test_adapting_keeps_the_model_that_is_better_on_held_out_people(data, tmp_path):
    flags = ["--from=shipped", "--steps=20", "--outlet-steps=10", "--pairs=64", f"--out={tmp_path}"]
    result = CliRunner().invoke(main, ["train", "ter", str(data), *flags])
    assert result.exit_code == 0, result.output
    found = re.search(r"5 held-out people: (\S+) before, (\S+) after", result.stdout)
    before, after = float(found[1]), float(found[2])
    assert after == pytest.approx(before, rel=0.3)
    kept = tmp_path / "checkpoints" / "adapted" if after < before else SHIPPED
    assert (tmp_path / MODEL_FILE).read_bytes() == (kept / MODEL_FILE).read_bytes()


def test_a_description_ends_with_the_burden_of_the_measured_readings(run, simulate):
    trace = simulate(3, days=6.5)
    trace = trace._make(column[np.r_[:200, 600 : len(column)]] for column in trace)
    values = 120 * np.exp(0.5 * (trace.values - trace.values.mean()) / trace.values.std())
    burden = described(run[0], [trace._replace(values=values)])[0, -BURDEN:].numpy()
    shares = [(values < 70).mean(), (values < 80).mean(), (values > 180).mean()]
    assert min(shares) > 0.03
    expected = [values.mean() / 100, values.std() / values.mean(), *shares]
    assert burden[:5] == pytest.approx(expected, abs=0.015)
