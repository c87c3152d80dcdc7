import numpy as np
import polars as pl
import pytest

from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.queries import Trace
from vitalmend.models.ter.runner import TerEmbedder

MIDNIGHT = 20_000 * DAY_MS


def simulate(person=0, days=7.0, cadence=5, start=MIDNIGHT + 600 * MINUTE_MS, offset=0):
    """A made-up person's glucose: their own level, meal times and response, with daily noise."""
    random = np.random.default_rng(person)
    level, response, width = (
        random.uniform(80, 150),
        random.uniform(20, 120),
        random.uniform(30, 70),
    )
    meals = np.array([450, 750, 1140]) + random.normal(0, 40, 3)
    minutes = np.arange(0, days * 1440, cadence)
    clock = minutes + (start % DAY_MS) / MINUTE_MS + offset
    values = level + 0.1 * level * np.sin(clock / random.uniform(150, 400))
    for day in range(int(days) + 2):
        for meal in meals + random.normal(0, 20, 3) + 1440 * day:
            values += response * random.uniform(0.5, 1.5) * np.exp(-(((clock - meal) / width) ** 2))
    values += random.normal(0, 2, len(values))
    times = start + minutes.astype(np.int64) * MINUTE_MS
    return Trace(times, values.round().astype(np.float32), np.full(len(times), offset, np.int16))


@pytest.fixture(scope="session", name="simulate")
def simulate_fixture():
    return simulate


@pytest.fixture(scope="session")
def embedder():
    return TerEmbedder()


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A data folder of simulated people, whose label is whether their glucose runs high."""
    folder = tmp_path_factory.mktemp("data")
    (folder / "benchmark").mkdir()
    splits = ["train"] * 16 + ["val"] * 4 + ["test"] * 4 + ["benchmark"] * 12
    traces = {f"p{n}": simulate(n, 3 if s == "benchmark" else 15) for n, s in enumerate(splits)}
    frames = [
        pl.DataFrame(
            {"subject": name, "time": trace.times.astype("datetime64[ms]"), "glucose": trace.values}
        )
        for name, trace in traces.items()
    ]
    pl.concat(frames).write_parquet(folder / "ward.parquet")
    people = {"file": "ward", "subject": list(traces), "person": list(traces), "split": splits}
    pl.DataFrame(people).write_csv(folder / "people.csv")

    labelled = sorted(list(traces)[-12:], key=lambda name: traces[name].values.mean())
    labels = {"cohort": "ward", "subject": labelled, "task": "high", "label": [0] * 6 + [1] * 6}
    pl.DataFrame(labels).write_csv(folder / "benchmark" / "labels.csv")
    starts = [
        str(np.datetime64(MIDNIGHT + d * DAY_MS + 600 * MINUTE_MS, "ms"))[:19] for d in range(3)
    ]
    rows = [("ward", "ward", name, start) for name in labelled for start in starts]
    windows = pl.DataFrame(rows, ["cohort", "file", "subject", "start"], orient="row")
    windows.write_csv(folder / "benchmark" / "windows.csv")
    return folder
