"""The terminal's table, CSV and the page."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
from html import unescape

import pytest

from vitalmend.stream.signals import SIGNALS

WITH_GAPS = [100] * 72 + [None] * 6 + [100] * 66 + [None] * 36 + [200] * 107 + ["High"]

# Runs in a page of its own, since the report allows no script. Positions are hours and mg/dL.
MEASURE = """<iframe width=1200 height=4000 src="report.html" onload="
  const page = this.contentDocument, boxes = {};
  for (const path of page.querySelectorAll('path')) {
    const box = path.getBBox(), style = getComputedStyle(path);
    boxes[path.getAttribute('class')] = {
      hours: [box.x / 60, (box.x + box.width) / 60],
      levels: [box.y / 10, (box.y + box.height) / 10],
      look: [style.stroke, style.strokeDasharray],
      pixels: path.getBoundingClientRect().width,
    };
  }
  const name = page.querySelector('h1 bdi').textContent;
  document.body.textContent = JSON.stringify({boxes, name, images: page.images.length});
"></iframe>"""


@pytest.fixture
def in_browser(tmp_path):
    browser = shutil.which("chromium") or pytest.skip("chromium is not installed")

    def measure(page):
        (tmp_path / "report.html").write_text(page, encoding="utf-8")
        (tmp_path / "measure.html").write_text(MEASURE)
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
            "--dump-dom",
            "--disable-background-networking",
            "--disable-component-update",
            "--allow-file-access-from-files",
        ]
        flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        flags += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "measure.html").as_uri()]
        dom = subprocess.run([browser, *flags], capture_output=True, timeout=120, check=True)
        return json.loads(unescape(re.search(r"<body>(.*)</body>", dom.stdout.decode(), re.S)[1]))

    return measure


def test_the_page_draws_readings_fills_and_gaps_where_they_are(table, run, in_browser):
    name = '<img src=x onerror="alert(1)"> & Zoë'
    seen = in_browser(run(table(WITH_GAPS, subject=name), "--html").stdout)
    assert (seen["name"], seen["images"]) == (name, 0)

    boxes = seen["boxes"]
    assert boxes["reading"]["levels"] == [100, 400]
    assert boxes["reading"]["pixels"] > 200
    assert boxes["fill"]["hours"] == pytest.approx([6 - 1 / 12, 6.5])
    assert boxes["absent"]["hours"] == pytest.approx([12 - 1 / 12, 15])
    assert boxes["limit"]["levels"] == [400, 400]
    assert boxes["median"]["levels"] == [100, 200]
    lower, upper = boxes["interval"]["levels"]
    assert lower < boxes["fill"]["levels"][0] <= boxes["fill"]["levels"][1] < upper
    assert all(a != b for a, b in zip(boxes["fill"]["look"], boxes["reading"]["look"], strict=True))


def test_the_page_needs_nothing_from_outside(table, run):
    files = table(WITH_GAPS), table([80] * 90, 1, signal="map", subject="p2")
    page = run(*files, "--html").stdout
    assert not re.search(r"https?:|<script|<link|src=|url\(|@import", page)
    links = set(re.findall(r'href="(.*?)"', page))
    assert {"#report-0", "#report-1"} <= links <= {f"#{i}" for i in re.findall(r'id="(.*?)"', page)}
    assert "Area below 65" in page


def test_months_are_folded_but_for_the_last_two_weeks(table, run):
    page = run(table([110] * 96 * 90, 15), "--html").stdout
    months = re.findall(r"<details( open)?>\s*<summary>(\w+)", page)
    assert months == [("", "January"), ("", "February"), (" open", "March"), (" open", "April")]
    assert page.count("<figure>") == 90


@pytest.mark.parametrize("form", [[], ["--html"]])
def test_mmol_data_are_shown_in_mmol(table, run, form):
    text = run(table([5.0, 7.0] * 30), "--unit", "mmol/L", *form).stdout
    assert "6.0 mmol/L" in text
    assert "3.9–10.0" in text
    assert "mg/dL" not in text


@pytest.mark.parametrize("form", [[], ["--html"], ["--csv"]])
@pytest.mark.parametrize("signal", [one for one in SIGNALS.values() if not one.context_only])
def test_every_form_takes_a_lone_reading(table, run, form, signal):
    assert "p1" in run(table([signal.axis[1]], signal=signal.name), *form).stdout


def test_the_table_marks_missed_targets_and_too_little_data(table, run):
    text = run(table([100] * 9 + [60])).stdout
    assert re.search(r"Time below 70 +10.0%\* +10.0%\* +under 4%", text)
    assert re.search(r"Time in range, 70–180 +90.0% +90.0% +over 70%", text)
    assert "Too little data" in text


def test_a_brief_low_is_not_rounded_to_none(table, run):
    assert re.search(r"Time below 54 +<0.1%", run(table([100] * 3000 + [50])).stdout)


def test_a_name_cannot_steer_the_terminal(table, run):
    text = run(table([100], subject="[red]a\x1b[2J\u202eb"), table([100], subject="李")).stdout
    assert text.count(r"[red]a\x1b[2J\u202eb") == 2  # above its table, and in the overview
    assert all(line.isprintable() for line in text.splitlines())


def test_csv_has_the_json_figures_and_no_formula(table, run, report):
    path = table(WITH_GAPS, subject='=1+1,"x"')
    rows = list(csv.DictReader(io.StringIO(run(path, "--csv").stdout)))
    assert [row["basis"] for row in rows] == ["measured", "with_fills"]
    result = report(path)
    for row in rows:
        assert row["subject"] == '\'=1+1,"x"'
        assert float(row["in_range"]) == result[row["basis"]]["in_range"]
        assert row["episodes_hyper_l1"] == "1"
