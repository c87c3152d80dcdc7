"""The mean amplitude of glycaemic excursions, by the moving-average method that iglu describes."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import MINUTE_MS

LONGEST_BRIDGE_MS = 45 * MINUTE_MS  # between two readings

_STEP_MS = 5 * MINUTE_MS
_LONGEST_HOLE = 180 // 5  # steps
_SHORT, _LONG = 5, 32  # points in the two trailing means
_ROUNDING = 1e-6  # means that differ by less are equal, and have not crossed

Floats = NDArray[np.float64]


def mage(times: NDArray[np.int64], levels: NDArray[np.floating]) -> float | None:
    """MAGE in the unit of `levels`, or None if there is no excursion. Times are rising, in ms."""
    amplitudes, lengths = [], []
    for grid in _segments(times, levels):
        turns, sd = _turning_points(grid), float(np.nanstd(grid, ddof=1))
        versions = [swings for sign in (1, -1) if (swings := _rises(sign * turns, sd))]
        if versions:
            amplitudes.append(np.mean([np.mean(swings) for swings in versions]))
            lengths.append(len(grid))
    return float(np.average(amplitudes, weights=lengths)) if lengths else None


def _segments(times: NDArray[np.int64], levels: NDArray[np.floating]) -> Iterator[Floats]:
    """Each stretch between long gaps on a five-minute grid, with NaN in the gaps not bridged."""
    cuts = np.flatnonzero(np.diff(times) > LONGEST_BRIDGE_MS) + 1
    runs = [run for run in np.split(times, cuts) if len(run) > 1]
    if not runs:
        return
    steps = np.concatenate([np.arange(-(-r[0] // _STEP_MS), r[-1] // _STEP_MS + 1) for r in runs])
    for own in np.split(steps, np.flatnonzero(np.diff(steps) > _LONGEST_HOLE) + 1):
        if len(own) and own[-1] - own[0] >= _LONG:
            grid = np.full(own[-1] - own[0] + 1, np.nan)
            first, last = times.searchsorted(own[[0, -1]] * _STEP_MS)
            near = slice(max(first - 1, 0), last + 1)
            grid[own - own[0]] = np.interp(own * _STEP_MS, times[near], levels[near])
            yield grid


def _trailing_mean(grid: Floats, width: int) -> Floats:
    """The first points, which have too few before them, take the first whole mean."""
    window, known = np.ones(width), np.isfinite(grid)
    counts = np.convolve(known, window, "valid")
    means = np.convolve(np.where(known, grid, 0), window, "valid") / np.maximum(counts, 1)
    return np.concatenate([np.full(width - 1, means[0]), means])


def _turning_points(grid: Floats) -> Floats:
    """Alternating peaks and nadirs: one between each two crossings of the means."""
    lead = _trailing_mean(grid, _SHORT) - _trailing_mean(grid, _LONG)
    decided = np.flatnonzero(np.isfinite(grid) & (np.abs(lead) > _ROUNDING))
    above = lead[decided] > 0
    changes = np.flatnonzero(np.diff(above, prepend=~above[:1]))
    ends = np.append(decided[changes], len(grid))[1:]
    heights, depths = np.nan_to_num([grid, -grid], nan=-np.inf)
    turns, since = [], 0
    for is_peak, end in zip(above[changes].tolist(), ends.tolist(), strict=True):
        # The means lag, so a turn may lie before its crossing: look from the turn before it.
        since += int((heights if is_peak else depths)[since : end + 1].argmax())
        turns.append(grid[since])
    return np.array(turns)


def _rises(turns: Floats, sd: float) -> list[float]:
    """The rises of over one SD. A rise goes on through any fall smaller than that."""
    rises = []
    nadir, peak = np.inf, None
    for level in turns.tolist():
        if peak is None:
            nadir = min(nadir, level)
            peak = level if level - nadir > sd else None
        elif peak - level > sd:
            rises.append(peak - nadir)
            nadir, peak = level, None
        else:
            peak = max(peak, level)
    return rises if peak is None else [*rises, peak - nadir]
