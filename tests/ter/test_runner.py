import shutil

import numpy as np
import onnx
import pytest

from vitalmend.models.durations import DAY_MS, HOUR_MS, MINUTE_MS
from vitalmend.models.queries import DayCache, EmbeddingQuery, Trace
from vitalmend.models.runtime import SHIPPED, ModelError
from vitalmend.models.ter import features
from vitalmend.models.ter.runner import MODEL_FILE, TerEmbedder


def part(trace, rows):
    return Trace._make(column[rows] for column in trace)


def vector(embedder, trace, cadence=5, cache=None):
    return embedder.embed([EmbeddingQuery(trace, cadence, cache)])[0].vector


def same(expected):
    return pytest.approx(expected, abs=1e-4)


def altered(folder, **metadata):
    model = onnx.load(SHIPPED / MODEL_FILE)
    own = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, own | metadata)
    onnx.save(model, folder / MODEL_FILE)
    return folder


@pytest.mark.parametrize("cadence", [1, 2, 5, 10, 15])
@pytest.mark.parametrize(("length", "days"), [(1, 1), (25 / 24, 2), (3, 3), (7, 7), (7.3, 7)])
def test_any_cadence_and_length(embedder, simulate, cadence, length, days):
    answer = embedder.embed([EmbeddingQuery(simulate(0, length, cadence), cadence)])[0]
    assert np.isfinite(answer.vector).all()
    assert (answer.days, answer.coverage) == (days, pytest.approx(1, abs=0.002))


def test_coverage_counts_gaps_and_not_jitter(embedder, simulate):
    trace = simulate(days=4)
    jitter = np.random.default_rng(0).integers(-40_000, 40_000, len(trace.times))
    jitter[[0, -1]] = 0
    trace = part(trace._replace(times=trace.times + jitter), np.r_[:300, 588 : len(jitter)])
    assert embedder.embed([EmbeddingQuery(trace, 5)])[0].coverage == pytest.approx(0.75, abs=0.002)


def test_under_a_day_is_covered_as_a_share_of_one_day(embedder, simulate):
    answer = embedder.embed([EmbeddingQuery(simulate(days=0.25), 5)])[0]
    assert (answer.days, answer.coverage) == (1, pytest.approx(0.25))


def test_odd_histories_give_finite_vectors_whatever_else_is_in_the_batch(embedder):
    random, queries = np.random.default_rng(0), []
    for _ in range(150):
        count = int(random.choice([1, 2, 30, 3000]))
        steps = random.choice(
            [1, MINUTE_MS, 15 * MINUTE_MS, 3 * DAY_MS], count, p=[0.1, 0.5, 0.399, 0.001]
        )
        times = random.integers(-(10**12), 2 * 10**12) + steps.cumsum()
        values = random.choice([13, 40, 100, 400, 1000], random.choice([1, count])) * np.ones(count)
        offsets = random.choice([-720, 0, 345, 840], random.choice([1, count])) * np.ones(count)
        queries.append(EmbeddingQuery(Trace(times, values.astype("f4"), offsets.astype("i2")), 5))
    for query, answer in zip(queries, embedder.embed(queries), strict=True):
        assert np.isfinite(answer.vector).all()
        assert 1 <= answer.days <= 7
        assert 0 < answer.coverage <= 1
        assert answer.vector == pytest.approx(embedder.embed([query])[0].vector, rel=1e-3, abs=1e-3)
    assert embedder.embed([]) == []


def test_exactly_the_last_seven_days_count(embedder, simulate):
    trace = simulate(days=7.5)
    week = vector(embedder, part(trace, slice(-2016, None)))
    assert np.array_equal(vector(embedder, trace), week)
    assert not np.array_equal(vector(embedder, part(trace, slice(-2015, None))), week)


@pytest.mark.parametrize("length", [0.2, 1, 1.7, 7])
def test_every_reading_is_counted_once(simulate, length):
    trace = simulate(days=length)
    days = features.to_days(features.to_grids([trace]))
    assert ((days.levels > 0).sum(axis=2) * days.shares).sum() == pytest.approx(len(trace.times))


def test_it_follows_the_local_clock(embedder, simulate):
    trace = simulate()
    abroad = Trace(trace.times - 345 * MINUTE_MS, trace.values, trace.utc_offsets + 345)
    assert np.array_equal(vector(embedder, abroad), vector(embedder, trace))
    night_shift = trace._replace(utc_offsets=trace.utc_offsets + 600)
    assert vector(embedder, night_shift) != pytest.approx(vector(embedder, trace), abs=0.01)


def test_autumns_repeated_hour_is_averaged_on_the_clock():
    times = 3 * HOUR_MS + np.arange(18) * 5 * MINUTE_MS
    values, offsets = np.repeat([100, 140], [12, 6]), np.repeat([60, 0], [12, 6])
    grids = features.to_grids([Trace(times, values.astype("f4"), offsets.astype("i2"))])
    assert features.to_days(grids).levels[0, 0, -13:].tolist() == [0] + [120] * 6 + [100] * 6


def test_a_slower_or_lossy_sensor_moves_a_vector_far_less_than_another_person(embedder, simulate):
    traces = [simulate(person) for person in range(12)]
    kept = np.random.default_rng(0).random(2016) > 0.3
    whole, slow, lossy = (
        np.stack([vector(embedder, part(trace, rows), cadence) for trace in traces])
        for rows, cadence in ((slice(None), 5), (slice(2, None, 3), 15), (kept, 5))
    )
    between = np.median(np.linalg.norm(whole - np.roll(whole, 1, axis=0), axis=1))
    for changed in (slow, lossy):
        assert np.median(np.linalg.norm(changed - whole, axis=1)) < 0.15 * between


def test_an_hourly_update_encodes_two_days_and_the_cache_changes_no_vector(embedder, simulate):
    trace, cache, encoded = simulate(days=8), DayCache(), []
    for end in range(2016, 2304, 12):
        before = embedder.days_encoded
        cached = vector(embedder, part(trace, slice(end)), cache=cache)
        encoded.append(embedder.days_encoded - before)
        assert cached == same(vector(embedder, part(trace, slice(end))))
        assert 0 < len(cache.content) < 2048
    assert sorted(encoded) == [2] * 22 + [3, 8]  # the first time, and once after midnight


def test_a_late_reading_refreshes_its_day(embedder, simulate):
    trace, cache = simulate(), DayCache()
    trace.values[900] = 390
    without = vector(embedder, part(trace, np.arange(2016) != 900), cache=cache)
    before = embedder.days_encoded
    refreshed = vector(embedder, trace, cache=cache)
    assert embedder.days_encoded - before == 3
    assert refreshed == same(vector(embedder, trace))
    assert refreshed != same(without)


def test_one_cache_may_serve_many_queries_of_a_batch(embedder, simulate):
    trace, cache = simulate(days=12), DayCache()
    traces = [part(trace, slice(end)) for end in range(288, 3456, 36)]
    answers = embedder.embed([EmbeddingQuery(history, 5, cache) for history in traces])
    for history, answer in zip(traces, answers, strict=True):
        assert answer.vector == same(vector(embedder, history))
    assert len(cache.content) < 2048


def test_another_models_cache_is_not_used(embedder, simulate, tmp_path):
    other, cache = TerEmbedder(model_dir=altered(tmp_path, note="retrained")), DayCache()
    vector(embedder, simulate(), cache=cache)
    vector(other, simulate(), cache=cache)
    assert other.days_encoded == 8
    assert other.model_name != embedder.model_name


def test_a_folder_without_a_ter_file_leaves_the_shipped_model(embedder, tmp_path):
    assert TerEmbedder(model_dir=tmp_path).model_name == embedder.model_name
    with pytest.raises(ModelError, match="no model folder"):
        TerEmbedder(model_dir=tmp_path / "mistyped")


@pytest.mark.parametrize(
    ("metadata", "message"),
    [({"kind": "cair"}, "not a TER model"), ({"format_version": "99"}, "has TER format 99")],
)
def test_a_model_of_another_kind_or_format_is_refused(tmp_path, metadata, message):
    with pytest.raises(ModelError, match=message):
        TerEmbedder(model_dir=altered(tmp_path, **metadata))


def test_a_file_that_is_no_model_is_refused(tmp_path):
    shutil.copy(SHIPPED / "ter.md", tmp_path / MODEL_FILE)
    with pytest.raises(ModelError, match="not a usable ONNX model"):
        TerEmbedder(model_dir=tmp_path)


def test_the_shipped_card_is_of_the_shipped_model(embedder):
    assert embedder.model_name in (SHIPPED / "ter.md").read_text(encoding="utf-8")
