"""Tests a subscriber against the agent's real output, with no broker.

    pytest examples/test_with_replay.py

`vitalmend replay` plays JSON Lines in file order, so a test can script dropouts and late readings.
With `arrived`, it runs the clock and the timers too, as a worker would have.
"""

import json
import os
import subprocess
from datetime import UTC, datetime, timedelta

# vitalmend may live in an environment of its own.
VITALMEND = os.environ.get("VITALMEND", "vitalmend")
START = datetime(2026, 3, 1, 8, tzinfo=UTC)
SEVERITIES = ["info", "warning", "urgent"]


def at(minute):
    return (START + timedelta(minutes=minute)).isoformat()


def glucose(minute, value, late_by=None):
    reading = {"subject": "p1", "signal": "glucose", "time": at(minute), "value": value}
    return reading if late_by is None else reading | {"arrived": at(minute + late_by)}


def replay(folder, readings, *flags):
    """The messages that the agent would publish, by topic."""
    recording, out = folder / "readings.jsonl", folder / "out"
    recording.write_text("".join(json.dumps(reading) + "\n" for reading in readings))
    subprocess.run([VITALMEND, "replay", recording, "--out", out, *flags], check=True)
    return {
        file.stem: [json.loads(line) for line in file.read_bytes().splitlines()]
        for file in out.glob("*.jsonl")
    }


def pages(alerts):
    """The subscriber under test: it pages once for each event, and again if that gets worse."""
    paged, worst = [], {}
    for alert in alerts:
        event, severity = alert["event"] or alert["id"], SEVERITIES.index(alert["severity"])
        if alert["kind"] == "low_soon":
            severity -= 0.5  # so that the low itself pages again
        if alert["live"] and severity > worst.get(event, SEVERITIES.index("info")):
            worst[event] = severity
            paged.append(alert)
    return paged


def urgent(alerts):
    return [alert["kind"] for alert in alerts if alert["severity"] == "urgent"]


def test_a_low_pages_once_even_if_every_message_comes_twice(tmp_path):
    values = [110, 104, 95, 83, 72, 61, 52, 50, 58, 75, 90, 100, 104]
    topics = replay(tmp_path, [glucose(5 * step, value) for step, value in enumerate(values)])

    assert pages(topics["alerts"] * 2) == pages(topics["alerts"])
    assert urgent(pages(topics["alerts"])) == ["urgent_low"]


def test_a_late_reading_replaces_its_fill(tmp_path):
    on_time = [glucose(minute, 120) for minute in range(0, 120, 5) if minute != 60]
    topics = replay(tmp_path, [*on_time, glucose(60, 131)])

    versions = [point for point in topics["traces"] if point["time"] == "2026-03-01T09:00:00Z"]
    standing = max(versions, key=lambda point: point["revision"])
    assert versions[0]["status"] == "filled"
    assert (standing["status"], standing["value"]) == ("measured", 131)
    assert pages(topics["alerts"]) == []


def test_a_feed_that_runs_an_hour_late_pages_when_the_low_arrives(tmp_path):
    readings = [glucose(minute, 110, late_by=60) for minute in range(0, 180, 5)]
    topics = replay(tmp_path, [*readings, glucose(180, 49, late_by=60)], "--until", at(242))

    (low,) = (alert for alert in pages(topics["alerts"]) if alert["kind"] == "urgent_low")
    waited = datetime.fromisoformat(low["paged_at"]) - datetime.fromisoformat(at(240))
    assert timedelta() <= waited <= timedelta(seconds=90)


def test_a_low_that_was_over_before_it_arrived_does_not_page(tmp_path):
    values = [100, 80, 50, 48, 50, *[110] * 30]
    upload = [glucose(5 * n, value, late_by=170 - 5 * n) for n, value in enumerate(values)]
    topics = replay(tmp_path, upload, "--until", at(175))

    assert "urgent_low" in urgent(topics["alerts"])
    assert pages(topics["alerts"]) == []


def test_a_feed_that_dies_pages_no_data(tmp_path):
    readings = [glucose(minute, 120, late_by=0) for minute in range(0, 60, 5)]
    topics = replay(tmp_path, readings, "--until", at(120))

    assert [alert["kind"] for alert in pages(topics["alerts"])] == ["no_data"]
