"""The engine's vectors are those that evaluation scores."""

import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from vitalmend.agent.cli import main
from vitalmend.models.queries import EmbeddingQuery, Trace


def test_each_hourly_vector_is_that_of_the_real_readings_so_far(embedder, simulate, tmp_path):
    whole = simulate(days=8.5)
    # Half-hour gaps, which the engine fills, and which the encoder must not see filled.
    trace = Trace._make(part[np.arange(len(part)) % 100 < 94] for part in whole)
    times = trace.times.astype("datetime64[ms]")
    table = pl.DataFrame({"subject": "p", "time": times, "glucose": trace.values})
    table.write_parquet(tmp_path / "p.parquet")

    CliRunner().invoke(
        main, ["replay", str(tmp_path / "p.parquet"), "--out", str(tmp_path / "out")]
    )
    replayed = (tmp_path / "out" / "embeddings.jsonl").read_text(encoding="utf-8")
    printed = CliRunner().invoke(main, ["embed", str(tmp_path / "p.parquet")]).stdout
    for lines in (replayed, printed):
        messages = [json.loads(line) for line in lines.splitlines()]
        assert len(messages) > 170
        ends = times.searchsorted([np.datetime64(m["time"].rstrip("Z")) for m in messages], "right")
        queries = [EmbeddingQuery(Trace._make(part[:end] for part in trace), 5) for end in ends]
        expected = np.stack([answer.vector for answer in embedder.embed(queries)])
        assert np.array([m["vector"] for m in messages]) == pytest.approx(expected, abs=1e-4)
