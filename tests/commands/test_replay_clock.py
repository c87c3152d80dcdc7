"""`replay --out` with the clock of a worker, and what it leaves behind when it fails."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from vitalmend.agent.cli import main
from vitalmend.stream.live.engine import Engine

START = datetime(2026, 3, 1, 8, tzinfo=UTC)


def at(minute):
    return START + timedelta(minutes=minute)


def glucose(minute, value, arrived=None):
    reading = {"subject": "p", "signal": "glucose", "time": at(minute).isoformat(), "value": value}
    return reading | ({} if arrived is None else {"arrived": at(arrived).isoformat()})


@pytest.fixture
def replay(tmp_path):
    def run(readings, *flags, topic="alerts", code=0):
        path, out = tmp_path / "feed.jsonl", tmp_path / "out"
        path.write_text("".join(json.dumps(reading) + "\n" for reading in readings))
        result = CliRunner().invoke(main, ["replay", str(path), "--out", str(out), *flags])
        assert result.exit_code == code, result.output
        return [json.loads(line) for line in (out / f"{topic}.jsonl").read_text().splitlines()]

    return run


def silences(alerts):
    return [alert["state"] for alert in alerts if alert["kind"] == "no_data"]


def test_a_silence_between_arrivals_raises_no_data(replay):
    minutes = [*range(0, 60, 5), *range(150, 180, 5)]
    assert silences(replay([glucose(m, 120, arrived=m) for m in minutes])) == ["started", "ended"]


@pytest.mark.parametrize("arrives", [True, False])
def test_the_clock_runs_on_to_until(replay, arrives):
    readings = [glucose(m, 120, m if arrives else None) for m in range(0, 60, 5)]
    assert silences(replay(readings)) == []
    assert silences(replay(readings, "--until", at(65).isoformat())) == []
    assert silences(replay(readings, "--until", at(120).isoformat())) == ["started"]


def test_readings_play_in_order_of_arrival_and_none_after_until(replay):
    readings = [glucose(m, 120, arrived=42 if m == 20 else m) for m in range(0, 60, 5)]
    traces = replay(readings, "--until", at(45).isoformat(), topic="traces")
    late = [point["status"] for point in traces if point["time"] == "2026-03-01T08:20:00Z"]
    assert (late[0], late[-1]) == ("filled", "measured")
    assert max(point["time"] for point in traces) == "2026-03-01T08:45:00Z"


def test_a_low_that_was_over_when_it_arrived_is_not_live(replay):
    values = [100, 80, 50, 48, 50, *[110] * 30]
    alerts = replay([glucose(5 * n, value, arrived=175) for n, value in enumerate(values)])
    lows = [alert["live"] for alert in alerts if alert["kind"] == "urgent_low"]
    assert lows
    assert not any(lows)


def test_a_replay_that_fails_leaves_the_earlier_results(replay, tmp_path, monkeypatch):
    earlier = replay([glucose(0, 120)], topic="traces")

    def full_disk(*_):
        raise OSError("no space left")

    monkeypatch.setattr(Engine, "process", full_disk)
    assert replay([glucose(5, 130)], topic="traces", code=1) == earlier != []
    assert all(path.suffix == ".jsonl" for path in (tmp_path / "out").iterdir())
