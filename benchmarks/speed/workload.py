"""Real five-minute glucose, spread over many subjects with warm seven-day histories."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from vitalmend.models.cair.runner import CairFiller
from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.config import EngineConfig
from vitalmend.stream.inputs.files import read_files
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.offline.series import clean
from vitalmend.stream.readings import Arrival, Reading, position_of

COHORTS = ("azt1d", "big_ideas", "cgmacros_dexcom", "hall2018", "t1d_uom")
WEEK = 7 * 288 + 18  # steps; a history holds up to three hours more than seven days
ROUNDS = 120  # of one reading per subject, after the week
STEP = timedelta(minutes=5)
_WEEKS_PER_COHORT = 50
_GAP_LENGTHS = (1, 1, 1, 2, 3, 4, 6, 9, 12)


@dataclass
class Workload:
    """Subject `n` has the week `n % len(snapshots)`, and after it gaps of its own."""

    start: datetime  # of round 0
    snapshots: list[dict[str, bytes]]
    levels: np.ndarray  # [week, step]: the week, then the rounds

    @staticmethod
    def subject(number: int) -> str:
        return f"subject-{number:06d}"

    def seed(self, engine: Engine, subjects: int) -> None:
        for number in range(subjects):
            engine.restore(self.subject(number), self.snapshots[number % len(self.snapshots)])

    def rounds(self, subjects: int, count: int):
        """Lists of readings, five minutes apart."""
        present = ~_absent(np.random.default_rng(subjects), subjects, count)
        for step in range(count):
            time, values = self.start + step * STEP, self.levels[:, WEEK + step].tolist()
            yield [
                Reading(
                    self.subject(number),
                    "glucose",
                    time,
                    values[number % len(values)],
                    recorded=True,
                )
                for number in np.flatnonzero(present[:, step]).tolist()
            ]


def build(data: Path) -> Workload:
    rng = np.random.default_rng(0)
    stretches = np.vstack([_stretches(data / "cgm" / f"{name}.parquet", rng) for name in COHORTS])
    rng.shuffle(stretches)
    # Recorded, so that each has its forecast, and a day old, so that `live` is the same for all.
    start = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(days=1) - ROUNDS * STEP

    engine = Engine(EngineConfig(), CairFiller(), None)
    present = ~_absent(rng, len(stretches), WEEK)
    for step in range(0, WEEK, 96):
        readings = [
            Reading(
                str(week),
                "glucose",
                start + (at - WEEK) * STEP,
                stretches[week, at].item(),
                recorded=True,
            )
            for at in range(step, min(step + 96, WEEK))
            for week in np.flatnonzero(present[:, at]).tolist()
        ]
        first = step * len(stretches)
        engine.process(as_arrivals(readings, first), round(datetime.now(UTC).timestamp() * 1000))
    for own in engine.streams.values():
        own["glucose"].resume_at(-1, -1)  # the topic's offsets start afresh
    engine.take_changes()
    return Workload(start, [engine.snapshot(name) for name in engine.streams], stretches)


def as_arrivals(readings: list[Reading], first: int) -> list[Arrival]:
    return [Arrival(one, position_of(n), "bench", n) for n, one in enumerate(readings, first)]


def _stretches(path: Path, rng: np.random.Generator) -> np.ndarray:
    """Runs of consecutive readings. A recording's own gaps are closed up, so that ours rule."""
    length = WEEK + ROUNDS
    series, _ = clean(read_files([path]))
    long_enough = [
        one.levels
        for one in series
        if len(one.levels) > length and np.median(np.diff(one.times)) < 6 * MINUTE_MS
    ]
    chosen = [long_enough[n % len(long_enough)] for n in range(_WEEKS_PER_COHORT)]
    starts = [rng.integers(len(levels) - length) for levels in chosen]
    rows = [levels[start : start + length] for levels, start in zip(chosen, starts, strict=True)]
    return np.array(rows, np.float64).round(1)


def _absent(rng: np.random.Generator, rows: int, steps: int) -> np.ndarray:
    """One gap per 100 readings."""
    absent = np.zeros((rows, steps), bool)
    for row, start in np.argwhere(rng.random((rows, steps)) < 0.01):
        absent[row, start : start + rng.choice(_GAP_LENGTHS)] = True
    return absent
