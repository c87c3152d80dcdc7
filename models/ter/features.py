"""Lays readings on the local clock and cuts them into days, for training and serving alike.

A history is read as eight overlapping days: the latest 24 hours, then the seven calendar days
before today. Calendar days stand still as time passes, which is what lets a server keep their
codes. Only the first and the last of the eight change from one hour to the next.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.queries import HISTORY_MS, Trace

FORMAT_VERSION = 1  # of the ONNX file's inputs and outputs, and so of this module
INPUTS = ("levels", "clocks", "known", "rows", "shares", "ages")
OUTPUTS = ("vectors", "records", "states")
SLOT_MINUTES = 5
SLOT_MS = SLOT_MINUTES * MINUTE_MS
DAY_SLOTS = DAY_MS // SLOT_MS
DAYS = 8
GRID_SLOTS = DAYS * DAY_SLOTS
SETTLED = slice(1, DAYS - 1)  # the days that only a late reading can change

Floats = NDArray[np.float32]


class Grids(NamedTuple):
    """Histories in five-minute slots, each over the eight calendar days that end with today."""

    levels: Floats  # (histories, GRID_SLOTS) mg/dL, the mean of a slot's readings; 0 for none
    ends: NDArray[np.int64]  # (histories,) the slot after the newest reading's


class Days(NamedTuple):
    """What the network reads. Day 0 is the latest 24 hours, day 1 is yesterday, and so on."""

    levels: Floats  # (histories, DAYS, DAY_SLOTS)
    clocks: Floats  # (histories, DAYS) the time of day at which each starts, 0 to 1
    shares: Floats  # (histories, DAYS) how much of each is not already counted in day 0
    ages: Floats  # (histories, DAYS) days from the end of each to now


def last_week(trace: Trace) -> Trace:
    """The readings of the seven days that end at the last one."""
    first = trace.times.searchsorted(trace.times[-1] - HISTORY_MS, side="right")
    return Trace(trace.times[first:], trace.values[first:], trace.utc_offsets[first:])


def measured_ms(trace: Trace, cadence_minutes: int) -> int:
    """The time that the readings stand for: all but the gaps between them."""
    cadence_ms = cadence_minutes * MINUTE_MS
    steps = trace.times[1:] - trace.times[:-1]
    gaps: list[int] = steps[steps > cadence_ms * 3 // 2].tolist()
    return int(trace.times[-1] - trace.times[0]) - sum(gaps) + (len(gaps) + 1) * cadence_ms


def extent(week: Trace, cadence_minutes: int) -> tuple[int, float]:
    """The days that a week spans, rounded up, and the measured share of that span.

    A span of under a day counts as a day.
    """
    span_ms = int(week.times[-1] - week.times[0])
    whole_ms = max(span_ms + cadence_minutes * MINUTE_MS, DAY_MS)
    return max(1, -(-span_ms // DAY_MS)), measured_ms(week, cadence_minutes) / whole_ms


def to_grids(weeks: Sequence[Trace]) -> Grids:
    """Each week is binned alone: its arrays then stay in the CPU's cache, as a batch's do not."""
    levels = np.empty((len(weeks), GRID_SLOTS), np.float32)
    ends = np.empty(len(weeks), np.int64)
    for row, week in enumerate(weeks):
        slots = week.utc_offsets.astype(np.int64)
        slots *= MINUTE_MS
        slots += week.times
        slots //= SLOT_MS
        # After the clock goes back, the newest reading is not the one with the latest local time.
        newest = int(slots.max())
        start = (newest // DAY_SLOTS + 1) * DAY_SLOTS - GRID_SLOTS
        # Bin 0 takes what travel to the east has pushed off the grid.
        slots -= start - 1
        np.maximum(slots, 0, out=slots)
        totals = np.bincount(slots, week.values, GRID_SLOTS + 1)
        counts = np.bincount(slots, None, GRID_SLOTS + 1)
        levels[row] = totals[1:]
        levels[row] /= np.maximum(counts[1:], 1).astype(np.float32)
        ends[row] = newest - start + 1
    return Grids(levels, ends)


def to_days(grids: Grids) -> Days:
    count = len(grids.ends)
    calendar = grids.levels.reshape(count, DAYS, DAY_SLOTS)
    levels = calendar[:, ::-1].copy()
    windows = sliding_window_view(grids.levels, DAY_SLOTS, axis=1)
    levels[:, 0] = windows[np.arange(count), grids.ends - DAY_SLOTS]

    today_slots = grids.ends - (GRID_SLOTS - DAY_SLOTS)
    clocks = np.zeros((count, DAYS), np.float32)
    clocks[:, 0] = today_slots / DAY_SLOTS
    ages = np.add(clocks[:, :1], np.arange(-1, DAYS - 1), dtype=np.float32)
    ages[:, 0] = 0

    yesterday = levels[:, 1] > 0
    uncounted = yesterday & (np.arange(DAY_SLOTS) < today_slots[:, None])
    shares = np.ones((count, DAYS), np.float32)
    shares[:, 1] = uncounted.sum(axis=1) / np.maximum(yesterday.sum(axis=1), 1)
    return Days(levels, clocks, shares, ages)
