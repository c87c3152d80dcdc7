"""Tests a subscriber against the agent's real output, with no broker.

    pytest examples/test_with_replay.py

`vitalmend replay` plays JSON Lines in file order, so a test can script dropouts and late readings.
"""

import json
import os
import subprocess
from datetime import UTC, datetime, timedelta

# vitalmend may live in an environment of its own.
VITALMEND = os.environ.get("VITALMEND", "vitalmend")
START = datetime(2026, 3, 1, 8, tzinfo=UTC)


def glucose(minute, value):
    time = (START + timedelta(minutes=minute)).isoformat()
    return {"subject": "p1", "signal": "glucose", "time": time, "value": value}


def replay(folder, readings):
    """The messages that the agent would publish, by topic."""
    recording, out = folder / "readings.jsonl", folder / "out"
    recording.write_text("".join(json.dumps(reading) + "\n" for reading in readings))
    subprocess.run([VITALMEND, "replay", recording, "--out", out], check=True)
    return {
        file.stem: [json.loads(line) for line in file.read_bytes().splitlines()]
        for file in out.glob("*.jsonl")
    }


def pages(alerts):
    """The subscriber under test: it pages once for each urgent episode that is live."""
    urgent = (alert for alert in alerts if alert["live"] and alert["severity"] == "urgent")
    return list({alert["id"]: alert["kind"] for alert in urgent}.values())


def test_a_low_pages_once_even_if_every_message_comes_twice(tmp_path):
    values = [110, 104, 95, 83, 72, 61, 52, 50, 58, 75, 90, 100, 104]
    topics = replay(tmp_path, [glucose(5 * step, value) for step, value in enumerate(values)])

    assert pages(topics["alerts"] * 2) == ["urgent_low"]


def test_a_late_reading_replaces_its_fill(tmp_path):
    on_time = [glucose(minute, 120) for minute in range(0, 120, 5) if minute != 60]
    topics = replay(tmp_path, [*on_time, glucose(60, 131)])

    versions = [point for point in topics["traces"] if point["time"] == "2026-03-01T09:00:00Z"]
    standing = max(versions, key=lambda point: point["revision"])
    assert versions[0]["status"] == "filled"
    assert (standing["status"], standing["value"]) == ("measured", 131)
    assert pages(topics["alerts"]) == []
