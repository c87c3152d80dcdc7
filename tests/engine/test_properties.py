"""Seeded properties: batching, restarts and disorder change nothing that matters."""

import random
from datetime import timedelta

import msgspec
import numpy as np
import polars as pl
import pytest

from tests.engine import scenarios
from tests.engine.scenarios import arrivals, assert_same, disturbed, episodes, play, trace, ward
from vitalmend.models.queries import Fill
from vitalmend.stream.config import EngineConfig
from vitalmend.stream.inputs.recording import SCHEMA, Recording
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.offline.filling import fill_series
from vitalmend.stream.offline.series import clean

seeds = pytest.mark.parametrize("seed", range(6))


class StraightLines:
    """Fills that depend on a gap's two ends alone, so that even they must survive disorder."""

    def model_name(self, signal):
        return "straight"

    def companions(self, signal):
        return ()

    def fill(self, queries):
        lines = (np.linspace(*q.trace.values[q.left : q.left + 2], q.count + 2) for q in queries)
        return [Fill(line[1:-1], line[1:-1] - 9, line[1:-1] + 9) for line in lines]


def with_fast_feed(rng, readings):
    every = rng.choice([1, 5, 20, 30])
    seconds = [s for s in range(0, 1500, every) if not 600 < s < 600 + rng.choice([100, 400])]
    fast = [scenarios.reading(s / 60, 60.0 + s % 17, "map", "fast") for s in seconds]
    return sorted(readings + fast, key=lambda one: one.time)


def ending_calmly(readings):
    """An alarm that late data contradict is held until the next reading, so give each one more."""
    last = {(one.subject, one.signal): one for one in sorted(readings, key=lambda r: r.time)}
    later = timedelta(minutes=5)
    return [msgspec.structs.replace(r, time=r.time + later, value=100.0) for r in last.values()]


@seeds
def test_any_batching_gives_the_same_messages(new_engine, seed):
    rng = random.Random(seed)
    feed = arrivals(disturbed(rng, with_fast_feed(rng, ward(rng, 150))))
    whole = play(new_engine(), feed)
    assert all(whole[topic] for topic in ("traces", "alerts", "burden"))
    assert_same(play(new_engine(), feed, lambda: rng.choice([1, 2, 7, 90])), whole)


@seeds
def test_a_restore_at_any_point_gives_the_same_messages(new_engine, seed):
    rng = random.Random(seed)
    readings = with_fast_feed(rng, ward(rng, 150))
    feed = arrivals(disturbed(rng, readings) if seed % 2 else readings)
    assert_same(play_with_restarts(new_engine, feed, rng, 30), play(new_engine(), feed))


@pytest.mark.parametrize("seed", range(2))
def test_restores_stay_exact_once_the_history_rolls(seed):
    rng = random.Random(seed)
    feed = arrivals(scenarios.wandering(rng, "a", "glucose", 6000))

    def new_engine():
        return Engine(EngineConfig(), StraightLines(), None)

    assert feed[-1].reading.time - feed[0].reading.time > timedelta(days=21)
    assert_same(play_with_restarts(new_engine, feed, rng, 200), play(new_engine(), feed))


def play_with_restarts(new_engine, feed, rng, most):
    """Keep only the newest of each stored part, as compaction does, and restart from those."""
    messages, stored, engine, done = play(new_engine(), []), {}, new_engine(), 0
    while done < len(feed):
        again, size = rng.randint(0, min(done, 5)), rng.randint(1, most)
        for topic, published in play(engine, feed[done - again : done + size]).items():
            messages[topic] += published
        done += size
        for subject, parts in engine.take_changes().items():
            merged = stored.get(subject, {}) | parts
            stored[subject] = {name: part for name, part in merged.items() if part is not None}
        if rng.random() < 0.5:
            if rng.random() < 0.2:
                stored = {subject: engine.snapshot(subject) for subject in stored}
            engine = new_engine()
            for subject, parts in stored.items():
                engine.restore(subject, parts)
    return messages


@seeds
def test_disorder_leaves_the_same_points_and_measured_episodes(new_engine, seed):
    rng = random.Random(seed)
    readings = ward(rng, 120)
    ending = ending_calmly(readings)
    calm = play(new_engine(), arrivals(readings + ending))
    rough = play(new_engine(), arrivals(disturbed(rng, readings) + ending))

    def points(messages):
        return [
            (p.subject, p.signal, p.time, p.status, p.until, p.final, p.model or p.value)
            for p in trace(messages)
        ]

    def measured(messages):
        # A fill's value decides the episodes that lie near it, and may differ.
        fills = [p for p in trace(messages) if p.status == "filled"]
        near = timedelta(hours=2)
        return [
            (e.subject, e.kind, e.start, e.end, e.end_reason, e.extreme, e.measured_minutes)
            for e in episodes(messages)
            if not any(
                (p.subject, p.signal) == (e.subject, e.signal)
                and e.start - near <= p.time <= (e.end or p.time) + near
                for p in fills
            )
        ]

    assert points(rough) == points(calm)
    assert measured(rough) == measured(calm)


@pytest.mark.parametrize("seed", range(25))
def test_disorder_leaves_every_episode_the_same_if_the_fills_are(seed):
    rng = random.Random(seed)
    readings = ward(rng)
    ending = ending_calmly(readings)

    def outcome(feed):
        messages = play(Engine(EngineConfig(), StraightLines(), None), arrivals(feed + ending))
        found = episodes(messages)
        starts = {e.id: e.start for e in found}
        return [(p.time, p.status, p.value, p.until, p.final) for p in trace(messages)], [
            (
                e.subject,
                e.kind,
                e.start,
                e.end,
                e.end_reason,
                e.extreme,
                e.probability,
                e.measured_minutes,
                e.filled_minutes,
                e.parent_id and starts[e.parent_id],
            )
            for e in found
        ]

    points, found = outcome(readings)
    assert len(found) > 20
    assert outcome(disturbed(rng, readings)) == (points, found)


@seeds
def test_whole_recordings_are_cleaned_and_filled_like_live_feeds(seed):
    rng = random.Random(seed)
    readings = sorted(disturbed(rng, ward(rng)), key=lambda one: one.time)
    readings = with_fast_feed(rng, readings)
    readings += ending_calmly(readings)
    engine = Engine(EngineConfig(), StraightLines(), None)
    play(engine, arrivals(readings))

    rows = [
        (r.subject, r.signal, r.time, 0)
        + ((None, "low") if r.value == "low" else (r.value, None))
        + (None, None, None, None, None, "test", row)
        for row, r in enumerate(readings)
    ]
    series, _ = clean(Recording(pl.DataFrame(rows, SCHEMA, orient="row")))
    for one, whole in zip(series, fill_series(series, StraightLines(), 60), strict=True):
        live = engine.streams[one.subject][one.signal].history.columns()
        kept = whole.times >= live.times[0]
        np.testing.assert_array_equal(whole.times[kept], live.times)
        np.testing.assert_array_equal(whole.cadences[kept], live.cadences)
        np.testing.assert_allclose(whole.levels[kept], live.levels, atol=0.11)
