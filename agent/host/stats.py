"""What a host has done since it started."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field

LATENCY_BOUNDS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


@dataclass
class Latency:
    """A histogram of the seconds from a record's timestamp until its output is durable.

    `counts[i]` is for the values above bound `i - 1`, up to bound `i`. The last has no upper bound.
    """

    counts: list[int] = field(default_factory=lambda: [0] * (len(LATENCY_BOUNDS_S) + 1))
    total_s: float = 0.0

    def observe(self, seconds: float, times: int = 1) -> None:
        seconds = max(0.0, seconds)  # the producer's clock may be ahead of ours
        self.counts[bisect_left(LATENCY_BOUNDS_S, seconds)] += times
        self.total_s += seconds * times


@dataclass
class Stats:
    """Only the event loop's thread changes it."""

    readings: int = 0  # handed to the engine
    forwarded: int = 0  # readings sent on to their subject's partition
    expired: int = 0  # input records that the broker dropped unread
    state_bytes: int = 0  # of state written, with its keys
    published: Counter[str] = field(default_factory=Counter)  # by topic: "traces", "alerts" ...
    rejections: Counter[str] = field(default_factory=Counter)  # by reason
    latency: Latency = field(default_factory=Latency)
