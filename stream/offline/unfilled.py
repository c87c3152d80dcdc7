"""Says how many gaps a recording's fills left, and what would fill them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from vitalmend.stream.gaps.spacing import LONGEST_FILL_MINUTES, absent_points
from vitalmend.stream.history.points import Columns
from vitalmend.stream.offline.series import Series
from vitalmend.stream.signals import MISSING, SIGNALS


class Unfilled:
    def __init__(self, max_gap_minutes: float) -> None:
        self._max_gap_minutes = max_gap_minutes
        self._by_minutes: Counter[int] = Counter()  # gaps in signals that are filled
        self._never = 0

    def add(self, series: Sequence[Series], filled: Sequence[Columns]) -> None:
        for one, points in zip(series, filled, strict=True):
            marks = np.flatnonzero(points.kinds == MISSING)
            cadences = points.cadences[marks].astype(np.int64)
            elapsed = points.times[marks + 1] - points.times[marks - 1]
            if SIGNALS[one.signal].filled:
                self._by_minutes.update((absent_points(elapsed, cadences) * cadences).tolist())
            else:
                self._never += len(marks)

    def note(self) -> str | None:
        gaps = self._by_minutes
        if not (count := gaps.total() + self._never):
            return None
        within = {
            m: n for m, n in gaps.items() if self._max_gap_minutes < m <= LONGEST_FILL_MINUTES
        }
        too_long = sum(number for minutes, number in gaps.items() if minutes > LONGEST_FILL_MINUTES)
        parts = {
            f"that --max-gap {_duration(max(within, default=0))} would fill": sum(within.values()),
            f"over the limit of {_duration(LONGEST_FILL_MINUTES)}": too_long,
            "in signals that are never filled": self._never,
            "where the model failed": gaps.total() - sum(within.values()) - too_long,
        }
        causes = ", ".join(f"{number:,} {cause}" for cause, number in parts.items() if number)
        return f"left {count:,} gap{'s' * (count > 1)} unfilled: {causes}"


def _duration(minutes: int) -> str:
    return "".join(f"{n}{unit}" for n, unit in zip(divmod(minutes, 60), "hm", strict=True) if n)
