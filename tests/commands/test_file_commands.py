"""`fill`, `embed` and `replay --out`, as a user runs them."""

import csv
import io
import json
import math
import subprocess
import sys
from datetime import datetime, timedelta

import pytest
from click.testing import CliRunner

from vitalmend.agent.cli import main

START = datetime(2026, 5, 1)


def run(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def rows(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def level(step):
    return round(130 + 45 * math.sin(step / 9))


@pytest.fixture
def table(tmp_path):
    def write(steps, subject="p", value=level, name="table.csv"):
        with (tmp_path / name).open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["subject", "time", "glucose"])
            writer.writerows([subject, START + timedelta(minutes=5 * s), value(s)] for s in steps)
        return tmp_path / name

    return write


def test_fill_keeps_the_readings_and_marks_what_it_adds(table):
    steps = [*range(10), *range(16, 40), *range(60, 70)]
    filled = rows(run("fill", table(steps)))
    assert (
        ",".join(filled[0]) == "subject,signal,time,value,unit,lower,upper,status,p_below,p_above"
    )
    assert [row["status"] for row in filled] == (
        ["measured"] * 10 + ["filled"] * 6 + ["measured"] * 24 + ["missing"] + ["measured"] * 10
    )
    assert [float(r["value"]) for r in filled if r["status"] == "measured"] == [*map(level, steps)]
    assert (filled[40]["time"], filled[40]["value"]) == ("2026-05-01T03:20:00", "")
    for step, row in enumerate(filled[10:16], 10):
        assert float(row["lower"]) < float(row["value"]) < float(row["upper"])
        assert float(row["value"]) == pytest.approx(level(step), abs=6)


@pytest.mark.parametrize(("max_gap", "fills"), [("1h", 0), ("100", 20), ("1h40m", 20), ("99m", 0)])
def test_max_gap_takes_durations(table, max_gap, fills):
    filled = rows(run("fill", table([*range(10), *range(30, 40)]), "--max-gap", max_gap))
    assert sum(row["status"] == "filled" for row in filled) == fills


def test_fills_are_in_the_readings_unit(table):
    path = table([*range(10), *range(12, 20)], value=lambda _: 5.6)
    filled = rows(run("fill", path, "--unit", "mmol/L"))
    assert {row["unit"] for row in filled} == {"mmol/L"}
    assert [float(row["value"]) for row in filled] == pytest.approx([5.6] * 20, abs=0.15)
    assert "--unit mmol/L" in run("fill", path, code=1).stderr


def test_a_subject_cannot_become_a_formula(table):
    assert rows(run("fill", table(range(3), "=1+1")))[0]["subject"] == "'=1+1"


def test_times_keep_their_fractions(tmp_path):
    time = "2026-05-01T08:00:00.123456Z"
    path = tmp_path / "feed.jsonl"
    path.write_text(json.dumps({"subject": "p", "signal": "map", "time": time, "value": 71.255}))
    run("replay", path, "--out", tmp_path / "out")
    (point,) = lines((tmp_path / "out" / "traces.jsonl").read_text())
    (row,) = rows(run("fill", path))
    assert (point["time"], point["value"]) == (row["time"], float(row["value"])) == (time, 71.255)


def test_replay_and_embed_give_the_same_vectors(table, tmp_path):
    steps = [step for step in range(3 * 288) if step % 97 > 2]
    run("replay", table(steps), "--out", tmp_path / "out")
    played = lines((tmp_path / "out" / "embeddings.jsonl").read_text())
    embedded = lines(run("embed", table(steps)).stdout)
    assert 47 <= len(played) <= 49
    assert [one["time"] for one in embedded] == [one["time"] for one in played]
    for ours, theirs in zip(embedded, played, strict=True):
        assert ours["vector"] == pytest.approx(theirs["vector"], abs=1e-3)

    until = datetime.fromisoformat(played[30]["time"]).replace(tzinfo=None)
    earlier = [step for step in steps if START + timedelta(minutes=5 * step) <= until]
    (last,) = lines(run("embed", table(earlier), "--last").stdout)
    assert last["vector"] == pytest.approx(played[30]["vector"], abs=1e-3)


def test_embed_needs_a_day_unless_it_is_the_last(table):
    assert run("embed", table(range(20))).stdout == ""
    (last,) = lines(run("embed", table(range(20)), "--last").stdout)
    assert (last["time"], last["days"]) == ("2026-05-01T01:35:00Z", 1)


def test_replay_does_not_overwrite_its_input(table, tmp_path):
    run("replay", table(range(5)), "--out", tmp_path)
    before = (tmp_path / "traces.jsonl").read_text()
    assert (
        "overwritten" in run("replay", tmp_path / "traces.jsonl", "--out", tmp_path, code=2).stderr
    )
    assert (tmp_path / "traces.jsonl").read_text() == before


def test_flags_win_over_variables_and_those_over_the_file(table, tmp_path, monkeypatch):
    path, config = table([*range(10), *range(12, 20)]), tmp_path / "vitalmend.toml"
    config.write_text('max_gap = "5m"\n')

    def is_filled(*flags):
        return "filled" in run("fill", path, "--config", config, *flags).stdout

    assert not is_filled()
    monkeypatch.setenv("VITALMEND_MAX_GAP", "10m")
    assert is_filled()
    assert not is_filled("--max-gap", "5m")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--max-gap", "13h"], "12h"),
        (["--max-gap", "soon"], "duration"),
        (["--tz", "Mars/Olympus"], "time zone"),
        (["--thresholds", "hypo=80"], "hypo_l1"),
        (["--thresholds", "hypo_l1=3.9"], "mg/dL"),
        (["--thresholds", "hypo_l1=200"], "under every high"),
        (["--model-dir", "nowhere"], ".onnx"),
    ],
)
def test_a_bad_setting_gets_one_line(table, tmp_path, flags, cause):
    (line,) = run("replay", table(range(3)), "--out", tmp_path, *flags, code=1).stderr.splitlines()
    assert cause in line


def test_a_misspelt_setting_in_the_file_is_refused(table, tmp_path):
    (config := tmp_path / "vitalmend.toml").write_text('max-gap = "5m"\nbroker = "kafka:9092"\n')
    assert "max_gap" in run("fill", table(range(3)), "--config", config, code=1).stderr


def test_serving_imports_no_torch(table):
    script = (
        "import sys; from vitalmend.agent.cli import main\n"
        "for command in ('fill', 'embed', 'report'):\n"
        "    main([command, sys.argv[1]], standalone_mode=False)\n"
        "main(['--help'], standalone_mode=False)\n"
        "sys.exit('torch' in sys.modules)"
    )
    path = table([*range(10), *range(12, 300)])
    subprocess.run([sys.executable, "-c", script, path], check=True, stdout=subprocess.DEVNULL)


def test_fill_explains_a_second_value_at_one_time(table):
    path = table([0, 1, 2])
    path.write_text(path.read_text() + f"p,{START},45\np,{START},130\n")
    assert "skipped 1 (row 5), conflict" in run("fill", path).stderr


@pytest.mark.parametrize(("header", "code"), [("case_no", 1), ("Name", 1), ("Sensor ID", 0)])
def test_people_under_an_unknown_header_are_not_merged(tmp_path, header, code):
    rows = "".join(f"{minute % 2},2026-05-01 08:0{minute},80\n" for minute in range(6))
    (path := tmp_path / "two.csv").write_text(f"{header},time,map\n{rows}")
    assert ("--columns subject" in run("fill", path, code=code).stderr) == bool(code)
