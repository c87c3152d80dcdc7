"""Limits, eviction, failing models, and what the state costs."""

import gc
import random
import sys
import tracemalloc

import pytest

from tests.engine.scenarios import arrivals, at, episodes, ms, play, reading, steady, trace
from vitalmend.models.durations import DAY_MS
from vitalmend.stream.config import EngineConfig
from vitalmend.stream.live.engine import Engine


def month_of_readings(days, every=5, signal="glucose", middle=140, swing=9):
    rng, level, values = random.Random(0), middle, []
    for _ in range(days * 1440 // every):
        level += rng.gauss(0, swing) + 0.02 * (middle - level)
        values.append(None if rng.random() < 0.01 else float(max(40, round(level))))
    return arrivals(steady(values, every=every, signal=signal))


def test_memory_is_flat_after_the_seventh_day(new_engine):
    feed, engine, held = month_of_readings(30), new_engine(), []
    per_day = len(feed) // 30
    tracemalloc.start()
    try:
        for day in range(30):
            engine.process(feed[day * per_day : (day + 1) * per_day], None)
            engine.take_changes()
            gc.collect()
            sys._clear_type_cache()  # it keeps the names that datetime looks methods up by
            ours = tracemalloc.take_snapshot().filter_traces(
                [tracemalloc.Filter(True, "*/stream/*")]
            )
            held.append(sum(stat.size for stat in ours.statistics("filename")))
    finally:
        tracemalloc.stop()
    assert held[7] > held[1] + 10_000
    assert max(held[20:]) < 1.1 * max(held[8:14])


@pytest.mark.parametrize(("signal", "every", "middle"), [("glucose", 5, 150), ("map", 1, 72)])
def test_state_costs_under_300_bytes_a_reading_even_one_at_a_time(
    new_engine, signal, every, middle
):
    feed = month_of_readings(9 if every == 5 else 2, every, signal, middle, middle / 20)
    engine, written = new_engine(), 0
    for arrival in feed:
        engine.process([arrival], ms(20 * 1440))
        for name, part in engine.take_changes()["p"].items():
            written += len(name) + len(part or b"") + 40  # the rest of a key, and Kafka's framing
    assert written / len(feed) <= 300


def test_a_fast_feed_keeps_little_more_than_a_slow_one_and_still_knows_its_old_lows(new_engine):
    engine, seconds = new_engine(), range(0, 12 * 3600, 20)
    feed = [reading(s / 60, 45.0 if s == 3620 else 100.0 + s % 7) for s in seconds]
    messages = play(engine, arrivals([*feed, reading(60.5, 100.0), reading(70.1, 100.0)]))
    assert sum(map(len, engine.snapshot("p").values())) < 30 * 12 * 60
    assert [(e.kind, e.extreme) for e in episodes(messages)] == [("urgent_low", 45)]
    assert {point.status for point in messages["traces"]} == {"measured"}


def test_the_changes_add_up_to_a_few_parts_through_late_days_and_wrong_years(new_engine):
    rng, engine, stored, counts = random.Random(1), new_engine(), {}, []
    unwritten = {"glucose/notes": None}  # until there is something to note
    minutes = [*range(0, 10 * 1440, 15), 400 * 1440, *range(10 * 1440, 12 * 1440, 15)]
    for offset, minute in enumerate(minutes):
        late_by = rng.choice([0] * 20 + [1447, 4007])
        taken = reading(minute - late_by, rng.choice([60.0, 60.0, 110.0]), recorded=True)
        engine.process(arrivals([taken], offset), None)
        stored |= engine.take_changes().get("p", {})
        stored = {name: part for name, part in stored.items() if part}
        assert stored | unwritten == engine.snapshot("p") | unwritten
        counts.append(len(stored))
        if rng.random() < 0.05:
            engine.restore("p", stored)
    assert 10 <= max(counts) <= 18


def test_a_flood_of_withdrawals_is_refused(new_engine):
    feed = [reading(second / 60, None, corrects=True) for second in range(6000)]
    engine = new_engine()
    play(engine, arrivals([reading(100, 110.0)]))
    messages = play(engine, arrivals(feed, 1), lambda: 1000)
    assert {one.reason for one in messages["rejected"]} == {"too_large"}


def test_a_stream_silent_for_seven_days_is_dropped_with_all_its_state(new_engine):
    engine = new_engine()
    play(engine, arrivals(steady([110.0] * 80 + [60.0] * 3)), now=ms(410))
    stored = {name for name, part in engine.take_changes()["p"].items() if part}
    engine.tick(ms(410) + 7 * DAY_MS)
    assert engine.stream_count == 1
    ended = engine.tick(ms(411) + 7 * DAY_MS).alerts
    assert {(a.kind, a.end_reason) for a in ended} == {
        ("hypo_l1", "signal_lost"),
        ("no_data", "signal_lost"),
    }
    assert (engine.stream_count, engine.streams) == (0, {})
    deleted = engine.take_changes()["p"]
    assert set(deleted) >= stored
    assert set(deleted.values()) == {None}


def test_revisions_do_not_go_down_after_a_subject_is_forgotten(new_engine):
    engine = new_engine()
    feed = steady([50.0] * 4)
    before = play(engine, arrivals(feed))["alerts"] + engine.forget("p").alerts
    after = play(engine, arrivals(feed, len(feed)))["alerts"]
    assert max(a.revision for a in before) < min(a.revision for a in after)


def test_a_timers_alert_is_repeated_by_a_restore_and_ended_by_the_next_reading(new_engine):
    engine, successor = new_engine(), new_engine()
    play(engine, arrivals(steady([110.0] * 5)), now=ms(20))
    raised = engine.tick(ms(41)).alerts
    assert successor.restore("p", engine.snapshot("p")).alerts == raised
    (ended,) = play(successor, arrivals([reading(45, 110.0)], 5), now=ms(45))["alerts"]
    assert (ended.id, ended.state) == (raised[0].id, "ended")
    assert ended.revision > raised[0].revision


def test_streams_past_the_limit_are_rejected_and_the_others_go_on(new_engine):
    feed = [reading(minute, 110.0, subject=name) for minute in (0, 5) for name in "abc"]
    messages = play(new_engine(max_streams=2), arrivals(feed))
    assert [(r.subject, r.reason) for r in messages["rejected"]] == [("c", "too_many_streams")] * 2
    assert len(messages["traces"]) == 4


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"value": float("nan")}, "invalid_value"),
        ({"value": 1e300}, "impossible_value"),
        ({"value": 22.0}, "ambiguous_unit"),
        ({"value": 112.0, "unit": "mmol/L"}, "impossible_value"),
        ({"value": 112.0, "unit": "g"}, "unknown_unit"),
        ({"value": 0.0, "signal": "map"}, "no_signal"),
        ({"value": "low", "signal": "map"}, "invalid_value"),
        ({"value": 1.0, "signal": "ketones"}, "unknown_signal"),
    ],
)
def test_an_unusable_value_is_rejected_with_its_reason(new_engine, fields, reason):
    messages = play(new_engine(), arrivals([reading(0, **fields), reading(5, 110.0)]))
    assert [(r.reason, r.offset) for r in messages["rejected"]] == [(reason, 0)]
    assert [p.time for p in messages["traces"]] == [at(5)]
    assert not episodes(messages)


@pytest.mark.parametrize("fault", ["raises", "not finite"])
def test_a_gap_that_the_model_fails_on_is_missing_and_alerts_go_on(filler, fault):
    class FailsOnLows:
        model_name, companions = filler.model_name, filler.companions

        def fill(self, queries):
            fills = filler.fill(queries)
            for query, fill in zip(queries, fills, strict=True):
                if query.trace.values[-1] < 70 and fault == "raises":
                    raise RuntimeError
                if query.trace.values[-1] < 70:
                    fill.value[0] = float("nan")
            return fills

    low = steady([80.0] * 6 + [None, 60.0, 60.0, 60.0], subject="low")
    calm = steady([80.0] * 6 + [None, 80.0, 80.0, 80.0], subject="calm")
    engine = Engine(EngineConfig(), FailsOnLows(), None)
    messages = play(engine, arrivals(low + calm))
    added = {p.subject: p.status for p in trace(messages) if p.time == at(30)}
    assert added == {"low": "missing", "calm": "filled"}
    assert engine.counters.model_failures == 1
    assert [(e.subject, e.kind, e.live) for e in episodes(messages)] == [("low", "hypo_l1", True)]


def test_a_mass_silence_is_raised_a_few_streams_at_a_time(new_engine):
    engine = new_engine()
    play(engine, arrivals([reading(0, 110.0, subject=name) for name in "abcde"]), now=ms(0))
    ticks = [[alert.subject for alert in engine.tick(ms(30), most=2).alerts] for _ in range(4)]
    assert ticks == [["a", "b"], ["c", "d"], ["e"], []]
