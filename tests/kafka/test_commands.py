import asyncio
import json
import signal
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime
from itertools import pairwise

import pytest

from vitalmend.agent.demo.ward import Ward
from vitalmend.agent.kafka import playback
from vitalmend.agent.kafka.clients import BrokerError
from vitalmend.agent.kafka.embedded import EmbeddedBroker
from vitalmend.agent.kafka.outbox import home_partition
from vitalmend.stream.inputs.files import read_files

HOSTILE = "[red]\x1b]0;x\x07\x9b2J"


def vitalmend(*arguments):
    command = [sys.executable, "-m", "vitalmend", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


def summary_of(output):
    """The counts at the end of the demo's output, as {"traces": 9, "traces measured": 7}."""
    counts, topic = {}, None
    for line in output[output.rindex("readings  ") :].splitlines():
        label, count = line.split()
        topic = topic if line.startswith(" ") else label
        counts[f"{topic} {label}" if line.startswith(" ") else label] = int(count)
    return counts


def table(folder, rows, subject="ann"):
    """A low every day, and a gap every 100 readings."""
    path, start = folder / "glucose.csv", datetime(2024, 3, 1, tzinfo=UTC).timestamp()
    lines = [
        f"{subject},{datetime.fromtimestamp(start + 300 * slot, UTC).isoformat()},"
        f"{60 if slot % 288 < 5 else 110 + slot % 20}"
        for slot in range(rows)
        if not 50 <= slot % 100 < 53
    ]
    path.write_text("\n".join(["subject,time,glucose", *lines]))
    return path


def test_the_simulated_ward_shows_every_kind_of_event():
    demo = vitalmend("demo", "--once")
    assert demo.returncode == 0, demo.stderr
    assert "SIMULATED" in demo.stderr
    for event in ("  fill  ", "  embedding  ", "hypo_l1 started (warning, live)", "hypotension"):
        assert event in demo.stdout
    counts = summary_of(demo.stdout)
    real = ("measured", "below_range", "above_range")
    assert sum(counts.get(f"traces {status}", 0) for status in real) == counts["readings"]
    assert counts["rejected"] == 0


def test_the_ward_drops_out_more_at_the_extremes():
    before_gaps, levels = [], []
    readings = [r for r in Ward(datetime(2024, 3, 1, tzinfo=UTC)).history() if r.signal == "map"]
    readings.sort(key=lambda reading: reading.subject)
    for reading, following in pairwise(readings):
        levels.append(reading.value)
        if (following.time - reading.time).total_seconds() > 60:
            before_gaps.append(reading.value)
    share = [sum(value < 67 for value in values) / len(values) for values in (before_gaps, levels)]
    assert share[0] > 1.5 * share[1]


def agrees_with_replay(recording, out):
    demo = vitalmend("demo", "--once", recording)
    assert demo.returncode == 0, demo.stderr
    assert vitalmend("replay", recording, "--out", out).returncode == 0
    expected = Counter()
    for file in out.glob("*.jsonl"):
        for message in map(json.loads, file.read_text().splitlines()):
            expected[file.stem] += 1
            if kind := message.get("status") or message.get("kind") or message.get("reason"):
                expected[f"{file.stem} {kind}"] += 1
    counts = Counter(summary_of(demo.stdout))
    del counts["readings"]
    assert +counts == expected
    return counts


def test_the_demo_counts_what_replay_writes(tmp_path):
    counts = agrees_with_replay(table(tmp_path, 3000), tmp_path / "out")
    assert counts["traces filled"] and counts["alerts"] and counts["embeddings"]


def test_a_public_recording_goes_through_the_broker(shared, tmp_path):
    counts = agrees_with_replay(shared / "data/cgm/shanghai_t1dm.parquet", tmp_path)
    assert counts["traces measured"] > 10_000


def test_a_subjects_name_stays_text_in_the_demo(tmp_path):
    command = [sys.executable, "-m", "vitalmend", "demo", table(tmp_path, 80, HOSTILE)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as demo:
        line = demo.stdout.readline().decode()
        demo.send_signal(signal.SIGINT)
        demo.stdout.read()
    assert r"[red]\x1b]0;x\x07\x9b2J" in line
    assert demo.returncode == 0


@pytest.mark.parametrize("arguments", [["run"], ["tail"], ["forget", "ann"]])
def test_a_missing_broker_is_one_line(arguments):
    with EmbeddedBroker() as broker, broker.outage():
        result = vitalmend(*arguments, "--broker", broker.address)
    assert result.returncode == 1
    assert result.stderr.startswith(f"Error: cannot connect to Kafka at {broker.address}")
    assert result.stderr.count("\n") == 1


async def test_broker_tail_and_forget(embedded):
    command = [sys.executable, "-m", "vitalmend", "broker", "--port", "0"]
    broker = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE)
    try:
        address = (await broker.stdout.readline()).decode().strip()
        rig = type(embedded)(embedded.settings.model_copy(update={"broker": address}))

        def run(*arguments):
            return asyncio.to_thread(vitalmend, *arguments, "--broker", address)

        await rig.send(rig.glucose(HOSTILE, range(3)) + rig.glucose("bob", range(2)))
        assert "no worker" in (await run("forget", "bob", "--wait", "0.1")).stderr
        async with rig.worker() as worker:
            assert (await run("forget", HOSTILE)).returncode == 0
            await rig.settle(worker)
            assert not worker.engine.streams
        tail = (await run("tail", "vitals.traces", "--once", "--subject", HOSTILE)).stdout
    finally:
        broker.terminate()
        assert await broker.wait() == 0
    assert tail.replace("\n", "").isprintable()
    assert [json.loads(line)["subject"] for line in tail.splitlines()] == [HOSTILE] * 3


async def test_playback_waits_for_the_agent_and_gives_up_without_one(
    embedded, tmp_path, monkeypatch
):
    recording = read_files([table(tmp_path, 6000, "a" * 250)])  # 3.6 MB on one partition
    monkeypatch.setattr(playback, "_UNREAD_BYTES", 1_500_000)
    monkeypatch.setattr(playback, "PATIENCE_S", 0.2)
    with pytest.raises(BrokerError, match="stopped after 2,000 of 5,820 readings"):
        await asyncio.to_thread(playback.play, embedded.settings, recording, None)
    monkeypatch.setattr(playback, "PATIENCE_S", 60)
    async with embedded.worker() as worker:
        await asyncio.to_thread(playback.play, embedded.settings, recording, None)
        await embedded.settle(worker)
        assert worker.positions[home_partition("a" * 250, 3)] == 2000 + 5820
        assert (worker.stats.readings, worker.stats.expired) == (2000 + 5820, 0)


def test_the_worker_imports_no_heavy_library():
    script = (
        "import sys, asyncio\n"
        "from vitalmend.agent.commands import run\n"
        "from vitalmend.agent.worker.app import create_app\n"
        "async def build(settings): create_app(settings, settings)\n"
        "asyncio.run(build(run.RunSettings()))\n"
        "print(*{'torch', 'polars', 'pandas', 'scipy', 'matplotlib'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == []
