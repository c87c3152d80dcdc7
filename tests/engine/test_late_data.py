"""Duplicates, late readings, changes of clock and cadence, and feeds faster than one a minute."""

import random
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.engine.scenarios import (
    arrivals,
    at,
    episodes,
    ms,
    newest,
    play,
    reading,
    steady,
    trace,
    wandering,
)
from vitalmend.stream.readings import Arrival, Reading, position_of

CALM = [110.0] * 8


def statuses(messages, first=0):
    """Each point that stands, as (minute, status), from minute `first` on."""
    points = [((p.time - at(0)).total_seconds() / 60, p.status) for p in trace(messages)]
    return [point for point in points if point[0] >= first]


def test_a_gap_is_filled_at_close_and_revised_once(new_engine):
    feed = arrivals(steady([*CALM, None, None, 130.0, 135.0, 138.0, 140.0, 141.0]))
    engine = new_engine()
    steps = [engine.process([one], None).traces for one in feed]
    fills = [[(p.time, p.final) for p in step if p.status == "filled"] for step in steps]
    assert fills[8] == [(at(40), False), (at(45), False)]
    assert fills[10] == [(at(40), True), (at(45), True)]
    assert sum(map(len, fills)) == 4
    for point in steps[10][1:]:
        assert point.lower < point.value < point.upper
        assert 105 < point.value < 135
        assert point.gap_minutes == 10


@pytest.mark.parametrize(("absent", "status"), [(12, "filled"), (13, "missing")])
def test_sixty_absent_minutes_are_the_most_that_is_filled(new_engine, absent, status):
    messages = play(new_engine(), arrivals(steady([*CALM, *[None] * absent, 110.0])))
    added = [p for p in trace(messages) if p.status != "measured"]
    assert [p.status for p in added] == [status] * (absent if status == "filled" else 1)
    if status == "missing":
        assert (added[0].time, added[0].value, added[0].until) == (at(40), None, at(105))


def test_a_late_reading_retracts_its_fill_and_the_rest_is_refilled(new_engine):
    feed = [*steady([*CALM, None, None, None, *CALM]), reading(45.5, 150.0)]
    messages = play(new_engine(), arrivals(feed))
    assert statuses(messages, 35)[:5] == [
        (35, "measured"),
        (40.25, "filled"),
        (45.5, "measured"),
        (50.25, "filled"),
        (55, "measured"),
    ]
    assert all(p.value > 115 for p in trace(messages) if p.status == "filled")


def test_repeats_and_later_copies_publish_nothing(new_engine):
    engine = new_engine()
    play(engine, arrivals(steady(CALM)))
    again = [reading(35, 110.0), reading(35.2, 111.0), reading(10, 110.0), reading(10.1, 110.0)]
    assert not any(play(engine, arrivals(again, 8)).values())


def test_another_value_at_a_known_time_is_rejected(new_engine):
    messages = play(new_engine(), arrivals([*steady(CALM), reading(10, 60.0)]))
    assert [r.reason for r in messages["rejected"]] == ["conflict"]
    assert {p.value for p in trace(messages)} == {110}


def test_a_backfill_in_one_message_is_published_as_a_whole_with_the_same_result(new_engine):
    feed = wandering(random.Random(1), "p", "glucose", 2500)
    now = round(feed[-1].time.timestamp() * 1000)
    in_one = [Arrival(one, position_of(0, index), "test", 0) for index, one in enumerate(feed)]
    whole, singly = (
        play(new_engine(max_gap_minutes=0), own, now=now) for own in (in_one, arrivals(feed))
    )

    def outcome(messages):
        days = newest(messages["burden"], lambda day: day.time)
        return (
            [(p.time, p.status, p.value) for p in trace(messages)],
            [(e.kind, e.start, e.end, e.measured_minutes, e.live) for e in episodes(messages)],
            {time: day.measured for time, day in days.items()},
        )

    assert feed[-1].time - feed[0].time > timedelta(days=8)
    assert outcome(whole) == outcome(singly)
    assert len(whole["alerts"]) < len(singly["alerts"]) / 5
    assert whole["embeddings"][-1].time > feed[-1].time - timedelta(hours=1)


def test_a_large_activity_count_is_kept_and_its_repeat_is_no_conflict(new_engine):
    engine, counts = new_engine(), [30_000.0, 30_000.0, 999_999.0, 12.4]
    feed = [reading(max(step - 1, 0), one, "activity") for step, one in enumerate(counts)]
    messages = play(engine, arrivals(feed))
    assert (messages["rejected"], [p.value for p in trace(messages)]) == ([], counts[1:])
    kept = engine.streams["p"]["activity"].history.trace().values
    assert kept.tolist() == pytest.approx(counts[1:], rel=0.002)


def test_an_earlier_copy_replaces_a_reading_to_the_microsecond(new_engine):
    first = Reading("p", "glucose", at(40) + timedelta(microseconds=123_456), 110.0)
    copy = Reading("p", "glucose", first.time - timedelta(seconds=4), 111.0)
    messages = play(new_engine(), arrivals([*steady(CALM), first, *steady(CALM, 45), copy]))
    assert [(p.time, p.value) for p in trace(messages)][8:10] == [(copy.time, 111), (at(45), 110)]


def test_an_id_stays_when_late_data_move_the_start(new_engine):
    feed = [*steady([*CALM, *[None] * 14, 60.0, 60.0, 60.0, *CALM]), reading(105, 62.0)]
    messages = play(new_engine(), arrivals(feed))
    (low,) = episodes(messages)
    assert (low.start, low.measured_minutes, low.live) == (at(105), 20, False)
    assert len({alert.id for alert in messages["alerts"] if alert.kind == "hypo_l1"}) == 1


def test_of_two_episodes_that_merge_one_is_retracted(new_engine):
    feed = steady([*CALM, *[60.0] * 3, *[None] * 13, *[60.0] * 3, *CALM])
    engine = new_engine()
    messages = play(engine, arrivals(feed))
    assert [e.end_reason for e in episodes(messages)] == ["signal_lost", "recovered"]
    backfill = play(engine, arrivals(steady([60.0] * 13, 55), len(feed)))["alerts"]
    assert not any(alert.live for alert in backfill)
    messages["alerts"] += backfill
    (low,) = (e for e in episodes(messages) if e.kind == "hypo_l1")
    assert (low.start, low.end, low.measured_minutes) == (at(40), at(135), 95)


def test_a_late_reading_does_not_clear_a_live_alarm_but_the_next_one_may(new_engine):
    engine = new_engine()
    late = reading(47, 90.0), reading(48, 91.0)
    feed = arrivals([*steady([*CALM, 65.0, 65.0, 65.0]), *late, reading(55, 95.0)])
    assert [a.live for a in play(engine, feed[:11], now=ms(51))["alerts"]] == [True]
    assert play(engine, feed[11:13], now=ms(52))["alerts"] == []
    assert [a.state for a in play(engine, feed[13:], now=ms(55))["alerts"]] == ["retracted"]


def test_a_late_reading_corrects_every_burden_that_it_touches(new_engine):
    engine = new_engine()
    feed = steady([110.0] * 20 + [None] + [110.0] * 500)
    before = {day.time: day for day in play(engine, arrivals(feed))["burden"]}
    after = play(engine, arrivals([reading(100, 60.0)], len(feed)))["burden"]
    touched = [time for time in before if at(100) <= time < at(100 + 1440)]
    assert len(touched) == 24
    assert [day.time for day in after if day.measured["below_70"] > 0] == touched
    assert all(day.revision > before[day.time].revision for day in after)


@pytest.mark.parametrize(("days", "rejected"), [(6.99, []), (7.01, ["too_late"])])
def test_a_reading_may_be_seven_days_late(new_engine, days, rejected):
    feed = [*steady([110.0] * 8, days * 1440 - 35), reading(0, 100.0)]
    messages = play(new_engine(), arrivals(feed))
    assert [r.reason for r in messages["rejected"]] == rejected
    assert len([p for p in trace(messages) if p.status == "measured"]) == 9 - len(rejected)


def test_a_reading_from_the_future_moves_nothing(new_engine):
    feed = [*steady(CALM), reading(600, 45.0), reading(40, 110.0)]
    messages = play(new_engine(), arrivals(feed), now=ms(40))
    assert [r.reason for r in messages["rejected"]] == ["future_time"]
    assert [a.kind for a in messages["alerts"]] == ["data_fault"]
    assert statuses(messages) == [(minute, "measured") for minute in range(0, 45, 5)]


def test_a_slower_sensor_leaves_no_fills_and_its_own_gaps_are_found(new_engine):
    feed = steady(CALM) + steady([110.0] * 6 + [None, 110.0], 50, every=15)
    added = [p for p in statuses(play(new_engine(), arrivals(feed))) if p[1] != "measured"]
    assert added == [(140, "filled")]


@pytest.mark.parametrize("day", ["2026-03-29", "2026-10-25"])
def test_a_clock_change_makes_no_gap_and_loses_no_reading(new_engine, day):
    zone = ZoneInfo("Europe/Berlin")
    first = datetime.fromisoformat(f"{day}T00:00:00Z") - timedelta(hours=2)
    times = [first + timedelta(minutes=5 * step) for step in range(72)]
    feed = [Reading("p", "glucose", time.astimezone(zone), 110.0) for time in times]
    points = trace(play(new_engine(), arrivals(feed)))
    assert [(p.time, p.status) for p in points] == [(time, "measured") for time in times]
    assert {p.utc_offset_minutes for p in points} == {60, 120}


def test_a_silence_of_years_starts_a_new_history(new_engine):
    later = 5 * 365 * 1440
    engine = new_engine()
    messages = play(engine, arrivals(steady([*CALM, 60.0, 60.0, 60.0]) + steady(CALM, later)))
    assert [(p.time, p.until) for p in trace(messages) if p.value is None] == [(at(55), at(later))]
    assert [e.end_reason for e in episodes(messages)] == ["signal_lost"]
    assert len(engine.streams["p"]["glucose"].history.points) == len(CALM)


def test_a_fast_feed_is_all_published_and_averaged_by_the_minute(new_engine):
    engine = new_engine()
    feed = [reading(second / 60, 50.0 + 20 * (second % 2), "map") for second in range(601)]
    messages = play(engine, arrivals(feed))
    assert [(p.time, p.value) for p in trace(messages)] == [(r.time, r.value) for r in feed]
    levels = engine.streams["p"]["map"].history.columns().levels
    assert levels.tolist() == [60] * 10 + [50]
    assert "hypotension" in [e.kind for e in episodes(messages)]


def test_a_fast_backfill_leaves_every_sample_standing(new_engine):
    feed = [reading(second / 60, 80.0, "map") for second in range(1200)]
    messages = play(new_engine(), arrivals(feed[:400] + feed[900:] + feed[400:900]))
    assert [(p.time, p.status) for p in trace(messages)] == [(r.time, "measured") for r in feed]


def test_a_burst_of_scans_does_not_change_the_cadence(new_engine):
    scans = steady([110.0] * 9, 106, every=1)
    feed = steady(CALM, every=15) + scans + steady([110.0] * 3, 120, every=15)
    assert {p.status for p in play(new_engine(), arrivals(feed))["traces"]} == {"measured"}


@pytest.mark.parametrize("every", [10, 30, 60])
def test_a_cuff_counts_the_time_between_its_readings(new_engine, every):
    feed = steady([58.0] * (1800 // every), every=every, signal="map_cuff")
    day = play(new_engine(), arrivals(feed))["burden"][-1]
    assert day.measured["minutes_below"] == pytest.approx(1440, abs=45)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("every", [5, 15, 30])
def test_a_fast_feed_loses_no_sample_in_any_order(new_engine, every, seed):
    rng = random.Random(seed)
    seconds = [every * step + rng.randrange(900) / 1000 for step in range(200)]
    feed = [reading(second / 60, rng.uniform(70, 90), "map") for second in seconds]
    order = [feed, feed[::-1]][seed] if seed < 2 else rng.sample(feed, len(feed))
    points = trace(play(new_engine(), arrivals(order)))
    assert [(p.time, p.status) for p in points] == [(r.time, "measured") for r in feed]
    assert [p.value for p in points] == pytest.approx(
        [r.value for r in feed], abs=0.006 * bool(seed)
    )


@pytest.mark.parametrize("seconds", [31, 45, 60, 120])
def test_a_second_uploader_far_behind_makes_no_gaps(new_engine, seconds):
    feed = sorted(steady([110.0] * 40) + steady([110.0] * 40, seconds / 60), key=lambda r: r.time)
    assert {p.status for p in play(new_engine(), arrivals(feed))["traces"]} == {"measured"}


def test_three_lows_are_an_episode_however_they_jitter(new_engine):
    lows = [reading(minutes, 60.0) for minutes in (40.6, 44.5, 50)]
    assert [e.kind for e in episodes(play(new_engine(), arrivals(steady(CALM) + lows)))] == [
        "hypo_l1"
    ]


def test_a_reading_stamped_a_little_ahead_mutes_no_fresh_low(new_engine):
    feed = arrivals([*steady(CALM), reading(44, 100.0), reading(40, 45.0)])
    (low,) = episodes(play(new_engine(), feed, now=ms(40)))
    assert (low.kind, low.live) == ("urgent_low", True)


@pytest.mark.parametrize("now", [None, ms(55)])
def test_a_mistyped_year_does_not_make_the_rest_too_late(new_engine, now):
    stray = reading(365 * 1440, 110.0, recorded=True)
    messages = play(
        new_engine(), arrivals([*steady(CALM), stray, *steady([60.0] * 3, 45)]), now=now
    )
    assert not messages["rejected"]
    assert {p.status for p in trace(messages)} == {"measured"}
    assert [(e.kind, e.live) for e in episodes(messages)] == [("hypo_l1", True)]


def test_a_fast_feed_that_stops_on_a_low_raises_an_urgent_no_data(new_engine):
    engine = new_engine()
    play(engine, arrivals(steady([100.0] * 40 + [40.0] * 3, every=0.25)), now=ms(11))
    (silence,) = engine.tick(ms(30)).alerts
    assert (silence.severity, silence.last_value) == ("urgent", 40)
