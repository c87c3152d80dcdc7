"""Says how many gaps a recording's fills left, and what would fill them."""

from collections.abc import Sequence

import numpy as np

from vitalmend.stream.gaps.spacing import LONGEST_FILL_MINUTES, absent_points
from vitalmend.stream.history.points import Columns
from vitalmend.stream.offline.series import Series
from vitalmend.stream.signals import MISSING, SIGNALS


def unfilled_note(
    filled: Sequence[Columns], series: Sequence[Series], max_gap_minutes: float
) -> str | None:
    fillable: list[int] = []
    never = 0
    for one, points in zip(series, filled, strict=True):
        marks = np.flatnonzero(points.kinds == MISSING)
        cadences = points.cadences[marks].astype(np.int64)
        elapsed = points.times[marks + 1] - points.times[marks - 1]
        if SIGNALS[one.signal].filled:
            fillable += (absent_points(elapsed, cadences) * cadences).tolist()
        else:
            never += len(marks)
    if not (count := len(fillable) + never):
        return None
    within = [minutes for minutes in fillable if max_gap_minutes < minutes <= LONGEST_FILL_MINUTES]
    too_long = sum(minutes > LONGEST_FILL_MINUTES for minutes in fillable)
    failed = len(fillable) - len(within) - too_long
    parts = {
        f"that --max-gap {_duration(max(within, default=0))} would fill": len(within),
        f"over the limit of {_duration(LONGEST_FILL_MINUTES)}": too_long,
        "in signals that are never filled": never,
        "where the model failed": failed,
    }
    causes = ", ".join(f"{number:,} {cause}" for cause, number in parts.items() if number)
    return f"left {count:,} gap{'s' * (count > 1)} unfilled: {causes}"


def _duration(minutes: int) -> str:
    return "".join(f"{n}{unit}" for n, unit in zip(divmod(minutes, 60), "hm", strict=True) if n)
