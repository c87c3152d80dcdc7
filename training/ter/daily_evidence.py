"""The 64 summaries of one day that TER learns to keep readable. They are targets, never inputs."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from vitalmend.models.ter.features import DAY_SLOTS, SLOT_MINUTES, Floats

_PERCENTILES = (5, 10, 25, 50, 75, 90, 95)
_PARTS_OF_DAY = ((0, 6), (6, 10), (10, 18), (18, 24))
_HOUR = 60 // SLOT_MINUTES
_RISE = 30.0  # mg/dL within an hour
_MOST_CHALLENGES, _DESCRIBED_CHALLENGES = 6, 3
_LONGEST_STEP = 4  # slots between readings of one run: a 15-minute sensor's, with jitter

NAMES = (
    *("mean", "sd", *(f"p{p}" for p in _PERCENTILES), "below_70", "in_range", "above_180"),
    *(f"mean_{start:02}_{end:02}" for start, end in _PARTS_OF_DAY),
    "challenges",
    *(
        f"challenge_{rank}_{name}"
        for rank in range(1, _DESCRIBED_CHALLENGES + 1)
        for name in ("rise", "amplitude", "minutes_to_peak", "fall_60", "fall_120")
    ),
    *("low", "very_low", "high", "very_high", "minimum", "maximum", "low_tail", "high_tail"),
    *("low_runs", "longest_low", "high_runs", "longest_high"),
    *("fall_30", "rise_30", "rebound", "recovery"),
    *(f"block_{start:02}" for start in range(0, 24, 4)),
    *("sin_1", "cos_1", "sin_2", "cos_2", "block_sd", "block_drift", "block_step"),
    *("autocorrelation", "coverage", "cadence"),
)
STATE, CHALLENGE, EXTREME, RHYTHM = (range(start, start + 16) for start in range(0, 64, 16))

Mask = NDArray[np.bool_]


def daily_evidence(levels: Floats, clocks: Floats, cadences: NDArray[np.int64]) -> Floats:
    """(days, 64), in the order of `NAMES`. Every day must hold a reading.

    `levels` and `clocks` are as in `models.ter.features.Days`; `cadences` are in minutes.
    """
    day = _Day(levels, clocks, cadences)
    columns = [*day.state(), *day.challenge(), *day.extreme(), *day.rhythm()]
    return np.stack(columns, axis=1).astype(np.float32)


def percentiles(values: Floats, seen: Mask, which: tuple[int, ...]) -> Floats:
    """Each row's percentiles over its `seen` values, interpolated: (len(which), rows)."""
    ordered = np.sort(np.where(seen, values, np.inf), axis=1)
    places = (seen.sum(axis=1, keepdims=True) - 1) * np.array(which) / 100
    below = np.take_along_axis(ordered, np.floor(places).astype(np.int64), axis=1)
    above = np.take_along_axis(ordered, np.ceil(places).astype(np.int64), axis=1)
    result: Floats = (below + (above - below) * (places % 1)).T.astype(np.float32)
    return result


def from_midnight(levels: Floats, clocks: Floats) -> Floats:
    """Each day's slots, turned so that the first is midnight's."""
    starts = np.rint(clocks * DAY_SLOTS).astype(np.int64)
    return np.take_along_axis(levels, (np.arange(DAY_SLOTS) - starts[:, None]) % DAY_SLOTS, axis=1)


def _largest(values: Floats) -> Floats:
    """Each row's largest known value, and no less than 0."""
    result: Floats = np.fmax.reduce(values, axis=1, initial=0.0)
    return result


class _Day:
    def __init__(self, levels: Floats, clocks: Floats, cadences: NDArray[np.int64]) -> None:
        self.levels, self.seen = levels, levels > 0
        self.values = np.where(self.seen, levels, np.float32("nan"))
        self.minutes = np.maximum(cadences, SLOT_MINUTES)  # that a reading stands for
        self.count = self.seen.sum(axis=1).astype(np.float32)
        self.mean = levels.sum(axis=1) / self.count
        self.centred = (levels - self.mean[:, None]) * self.seen
        self.variance = (self.centred**2).sum(axis=1) / self.count
        self.percentiles = percentiles(levels, self.seen, _PERCENTILES)
        self.by_clock = from_midnight(levels, clocks)

    def share(self, flags: Mask) -> Floats:
        result: Floats = flags.sum(axis=1) / self.count
        return result

    def change(self, slots: int) -> Floats:
        """NaN unless both ends were observed."""
        change: Floats = self.values[:, slots:] - self.values[:, :-slots]
        return change

    def hours_mean(self, start: int, end: int) -> Floats:
        """The day's mean stands in for hours with no reading."""
        part = self.by_clock[:, start * _HOUR : end * _HOUR]
        count = (part > 0).sum(axis=1)
        mean: Floats = np.where(count > 0, part.sum(axis=1) / np.maximum(count, 1), self.mean)
        return mean

    def state(self) -> list[Floats]:
        low, high = self.share(self.values < 70), self.share(self.values > 180)
        parts = [self.hours_mean(*hours) for hours in _PARTS_OF_DAY]
        spread = np.sqrt(self.variance)
        return [self.mean, spread, *self.percentiles, low, 1 - low - high, high, *parts]

    def challenge(self) -> list[Floats]:
        """The steepest rises whose starts are two hours or more apart, steepest first."""
        rises = np.nan_to_num(self.change(_HOUR))
        rows = np.arange(len(rises))
        padded = np.pad(self.levels, ((0, 0), (0, 4 * _HOUR)))
        count = np.zeros(len(rises), np.float32)
        described = []
        for rank in range(_MOST_CHALLENGES):
            start = rises.argmax(axis=1)
            rise = rises[rows, start]
            found = rise >= _RISE
            count += found
            distance = np.arange(rises.shape[1], dtype=np.int16) - start[:, None].astype(np.int16)
            rises *= np.abs(distance) >= 2 * _HOUR
            if rank < _DESCRIBED_CHALLENGES:
                after = padded[rows[:, None], start[:, None] + np.arange(2 * _HOUR + 1)]
                to_peak, peak = after.argmax(axis=1), after.max(axis=1)
                later = [padded[rows, start + to_peak + hours * _HOUR] for hours in (1, 2)]
                falls = [(peak - level) * (level > 0) for level in later]
                facts = [rise, peak - after[:, 0], to_peak * SLOT_MINUTES, *falls]
                described += [fact * found for fact in facts]
        return [count, *described]

    def extreme(self) -> list[Floats]:
        low, high = self.values < 70, self.values > 180
        shares = [self.share(flags) for flags in (low, self.values < 54, high, self.values > 250)]
        ends = [np.fmin.reduce(self.values, axis=1), self.levels.max(axis=1)]
        half_hour = self.change(_HOUR // 2)
        rebound = self._highest_ahead(self.values) - self.values
        recovery = self.values + self._highest_ahead(-self.values)
        swings = [
            _largest(part) for part in (-half_hour, half_hour, rebound * low, recovery * high)
        ]
        tails = [self.percentiles[0], self.percentiles[-1]]
        return [*shares, *ends, *tails, *self._runs(low), *self._runs(high), *swings]

    def _highest_ahead(self, values: Floats) -> Floats:
        """The highest of each slot and the two hours after it."""
        known = np.where(self.seen, values, -np.inf)
        ahead: Floats = maximum_filter1d(known, 2 * _HOUR + 1, origin=-_HOUR, mode="nearest")
        return ahead

    def _runs(self, flags: Mask) -> list[Floats]:
        """How many runs of flagged readings there are, and the longest's minutes."""
        rows, slots = self.seen.nonzero()
        flagged = flags[self.seen]
        follows = flagged[:-1] & (np.diff(rows) == 0) & (np.diff(slots) <= _LONGEST_STEP)
        starts = flagged & ~np.concatenate([[False], follows])
        lengths = np.bincount(np.cumsum(starts)[flagged] - 1)
        longest = np.zeros(len(flags), np.int64)
        np.maximum.at(longest, rows[starts], lengths)
        runs = np.bincount(rows[starts], minlength=len(flags))
        return [runs.astype(np.float32), (longest * self.minutes).astype(np.float32)]

    def rhythm(self) -> list[Floats]:
        blocks = np.stack([self.hours_mean(start, start + 4) for start in range(0, 24, 4)])
        centred = (self.by_clock - self.mean[:, None]) * (self.by_clock > 0)
        angle = 2 * np.pi * (np.arange(DAY_SLOTS, dtype=np.float32) + 0.5) / DAY_SLOTS
        waves = [
            2 * (centred @ wave(order * angle)) / self.count
            for order in (1, 2)
            for wave in (np.sin, np.cos)
        ]
        before, after = self.centred[:, :-_HOUR], self.centred[:, _HOUR:]
        both = self.seen[:, :-_HOUR] & self.seen[:, _HOUR:]
        norm = np.sqrt((before**2 * both).sum(axis=1) * (after**2 * both).sum(axis=1))
        autocorrelation = (before * after).sum(axis=1) / np.maximum(norm, 1e-3)
        coverage = np.minimum(self.count * self.minutes / (DAY_SLOTS * SLOT_MINUTES), 1)
        steps = np.abs(np.diff(blocks, axis=0)).mean(axis=0)
        outline = [blocks.std(axis=0), blocks[-1] - blocks[0], steps]
        return [*blocks, *waves, *outline, autocorrelation, coverage, self.minutes.astype("f4")]
