"""The Python library, on paths and on pandas and Polars frames."""

import doctest
import io
import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import get_type_hints

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import vitalmend
from vitalmend.agent.cli import main
from vitalmend.agent.library import options
from vitalmend.agent.settings.engine import EngineSettings
from vitalmend.agent.settings.files import FileSettings

pytestmark = pytest.mark.filterwarnings("error::vitalmend.InputWarning")

GAP = slice(40, 46)


def readings(count=100, start="2027-01-04", **range_options):
    times = pd.date_range(start, periods=count, freq="5min", **range_options)
    frame = pd.DataFrame(
        {"time": times, "glucose": (130 + 45 * np.sin(np.arange(count) / 9)).round()}
    )
    frame.loc[GAP.start : GAP.stop - 1, "glucose"] = np.nan
    return frame


def command(*arguments, stdin=None):
    result = CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, vitalmend; print(*{'numpy', 'polars', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""
    assert all(getattr(vitalmend, name) for name in vitalmend.__all__)


@pytest.mark.parametrize("unit", ["s", "ns"])
@pytest.mark.parametrize("tz", [None, "UTC", "America/New_York", timezone(timedelta(hours=5.5))])
def test_a_pandas_frame_merges_back_on_time(tz, unit):
    frame = readings(tz=tz, unit=unit).assign(subject=7)
    before = frame.copy()
    filled = vitalmend.fill(frame)
    merged = frame.merge(filled, on=["subject", "time"], validate="one_to_one")
    assert len(merged) == len(frame) == len(filled)
    assert filled["time"].dt.tz == frame["time"].dt.tz
    assert (merged["status"] == "filled").equals(merged["glucose"].isna())
    assert merged["glucose"].fillna(merged["value"]).equals(merged["value"])
    assert frame.equals(before)


@pytest.mark.parametrize("kind", [pl.Datetime("ms"), pl.Datetime("ns", "Asia/Tokyo")])
def test_a_polars_frame_joins_back_on_time(kind):
    frame = pl.read_csv(readings().to_csv(index=False).encode(), try_parse_dates=True)
    frame = frame.with_columns(pl.col("time").cast(kind), subject=pl.lit(7))
    assert len(frame.join(vitalmend.fill(frame), ["subject", "time"])) == len(frame)


def test_the_columns_that_are_read_are_those_whose_types_come_back():
    frame = readings(tz="Asia/Tokyo").rename(columns={"time": "Timestamp"})
    frame.insert(0, "born", pd.Timestamp("1980-01-01"))
    frame["Patient"], frame["photo"] = pd.array([7] * len(frame)), b"\xff"
    with pytest.warns(vitalmend.InputWarning, match="columns not read"):
        first = vitalmend.read(frame).iloc[0]
    assert (first["subject"], first["time"].isoformat()) == (7, "2027-01-04T00:00:00+09:00")


def test_an_index_mixed_cells_and_other_headers_are_read():
    frame = readings().set_index("time").rename_axis(None).rename(columns={"glucose": "BZ"})
    frame = frame.astype(object)
    frame.iloc[0, 0] = "Low"
    read = vitalmend.read(frame, columns={"glucose": "BZ"}, subject=12)
    assert read.loc[0, ["subject", "value", "status"]].tolist() == ["12", 40, "below_range"]
    assert read["time"].tolist() == frame.dropna().index.tolist()


def test_times_with_no_zone_keep_their_wall_clock_through_a_clock_change(tmp_path):
    frame = readings(start="2026-10-24 23:00", tz="Europe/Berlin")
    frame["time"] = frame["time"].dt.tz_localize(None)
    frame.to_csv(path := tmp_path / "autumn.csv", index=False)
    assert vitalmend.fill(frame, tz="Europe/Berlin")["time"].tolist() == frame["time"].tolist()
    printed = pd.read_csv(io.StringIO(command("fill", path, "--tz", "Europe/Berlin").stdout))
    assert printed["time"].tolist() == [time.isoformat() for time in frame["time"]]


def test_each_subject_keeps_its_own_kind_of_time_in_csv(tmp_path):
    readings().to_csv(tmp_path / "bare.csv", index=False)
    readings(tz="Asia/Tokyo").to_csv(tmp_path / "zoned.csv", index=False)
    printed = pd.read_csv(io.StringIO(command("fill", tmp_path).stdout))
    assert printed.groupby("subject")["time"].first().to_dict() == {
        "bare": "2027-01-04T00:00:00",
        "zoned": "2027-01-03T15:00:00Z",
    }


def test_what_read_gives_goes_back_in_with_its_local_clock(tmp_path):
    readings(400, tz="Asia/Tokyo").to_csv(path := tmp_path / "p.csv", index=False)
    read = vitalmend.read(path)
    assert read["utc_offset_minutes"].unique().to_list() == [540]
    assert vitalmend.fill(read).equals(vitalmend.fill(path))
    with pytest.warns(vitalmend.InputWarning, match="left out filled"):
        assert vitalmend.read(vitalmend.fill(path))[:, :-1].equals(read[:, :-1])


def test_tables_have_the_commands_columns_and_figures(tmp_path):
    readings(400).to_csv(path := tmp_path / "p.csv", index=False)
    for name in ("fill", "forecast"):
        printed = pl.read_csv(command(name, path).stdout_bytes, try_parse_dates=True)
        assert printed.equals(getattr(vitalmend, name)(path))
    printed = pl.read_csv(command("report", path, "--csv").stdout_bytes, try_parse_dates=True)
    report = vitalmend.report(str(path))
    assert printed.columns == report.columns
    assert printed.select("start", "mean").equals(report.select("start", "mean"))
    messages = [json.loads(line) for line in command("embed", path).stdout.splitlines()]
    embedded = vitalmend.embed(readings(400), subject="p")
    assert list(embedded) == list(messages[0])
    assert embedded["vector"].tolist() == [message["vector"] for message in messages]


def test_a_dash_reads_standard_input():
    text = readings().to_csv(index=False)
    assert command("fill", "-", stdin=text).stdout.count("filled") == 6
    assert json.loads(command("report", "-", "--json", stdin=text).stdout)[0]["subject"] == "stdin"


def test_fills_carry_their_chance_of_lying_outside_the_range():
    frame = readings().assign(glucose=lambda f: f["glucose"] * 0 + 66)
    filled = vitalmend.fill(frame)
    assert filled["p_below"].notna().equals(filled["status"] == "filled")
    assert filled["p_below"].min() > 0.6
    assert filled["p_above"].max() < 0.01
    assert vitalmend.fill(frame, thresholds={"hypo_l1": 55})["p_below"].max() < 0.2
    pressure = vitalmend.fill(frame.rename(columns={"glucose": "map"}))
    assert (pressure["p_below"].count(), pressure["p_above"].count()) == (6, 0)


def test_fill_says_which_max_gap_would_fill_what_it_left():
    frame = readings(600).drop([*range(100, 120), *range(150, 181), *range(300, 500)])
    with pytest.warns(vitalmend.InputWarning) as caught:
        vitalmend.fill(frame)
    (warning,) = caught
    assert str(warning.message) == (
        "left 3 gaps unfilled: 2 that --max-gap 2h35m would fill, 1 over the limit of 12h"
    )
    assert warning.filename == __file__
    notes = []
    filled = vitalmend.fill(frame, max_gap=timedelta(minutes=155), on_note=notes.append)
    assert (filled["status"] == "missing").sum() == 1
    assert notes == ["left 1 gap unfilled: 1 over the limit of 12h"]


def test_the_environment_does_not_reach_the_library(monkeypatch, tmp_path):
    monkeypatch.setenv("VITALMEND_MAX_GAP", "0")
    assert "filled" in set(vitalmend.fill(readings())["status"])
    (config := tmp_path / "settings.toml").write_text('max_gap = "0"')
    assert "filled" not in set(vitalmend.fill(readings(), config=config, on_note=len)["status"])


@pytest.mark.parametrize("function", ["read", "fill", "report", "embed", "forecast", "replay"])
@pytest.mark.parametrize(
    ("data", "given", "cause"),
    [
        ("nowhere.csv", {}, "no such file"),
        ("time,glucose\n" * 99, {}, "path"),
        (42, {}, "give a path"),
        ([], {}, "give a path"),
        (pd.DataFrame(), {}, "time"),
        (pl.DataFrame({"a": [1]}), {}, "time"),
        (readings().iloc[:0], {}, "no usable reading|no reading|no row"),
        (readings()[["time", "glucose", "glucose"]], {}, "two columns"),
        (readings(), {"tz": "Mars/Olympus"}, "time zone"),
        (readings(), {"config": "nowhere.toml"}, "no such file"),
    ],
)
def test_bad_input_raises_one_type(function, data, given, cause):
    with pytest.raises(vitalmend.InputError, match=cause):
        getattr(vitalmend, function)(data, **given)


def test_a_broken_model_is_bad_input_and_a_misspelt_keyword_is_a_type_error(tmp_path):
    (tmp_path / "cair-glucose.onnx").write_text("not a model")
    with pytest.raises(vitalmend.InputError, match="ONNX"):
        vitalmend.fill(readings(), model_dir=tmp_path)
    with pytest.raises(TypeError, match="maxgap"):
        vitalmend.fill(readings(), maxgap="1h")


@pytest.mark.parametrize(
    ("typed", "settings"),
    [
        (options.ReadOptions, FileSettings),
        (options.FillOptions, options.FillSettings),
        (options.EmbedOptions, options.EmbedSettings),
        (options.ReplayOptions, options.ReplaySettings),
        (options.MonitorOptions, EngineSettings),
    ],
)
def test_every_flag_is_a_typed_keyword(typed, settings):
    assert get_type_hints(typed).keys() - {"config", "on_note"} == settings.model_fields.keys()


def test_replay_gives_a_table_for_each_topic(tmp_path):
    frame = readings(400)
    frame.loc[100:105, "glucose"] = 50
    frame["heart_rate"] = 70
    topics = vitalmend.replay(frame)
    counts = vitalmend.replay(frame, out=tmp_path)
    assert {topic: len(table) for topic, table in topics.items()} == counts
    low = topics["alerts"].query("kind == 'urgent_low'")
    assert low["start"].iloc[0] == frame.loc[100, "time"]
    assert {"in_range", "minutes_above"} <= topics["burden"]["measured"].iloc[0].keys()
    assert "reason" in topics["rejected"]


START = datetime(2027, 1, 4, tzinfo=UTC)


def reading(minute, value):
    return vitalmend.Reading("ann", "glucose", START + timedelta(minutes=minute), value)


def test_a_monitor_takes_batch_after_batch_in_any_form():
    monitor = vitalmend.Monitor()
    forms = [
        reading(0, 100),
        [{"signal": "glucose", "time": pd.Timestamp(reading(5, 0).time), "value": np.int64(90)}],
        json.dumps({"sgv": 80, "type": "sgv", "date": reading(10, 0).time.timestamp() * 1000}),
        pd.DataFrame({"time": [reading(15, 0).time], "glucose": [50]}),
    ]
    outputs = [
        monitor.process(form, START + timedelta(minutes=5 * nth), subject="ann")
        for nth, form in enumerate(forms)
    ]
    points = [point for out in outputs for point in out.traces]
    assert [point.value for point in points] == [100, 90, 80, 50]
    assert sorted({point.revision for point in points}) == [point.revision for point in points]
    assert any(alert.kind == "urgent_low" and alert.live for alert in outputs[-1].alerts)


def test_a_monitor_raises_no_data_at_its_timer():
    monitor = vitalmend.Monitor()
    for minute in range(0, 60, 5):
        monitor.process(reading(minute, 120), START + timedelta(minutes=minute))
    alerts = []
    while not alerts:
        alerts = monitor.tick(due := monitor.next_timer).alerts
    assert [alert.kind for alert in alerts] == ["no_data"]
    assert timedelta(minutes=70) < due - START < timedelta(minutes=80)
    assert [alert.state for alert in monitor.forget("ann").alerts] == ["ended"]


def test_a_monitor_rejects_a_bad_reading_and_keeps_the_rest():
    monitor = vitalmend.Monitor()
    no_zone = vitalmend.Reading("bob", "glucose", datetime(2027, 1, 4), 100)
    out = monitor.process([no_zone, b"\xff", reading(0, 75), {"value": object()}], START)
    assert [point.value for point in out.traces] == [75]
    assert [one.reason for one in out.rejected] == ["no_time_zone", "malformed", "malformed"]
    rows = pd.DataFrame({"subject": [*"xyz"], "time": START, "glucose": [5000, "?", 45]})
    out = monitor.process(rows, START)
    assert ([point.subject for point in out.traces], len(out.rejected)) == (["z"], 2)
    with pytest.raises(vitalmend.InputError, match="zone"):
        monitor.tick(datetime(2027, 1, 4))
    with pytest.raises(vitalmend.InputError, match="zone"):
        monitor.process(readings(), START)


def test_a_monitor_takes_a_subjects_own_thresholds():
    monitor = vitalmend.Monitor()
    with pytest.raises(vitalmend.InputError, match="hypo_l1"):
        monitor.configure("ann", thresholds={"hypo": 80})
    monitor.configure("ann", thresholds={"hypo_l2": 60})
    assert "urgent_low" in {alert.kind for alert in monitor.process(reading(0, 58), START).alerts}


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/library.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.S)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    monkeypatch.chdir(tmp_path)
    result = runner.run(doctest.DocTestParser().get_doctest("\n".join(examples), {}, "page", "", 0))
    assert result.attempted > 20
    assert not result.failed
