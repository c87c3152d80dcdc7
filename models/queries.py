"""What the engine asks of the models, and what they answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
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
