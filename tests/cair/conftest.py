import numpy as np
import polars as pl
import pytest
import torch

from vitalmend.models.cair.runner import CairFiller
from vitalmend.models.durations import MINUTE_MS
from vitalmend.models.queries import Trace
from vitalmend.training.cair.tracks import Track

START_MS = 1_798_761_600_000  # a midnight


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def filler():
    return CairFiller()


@pytest.fixture(scope="session")
def wavy():
    """Makes a trace of smooth waves, which a straight line fills badly."""

    def make(readings=864, cadence=5, level=130, swing=40, noise=0.5, seed=0):
        rng = np.random.default_rng(seed)
        minutes = np.arange(readings) * cadence
        waves = sum(
            np.sin(2 * np.pi * minutes / (period * rng.uniform(0.8, 1.2)) + rng.uniform(0, 7))
            for period in (130, 310)
        )
        values = level + swing * waves / 2 + rng.normal(0, noise, readings)
        times = START_MS + minutes * MINUTE_MS
        return Trace(times, values.astype(np.float32), np.zeros(readings, np.int16))

    return make


@pytest.fixture(scope="session")
def tracks(wavy):
    return [Track("glucose", wavy(seed=n), 5, {}, f"p{n}", "waves") for n in range(4)]


@pytest.fixture(scope="session")
def table(wavy):
    """Makes a plain table with two days of glucose for each subject."""

    def make(subjects):
        traces = {subject: wavy(576, seed=n) for n, subject in enumerate(subjects)}
        frames = (
            pl.DataFrame({"subject": subject, "time": trace.times, "glucose": trace.values.round()})
            for subject, trace in traces.items()
        )
        return pl.concat(frames).with_columns(pl.from_epoch("time", "ms"))

    return make
