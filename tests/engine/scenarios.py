"""Made-up feeds, and what a subscriber makes of the engine's messages."""

import math
from datetime import UTC, datetime, timedelta, timezone

import msgspec
import pytest

from vitalmend.stream.messages import TOPIC_TYPES
from vitalmend.stream.readings import Arrival, Reading, position_of

START = datetime(2026, 3, 1, tzinfo=UTC)
NOTICES = (
    *("no_data", "data_fault", "signal_suspect", "burden", "low_soon"),
    *("feed_late", "sensor_stuck", "sources_disagree"),
)
_SWINGS = {"glucose": (150, 120, 35), "map": (70, 20, 20), "heart_rate": (90, 55, 20)}


def at(minutes):
    return START + timedelta(minutes=minutes)


def ms(minutes):
    return round(at(minutes).timestamp() * 1000)


def reading(minutes, value, signal="glucose", subject="p", **fields):
    return Reading(subject, signal, at(minutes), value, **fields)


def steady(values, first=0, every=5, **fields):
    """Readings at a steady cadence. None leaves one out."""
    timed = ((first + every * step, value) for step, value in enumerate(values))
    return [reading(minutes, value, **fields) for minutes, value in timed if value is not None]


def arrivals(readings, first=0):
    return [Arrival(r, position_of(n), "test", n) for n, r in enumerate(readings, first)]


def wandering(rng, subject, signal, count):
    """A feed that swings through every threshold, jitters, drops out and changes its sensor."""
    middle, swing, floor = _SWINGS[signal]
    cadence = rng.choice([1, 5, 5, 15] if signal == "glucose" else [1, 1, 5])
    zone = timezone(timedelta(hours=rng.choice([-5, 0, 1])))
    minutes, phase, readings = 0.0, rng.uniform(0, 7), []
    for _ in range(count):
        phase += rng.uniform(-0.1, 0.3)
        value = float(max(floor, round(middle + swing * math.sin(phase) + rng.gauss(0, 4))))
        time = (at(minutes) + timedelta(seconds=rng.randint(-4, 4))).astimezone(zone)
        low = signal == "glucose" and value < 40
        readings.append(Reading(subject, signal, time, "low" if low else value))
        chance = rng.random()
        if chance < 0.01:
            cadence = rng.choice([1, 5, 15])
        minutes += cadence * (rng.choice([2, 2, 3, 4, 8, 14, 90]) if chance > 0.94 else 1)
    return readings


def ward(rng, count=250):
    streams = [("a", "glucose"), ("b", "glucose"), ("c", "map"), ("c", "heart_rate")]
    feeds = [wandering(rng, subject, signal, count) for subject, signal in streams]
    return sorted((one for feed in feeds for one in feed), key=lambda one: one.time)


def disturbed(rng, readings):
    """The same readings, with repeats and later-stamped copies, and some of them late."""
    corrected = {one.time for one in readings if one.corrects}
    copies = [
        msgspec.structs.replace(one, time=one.time + timedelta(seconds=rng.choice([0, 3, 10])))
        for one in readings
        if rng.random() < 0.1 and not one.corrects and one.time not in corrected
    ]
    late_share = rng.choice([0.02, 0.2, 1])

    def arrival_time(one):
        delay = rng.choice([3, 30, 300, 3000]) * rng.random() * (rng.random() < late_share)
        return one.time + timedelta(minutes=delay)

    return sorted(readings + copies, key=arrival_time)


def now_and_then_late(rng, readings):
    """Never two late ones in a row, so that each is placed alone."""
    feed = list(readings)
    for place in range(0, len(feed) - 60, 60):
        feed.insert(place + rng.randint(20, 59), feed.pop(place))
    return feed


def with_second_sensor(rng, readings):
    """Subject a wears two sensors, and a few readings of others are corrected or withdrawn."""
    replace, feed, later = msgspec.structs.replace, [], []
    apart = timedelta(seconds=rng.choice([0, 12, 130, 420]))
    for step, one in enumerate(readings):
        if one.subject == "a":
            feed += [replace(one, source="A")] * (not 200 < step < 320)
            if step % 3 and one.value != "low":
                value = max(one.value - 25, 41.0)
                feed.append(replace(one, time=one.time + apart, value=value, source="B"))
        else:
            feed.append(one)
            if one.subject != "fast" and rng.random() < 0.03:
                later.append((one, rng.choice([None, 45.0, 140.0])))
    timed = [(one.time, one) for one in feed]
    for one, value in later:
        timed.append((one.time + timedelta(minutes=31), replace(one, value=value, corrects=True)))
    return [one for _, one in sorted(timed, key=lambda pair: pair[0])]


def play(engine, batch, sizes=None, now=None):
    """Every message, by topic. `sizes` gives the size of each batch."""
    messages = {topic: [] for topic in TOPIC_TYPES}
    while batch:
        size = sizes() if sizes else len(batch)
        out = engine.process(batch[:size], now)
        batch = batch[size:]
        for topic, published in messages.items():
            published += getattr(out, topic)
    return messages


def newest(messages, key):
    kept = {}
    for message in messages:
        known = kept.get(key(message))
        assert known is None or known.revision != message.revision or known == message
        if known is None or message.revision > known.revision:
            kept[key(message)] = message
    return kept


def trace(messages):
    points = newest(messages["traces"], lambda m: (m.subject, m.signal, m.time))
    return [points[key] for key in sorted(points) if points[key].status != "retracted"]


def episodes(messages):
    alerts = newest(messages["alerts"], lambda alert: alert.id).values()
    kept = (alert for alert in alerts if alert.state != "retracted" and alert.kind not in NOTICES)
    return sorted(kept, key=lambda alert: (alert.subject, alert.signal, alert.kind, alert.start))


def assert_same(ours, theirs):
    """The same messages in the same order, with numbers equal to the last published digit."""
    _assert_close(msgspec.to_builtins(ours), msgspec.to_builtins(theirs))


def _assert_close(ours, theirs):
    if ours == theirs:
        return
    if isinstance(ours, dict):
        assert list(ours) == list(theirs)
        ours, theirs = list(ours.values()), list(theirs.values())
    if isinstance(ours, list):
        for one, other in zip(ours, theirs, strict=True):
            _assert_close(one, other)
    else:
        assert ours == (pytest.approx(theirs, abs=0.11) if isinstance(ours, float) else theirs)
