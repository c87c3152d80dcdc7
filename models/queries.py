"""What the engine asks of the models, and what they answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import DAY_MS, HOUR_MS

HISTORY_MS = 7 * DAY_MS


class Trace(NamedTuple):
    """One signal's real readings, oldest first. It never holds a fill."""

    times: NDArray[np.int64]  # UTC milliseconds, strictly rising
    values: NDArray[np.float32]  # in the signal's default unit; Low and High at the sensor's limit
    utc_offsets: NDArray[np.int16]  # minutes that the local clock is ahead, per reading


class GapQuery(NamedTuple):
    """Asks for `count` points, evenly spaced between readings `left` and `left + 1`."""

    signal: str
    trace: Trace
    left: int
    count: int  # type: ignore[assignment]
    cadence_minutes: int
    companions: Mapping[str, Trace]  # the subject's other signals, by name


class Fill(NamedTuple):
    """The best guess for each absent point, with its 5th and 95th percentiles."""

    value: NDArray[np.float32]
    lower: NDArray[np.float32]
    upper: NDArray[np.float32]


class Filler(Protocol):
    def model_name(self, signal: str) -> str: ...

    def companions(self, signal: str) -> Sequence[str]:
        """The other signals that this signal's model can use."""

    def fill(self, queries: Sequence[GapQuery]) -> list[Fill]:
        """One answer per query, in order, whatever else is in the batch."""


@dataclass(slots=True)
class DayCache:
    """An embedder's work on a stream's earlier days. Losing it changes no vector."""

    content: bytes = b""


class EmbeddingQuery(NamedTuple):
    """Asks for the vector of the seven days that end at the trace's last reading."""

    trace: Trace
    cadence_minutes: int
    cache: DayCache | None = None


class Embedded(NamedTuple):
    vector: NDArray[np.float32]
    days: int  # days of history that went into it, 1 to 7
    coverage: float  # measured share of the history's span, or of one day if that is longer


class Embedder(Protocol):
    @property
    def model_name(self) -> str: ...

    def embed(self, queries: Sequence[EmbeddingQuery]) -> list[Embedded]:
        """One answer per query, in order. Several queries may share one cache."""


FORECAST_HISTORY_MS = 6 * HOUR_MS
HABIT_DAYS = 6  # whole days of UTC; with today, they lie within HISTORY_MS
# Minutes after a query's newest reading.
HORIZONS = (15, 30, 60)
ONSET_MINUTES = (5, 10, 15, 20, 30, 45, 60)
GAP_MINUTES = (5, 10, 15, 20, 30, 45, 60, 90, 120)


class ForecastQueries(NamedTuple):
    """Query `i` asks what follows the glucose readings `starts[i]:ends[i]`, at least one.

    These are real readings, oldest first, and queries may share them. Those more than
    `FORECAST_HISTORY_MS` older than the query's newest count only towards the person's habits, so
    a caller that brings `habits` can leave them out.
    """

    times: NDArray[np.int64]  # UTC milliseconds, strictly rising within a query
    values: NDArray[np.floating]  # mg/dL; Low and High at the sensor's limit
    starts: NDArray[np.intp]
    ends: NDArray[np.intp]
    utc_offsets: NDArray[np.integer]  # minutes, per query: that of its newest reading
    thresholds: NDArray[np.floating]  # mg/dL, per query: that of `hypo_l1`
    habits: NDArray[np.int8] | None = None  # a row per query, from `forecast.habits.habits_before`


class Forecasts(NamedTuple):
    """One row per query. Levels are in mg/dL."""

    value: NDArray[np.float32]  # by HORIZONS: the expected level
    lower: NDArray[np.float32]  # its 5th percentile
    upper: NDArray[np.float32]  # its 95th
    p_onset: NDArray[np.float32]  # by ONSET_MINUTES: a low begins by then, or is under way
    p_below: NDArray[np.float32]  # by GAP_MINUTES: the level is then under the threshold

    @property
    def p_low(self) -> NDArray[np.float32]:
        """`p_onset` by HORIZONS."""
        return self.p_onset[:, [ONSET_MINUTES.index(minutes) for minutes in HORIZONS]]


class Forecaster(Protocol):
    @property
    def model_name(self) -> str: ...

    def forecast(self, queries: ForecastQueries) -> Forecasts:
        """One row per query, in order, whatever else is in the batch."""


def after_readings(trace: Trace, newest: NDArray[np.intp], threshold: float) -> ForecastQueries:
    """A query at each of the readings `newest` of one trace."""
    return ForecastQueries(
        trace.times,
        trace.values,
        np.zeros_like(newest),
        newest + 1,
        trace.utc_offsets[newest],
        np.full(len(newest), threshold),
    )
