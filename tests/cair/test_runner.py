import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import onnx
import pytest
from scipy.signal import lfilter

from vitalmend.models.cair.layout import TRAITS
from vitalmend.models.cair.runner import CairFiller, model_file
from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.queries import GapQuery, Trace
from vitalmend.models.runtime import SHIPPED, ModelError
from vitalmend.training.cair.tracks import Track, cut, select


def gap(signal, trace, left, count, cadence=5, companions=None):
    kept = np.r_[: left + 1, left + 1 + count : len(trace.times)]
    return GapQuery(signal, select(trace, kept), left, count, cadence, companions or {})


def rmse(values, truth):
    return np.sqrt(np.mean((np.concatenate(values) - np.concatenate(truth)) ** 2))


def awkward_queries(wavy, count):
    """Any signal, cadence and length, with jitter, other gaps, and little or much context."""
    rng = np.random.default_rng(0)
    queries = []
    for seed in range(count):
        signal = str(rng.choice(list(TRAITS)))
        traits, cadence = TRAITS[signal], int(rng.choice([1, 2, 3, 5, 7, 10, 15, 30, 60]))
        absent = min(int(np.exp(rng.uniform(0, 7))), 720 // cadence)
        before, after = rng.choice([1, 2, 3, 40, 900], 2)
        swing, noise = traits.spread * rng.choice([0, 1]), rng.choice([0, 1])
        trace = wavy(before + absent + after, cadence, traits.level, swing, noise, seed)
        trace.times[:] += rng.integers(-20_000, 20_000, len(trace.times))
        companions = {
            name: select(trace, slice(int(rng.choice([0, 1, before, 9999]))))
            for name in traits.companions
            if rng.random() < 0.7
        }
        queries.append(gap(signal, trace, before - 1, absent, cadence, companions))
    return queries


def test_every_answer_is_whole_finite_and_ordered(filler, wavy):
    queries = awkward_queries(wavy, 300)
    for query, (value, lower, upper) in zip(queries, filler.fill(queries), strict=True):
        assert value.shape == lower.shape == upper.shape == (query.count,)
        assert value.dtype == np.float32
        assert np.isfinite([lower, upper]).all()
        assert (lower <= value).all()
        assert (value <= upper).all()
        assert np.abs(value - TRAITS[query.signal].level).max() < 4 * TRAITS[query.signal].spread


def test_an_answer_does_not_depend_on_the_batch(filler, wavy):
    queries = awkward_queries(wavy, 120)
    for query, together in zip(queries, filler.fill(queries), strict=True):
        np.testing.assert_allclose(filler.fill([query])[0], together, atol=0.01)


def test_no_queries_get_no_answers(filler):
    assert filler.fill([]) == []


@pytest.mark.parametrize("cadence", [1, 5, 15, 60])
def test_history_older_than_a_stream_keeps_changes_nothing(filler, wavy, cadence):
    trace = wavy(30 * 1440 // cadence, cadence)
    whole = gap("glucose", trace, len(trace.times) - 5, 3, cadence)
    end = whole.trace.times[-1]
    week = cut(whole.trace, end - 7 * DAY_MS, end + 1)
    fills = filler.fill([whole, whole._replace(trace=week, left=len(week.times) - 2)])
    np.testing.assert_allclose(*fills, atol=1e-3)


@pytest.mark.parametrize("cadence", [1, 5, 15])
def test_curves_are_followed_better_than_by_a_line(filler, wavy, cadence):
    trace, count = wavy(2000, cadence), 30 // cadence
    lefts = range(300, 1900, 23)
    fills = filler.fill([gap("glucose", trace, left, count, cadence) for left in lefts])
    truth = [trace.values[left + 1 : left + 1 + count] for left in lefts]
    lines = [np.linspace(*trace.values[[n, n + count + 1]], count + 2)[1:-1] for n in lefts]
    assert rmse([fill.value for fill in fills], truth) < 0.8 * rmse(lines, truth)


def test_a_gap_is_filled_higher_where_the_stream_drops_out_at_its_other_peaks(filler, wavy):
    wander = lfilter([1], [1, -1.75, 0.77], np.random.default_rng(0).normal(0, 3.5, 2016))
    trace = wavy(2016)._replace(values=(150 + wander).astype(np.float32))
    gaps = Track("glucose", trace, 5, {}, "p", "wanderer").gaps(trace.values > 185)
    lone = [
        gap("glucose", trace, int(trace.times.searchsorted(one.trace.times[one.left])), one.count)
        for one in gaps
    ]
    among_others, alone = (np.hstack(filler.fill(queries)).mean(1) for queries in (gaps, lone))
    value, _, upper = among_others - alone
    assert value > 5
    assert upper > 5


def test_a_constant_signal_is_filled_as_one(filler, wavy):
    paced = wavy(600, 1, level=70, swing=0, noise=0)
    (fill,) = filler.fill([gap("heart_rate", paced, 400, 20, cadence=1)])
    assert fill.value == pytest.approx(70, abs=0.5)


def test_heart_rate_follows_a_companion_through_the_gap(filler, wavy):
    pressure = wavy(900, 1, level=80, swing=4, noise=3)
    noise = np.random.default_rng(1).normal(0, 1, 900).astype(np.float32)
    rate = pressure._replace(values=pressure.values + noise)
    lefts = range(200, 800, 30)
    truth = [rate.values[left + 1 : left + 16] for left in lefts]
    errors = [
        rmse(
            [filler.fill([gap("heart_rate", rate, n, 15, 1, others)])[0].value for n in lefts],
            truth,
        )
        for others in ({"map": pressure}, {})
    ]
    assert errors[0] < 0.75 * errors[1]


def test_memory_does_not_grow_with_the_batch_or_the_trace(filler):
    size = 2_000_000
    times = np.arange(size) * 5 * MINUTE_MS
    trace = Trace(times, np.full(size, 120, np.float32), np.zeros(size, np.int16))
    queries = [GapQuery("glucose", trace, left, 1, 5, {}) for left in range(0, size - 1, 1000)]
    tracemalloc.start()
    filler.fill(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < times.nbytes


def test_serving_imports_no_training_library():
    code = (
        "import sys; from vitalmend.models.cair.runner import CairFiller;"
        "CairFiller().model_name('map');"
        "print({'torch', 'scipy', 'polars', 'onnx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def relabelled(folder, signal, /, **facts):
    model = onnx.load(model_file(SHIPPED, signal))
    onnx.helper.set_model_props(model, {p.key: p.value for p in model.metadata_props} | facts)
    onnx.save(model, model_file(folder, signal))


def test_a_folder_replaces_only_the_models_that_it_holds(filler, tmp_path):
    relabelled(tmp_path, "map", name="ours")
    own = CairFiller(model_dir=tmp_path)
    assert own.model_name("map") == "ours"
    assert own.model_name("glucose") == filler.model_name("glucose")


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"signal": "glucose"}, "trained on glucose, not on map"),
        ({"format_version": "99"}, "model format 99"),
        ({"kind": "ter"}, "not a model from"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_at_once(tmp_path, facts, message):
    relabelled(tmp_path, "map", **facts)
    with pytest.raises(ModelError, match=message):
        CairFiller(model_dir=tmp_path)


def test_a_broken_misnamed_or_absent_model_is_refused_at_once(tmp_path):
    with pytest.raises(ModelError, match="no model folder"):
        CairFiller(model_dir=tmp_path / "absent")
    model_file(tmp_path, "map").write_bytes(b"half a download")
    with pytest.raises(ModelError, match="not a usable ONNX model"):
        CairFiller(model_dir=tmp_path)
    shutil.move(model_file(tmp_path, "map"), tmp_path / "cair-map (1).onnx")
    with pytest.raises(ModelError, match="would not be used"):
        CairFiller(model_dir=tmp_path)


@pytest.mark.parametrize("signal", TRAITS)
def test_a_shipped_model_is_small_has_its_card_and_names_no_source_file(filler, signal):
    path = model_file(SHIPPED, signal)
    card = path.with_suffix(".md").read_text(encoding="utf-8")
    assert path.stat().st_size < 5_000_000
    assert b".py" not in b"".join(node.SerializeToString() for node in onnx.load(path).graph.node)
    assert filler.model_name(signal) in card
    assert "doi:" in card
    assert "cgmacros" not in card
