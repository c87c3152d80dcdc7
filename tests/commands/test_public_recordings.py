"""The shipped glucose model, through `vitalmend fill`, on people that it has never seen."""

import io

import numpy as np
import polars as pl
from click.testing import CliRunner
from scipy.interpolate import Akima1DInterpolator

from vitalmend.agent.cli import main

READINGS_PER_SUBJECT = 2000


def with_gaps(recording, rng):
    """Marks gaps of 15 to 60 minutes as hidden, each inside a steady five-minute stretch."""
    seconds = recording["time"].dt.epoch("s").to_numpy()
    steady = np.abs(np.diff(seconds) - 300) < 30
    hidden = np.zeros(len(seconds), bool)
    for start in range(40, len(seconds) - 40, 60):
        length = rng.choice([3, 6, 9, 12])
        hidden[start : start + length] = steady[start - 4 : start + length + 4].all()
    return recording.with_columns(hidden=hidden, seconds=seconds)


def test_short_gaps_are_filled_better_than_by_akima_or_a_line(shared, tmp_path):
    rng, people = (
        np.random.default_rng(0),
        pl.read_csv(shared / "data/people.csv", infer_schema=False),
    )
    chosen = people.filter(pl.col("split") == "test", pl.col("file").str.starts_with("cgm/"))
    recordings = []
    for number, (file, subject) in enumerate(chosen.select("file", "subject").iter_rows()):
        table = pl.read_parquet((shared / "data" / file).with_suffix(".parquet"))
        own = table.filter(pl.col("subject") == subject).unique("time").sort("time")
        own = own.select("time", "glucose", subject=pl.lit(f"p{number}"))
        recordings.append(with_gaps(own.head(READINGS_PER_SUBJECT), rng))
    recordings = [recording for recording in recordings if recording["hidden"].any()]
    shown = pl.concat(recordings).filter(~pl.col("hidden")).select("subject", "time", "glucose")
    shown.write_parquet(path := tmp_path / "shown.parquet")
    filled = pl.read_csv(io.StringIO(CliRunner().invoke(main, ["fill", str(path)]).stdout))

    errors = []
    for recording in recordings:
        fills = filled.filter(subject=recording["subject"][0], status="filled")
        fill_seconds = fills["time"].str.to_datetime(time_zone="UTC").dt.epoch("s").to_numpy()
        (x, y), (at, truth) = (
            recording.filter(hidden=hidden).select("seconds", "glucose").to_numpy().T
            for hidden in (False, True)
        )
        nearest = np.abs(fill_seconds - at[:, None]).argmin(axis=1)
        assert np.abs(fill_seconds[nearest] - at).max() < 60
        guesses = (
            fills["value"].to_numpy()[nearest],
            Akima1DInterpolator(x, y)(at),
            np.interp(at, x, y),
        )
        errors.append(np.sqrt(((np.array(guesses) - truth) ** 2).mean(axis=1)))
    ours, akima, linear = np.mean(errors, axis=0)
    print(f"{len(errors)} people: RMSE {ours:.2f}, Akima {akima:.2f}, linear {linear:.2f} mg/dL")
    assert len(errors) >= 20
    assert ours < min(akima, linear)
