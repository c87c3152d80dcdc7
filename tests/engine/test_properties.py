"""Seeded properties: batching, restarts and disorder change nothing that matters."""

import random
from datetime import timedelta

import msgspec
import numpy as np
import polars as pl
import pytest

from tests.engine import scenarios
from tests.engine.scenarios import (
    arrivals,
    assert_same,
    disturbed,
    episodes,
    now_and_then_late,
    play,
    trace,
    ward,
    with_second_sensor,
)
from vitalmend.models.queries import Fill
from vitalmend.stream.config import EngineConfig
from vitalmend.stream.inputs.recording import SCHEMA, Recording
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.offline.filling import fill_series
from vitalmend.stream.offline.series import clean
from vitalmend.stream.offline.table import filled_table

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
    later, replace = timedelta(minutes=5), msgspec.structs.replace
    return [replace(r, time=r.time + later, value=100.0, corrects=False) for r in last.values()]


@seeds
def test_any_batching_gives_the_same_messages(new_engine, forecaster, seed):
    rng = random.Random(seed)
    feed = arrivals(now_and_then_late(rng, ward(rng, 150)) if seed % 2 else ward(rng, 150))
    forecaster = None if seed % 2 else forecaster
    whole = play(new_engine(forecaster), feed)
    assert all(whole[topic] for topic in ("traces", "alerts", "burden"))
    cut = play(new_engine(forecaster), feed, lambda: rng.choice([1, 2, 7, 90]))
    for messages in (whole, cut):
        messages["alerts"].sort(key=lambda alert: (alert.revision, alert.id))
    assert_same(cut, whole)


@pytest.mark.parametrize("seed", range(8))
def test_a_restore_at_any_point_gives_the_same_messages(new_engine, forecaster, seed):
    rng = random.Random(seed)
    readings = with_fast_feed(rng, ward(rng, 100))
    readings = with_second_sensor(rng, readings) if seed % 4 > 1 else readings
    feed = arrivals(disturbed(rng, readings) if seed % 2 else readings)
    assert_restarts_change_nothing(lambda: new_engine(forecaster), feed, rng, 30)


@pytest.mark.parametrize("seed", range(2))
def test_restores_stay_exact_once_the_history_rolls(seed):
    rng = random.Random(seed)
    readings = scenarios.wandering(rng, "a", "glucose", 4000)
    feed = arrivals(with_second_sensor(rng, readings) if seed else readings)
    assert feed[-1].reading.time - feed[0].reading.time > timedelta(days=14)
    assert_restarts_change_nothing(straight_engine, feed, rng, 200)


def straight_engine():
    return Engine(EngineConfig(), StraightLines(), None)


def assert_restarts_change_nothing(new_engine, feed, rng, most):
    """Keep only the newest of each stored part, as compaction does, and restart from those."""
    stored, engine, unbroken, done = {}, new_engine(), new_engine(), 0
    while done < len(feed):
        again, size = rng.randint(0, min(done, 5)), rng.randint(1, most)
        expected = play(unbroken, feed[done : done + size])
        assert_same(play(engine, feed[done - again : done + size]), expected)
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


@pytest.mark.parametrize("seed", range(20))
def test_disorder_leaves_every_episode_and_burden_the_same_if_the_fills_are(seed):
    rng = random.Random(seed)
    readings = ward(rng, 200)
    readings = with_second_sensor(rng, readings) if seed % 2 else readings
    ending = ending_calmly(readings)

    def outcome(feed):
        sizes = [None, lambda: rng.choice([1, 3, 50])][seed % 3 > 0]
        messages = play(straight_engine(), arrivals(feed + ending), sizes)
        found = episodes(messages)
        starts = {e.id: e.start for e in found}
        days = scenarios.newest(messages["burden"], lambda day: (day.subject, day.signal, day.time))
        return (
            [(p.time, p.status, p.value, p.until, p.final) for p in trace(messages)],
            [
                (
                    *(e.subject, e.kind, e.start, e.end, e.end_reason, e.extreme, e.probability),
                    *(e.measured_minutes, e.filled_minutes, e.parent_id and starts[e.parent_id]),
                )
                for e in found
            ],
            {key: (day.coverage, day.measured, day.with_fills) for key, day in days.items()},
        )

    points, found, days = outcome(readings)
    assert len(found) > 15
    rough_points, rough_found, rough_days = outcome(disturbed(rng, readings))
    assert (rough_points, rough_found) == (points, found)
    # A source that led for a while, or a reading since withdrawn, may leave an hour more.
    assert seed % 2 or rough_days == days


@seeds
def test_whole_recordings_are_cleaned_and_filled_like_live_feeds(seed):
    rng = random.Random(seed)
    readings = with_fast_feed(rng, sorted(disturbed(rng, ward(rng)), key=lambda one: one.time))
    readings = with_second_sensor(rng, readings) if seed % 2 else readings
    for place in rng.sample(range(len(readings) - 1), 30):
        if (one := readings[place]).subject != "fast" and not one.corrects:
            value = rng.choice([0.0, 2000.0, 6.1, 99.0])
            readings.insert(place + 1, msgspec.structs.replace(one, value=value))
    falling = [*[110.0, 112.0] * 12, 80.0, 60.0, 41.0, 32.0, 30.0, 110.0, 25.0, 110.0]
    readings += scenarios.steady(falling, subject="unitless") + ending_calmly(readings)
    engine = straight_engine()
    messages = play(engine, arrivals(readings))

    series, rejected = clean(as_recording(readings))
    assert sorted((r.offset, r.reason) for r in rejected) == sorted(
        (r.offset, r.reason) for r in messages["rejected"]
    )
    assert {r.reason for r in rejected} >= {"conflict", "ambiguous_unit", "impossible_value"}
    filled = fill_series(series, StraightLines(), 60)
    table = filled_table(series, filled, "default", {})
    assert table.select("subject", "signal", "time", "status").rows() == [
        (p.subject, p.signal, p.time, p.status) for p in trace(messages)
    ]
    for one, whole in zip(series, filled, strict=True):
        live = engine.streams[one.subject][one.signal].history.columns()
        kept = whole.times >= live.times[0]
        np.testing.assert_array_equal(whole.times[kept], live.times)
        np.testing.assert_array_equal(whole.cadences[kept], live.cadences)
        np.testing.assert_allclose(whole.levels[kept], live.levels, atol=0.11)


def as_recording(readings):
    rows = [
        {"subject": r.subject, "signal": r.signal, "time": r.time, "utc_offset": 0, "row": row}
        | {"source": r.source, "corrects": r.corrects, "origin": "test"}
        | ({"bound": "low"} if r.value == "low" else {"value": r.value})
        for row, r in enumerate(readings)
    ]
    return Recording(pl.DataFrame(rows, SCHEMA))
