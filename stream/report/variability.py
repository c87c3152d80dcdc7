"""Glucose risk and day-to-day variability, as iglu defines them. Levels are in mg/dL."""

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import DAY_MS, HOUR_MS, MINUTE_MS
from vitalmend.stream.gaps.spacing import duration_ms
from vitalmend.stream.messages import Metrics
from vitalmend.stream.report.mage import LONGEST_BRIDGE_MS, mage

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

_LONGEST_STEP = 15  # minutes; it divides the hour, as the lags need


def variability(times: Ints, levels: NDArray[np.floating], cadences: NDArray[np.uint8]) -> Metrics:
    """Each is None where there are too few points for it."""
    levels = levels.astype(np.float64)
    figures: Metrics = dict.fromkeys(("mage", "lbgi", "hbgi", "modd", "conga", "conga_1h"))
    if len(times):
        figures["mage"] = mage(times, levels)
        figures["lbgi"], figures["hbgi"] = _risk_indices(times, levels, cadences)
        usual = int(np.median(cadences))
        step = next((s for s in (1, 5) if usual <= s), _LONGEST_STEP) * MINUTE_MS
        steps, grid = _on_grid(times, levels, step)
        daily, hourly = (_changes(steps, grid, lag // step) for lag in (DAY_MS, HOUR_MS))
        if len(daily) > 1:
            figures["modd"], figures["conga"] = np.abs(daily).mean(), daily.std(ddof=1)
        if len(hourly) > 1:
            figures["conga_1h"] = hourly.std(ddof=1)
    return {name: None if x is None else round(float(x), 2) for name, x in figures.items()}


def _risk_indices(times: Ints, levels: Floats, cadences: NDArray[np.uint8]) -> tuple[float, float]:
    """Kovatchev's low and high blood glucose indices."""
    cadences_ms = cadences.astype(np.int64) * MINUTE_MS
    weights = duration_ms(np.diff(times, prepend=times[0] - cadences_ms[0]), cadences_ms)
    symmetric = np.log(levels) ** 1.084 - 5.381
    risks = 22.77 * symmetric**2 * weights / weights.sum()
    return float(risks[symmetric < 0].sum()), float(risks[symmetric > 0].sum())


def _on_grid(times: Ints, levels: Floats, step_ms: int) -> tuple[Ints, Floats]:
    """The steps of the clock that lie in no long gap, and the level at each."""
    breaks = np.flatnonzero(np.diff(times) > LONGEST_BRIDGE_MS)
    firsts = -(-times[np.r_[0, breaks + 1]] // step_ms)
    counts = times[np.r_[breaks, -1]] // step_ms + 1 - firsts
    steps = np.arange(counts.sum()) + np.repeat(firsts - counts.cumsum() + counts, counts)
    return steps, np.interp(steps * step_ms, times, levels)


def _changes(steps: Ints, grid: Floats, lag: int) -> Floats:
    earlier = steps.searchsorted(steps - lag)
    changes: Floats = (grid - grid[earlier])[steps[earlier] == steps - lag]
    return changes
