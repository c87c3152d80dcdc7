"""examples/similar_weeks.py, on what `vitalmend embed` prints."""

import json
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from vitalmend.agent.cli import main

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "similar_weeks.py"))["main"]


@pytest.fixture(scope="module")
def embeddings(simulate, tmp_path_factory):
    """Eight people with low or high levels; `low-0` and `high-0` have two weeks."""
    frames = []
    for number in range(4):
        trace = simulate(number, days=2 if number else 14.1, cadence=15)
        for kind, level in (("low", 95), ("high", 170)):
            values = trace.values * level / trace.values.mean()
            times = trace.times.astype("datetime64[ms]")
            table = {"subject": f"{kind}-{number}", "time": times, "glucose": np.round(values)}
            frames.append(pl.DataFrame(table))
    path = tmp_path_factory.mktemp("example") / "readings.parquet"
    pl.concat(frames).write_parquet(path)
    result = CliRunner().invoke(main, ["embed", str(path)])
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_most_similar_week_is_the_same_persons_earlier_one(embeddings):
    result = CliRunner().invoke(EXAMPLE, ["similar", "-", "high-0", "--count", "2"], embeddings * 2)
    nearest, second = (line.split("\t") for line in result.output.splitlines())
    assert nearest[1] == "high-0"
    assert 0 < float(nearest[0]) <= float(second[0])


def test_a_probe_labels_the_subjects_that_have_no_label(embeddings, tmp_path):
    rows = [f"{kind}-{number},{kind}" for kind in ("low", "high") for number in range(3)]
    (tmp_path / "labels.csv").write_text("\n".join(["subject,label", *rows]), encoding="utf-8-sig")
    result = CliRunner().invoke(EXAMPLE, ["probe", "-", str(tmp_path / "labels.csv")], embeddings)
    score, *guesses = result.output.splitlines()
    assert float(score.split()[-1]) > 0.9
    assert dict(line.split("\t")[:2] for line in guesses) == {"low-3": "low", "high-3": "high"}


def test_vectors_of_two_models_are_not_mixed(embeddings):
    other = json.loads(embeddings.splitlines()[0]) | {"subject": "new", "model": "ter-other"}
    result = CliRunner().invoke(EXAMPLE, ["similar", "-", "low-0"], embeddings + json.dumps(other))
    assert result.exit_code == 1
    assert "not comparable" in result.output
