"""Draws training examples: the recordings, as other sensors and feeds might have given them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import MINUTE_MS
from vitalmend.models.forecast.features import Floats, Timeline
from vitalmend.models.queries import GAP_MINUTES, Trace, after_readings
from vitalmend.training.forecast.outcomes import levels_after, lowest_held
from vitalmend.training.forecast.recipe import Recipe

_PIECE = 5000  # readings that share one made-up sensor; each piece starts with no habits
_THINNED_SHARE = 0.1
_GAPPED_SHARE = 0.25
_SENSOR_RANGE = (39, 401)
_TENTH_MMOL_L = 1.8


class Readings(NamedTuple):
    trace: Trace
    cadences: NDArray[np.uint8]


class Examples(NamedTuple):
    levels: Floats
    density: Floats
    clock: Floats
    habits: Floats
    lowest: Floats  # by ONSET_MINUTES
    later: Floats  # by GAP_MINUTES


Cohorts = Sequence[Sequence[Readings]]


def draw(cohorts: Cohorts, recipe: Recipe, random: np.random.Generator) -> Examples:
    """About as many examples as there are readings.

    A cohort's share goes by the root of its size, so that the largest does not make up the whole.
    """
    sizes = np.array([sum(len(readings.cadences) for readings in cohort) for cohort in cohorts])
    passes = sizes.sum() / np.sqrt(sizes).sum() / np.sqrt(sizes)
    drawn = []
    for cohort, times in zip(cohorts, passes, strict=True):
        pieces = [piece for readings in cohort for piece in _pieces(readings, random)]
        for place in np.resize(random.permutation(len(pieces)), round(times * len(pieces)) or 1):
            drawn.append(_examples(_as_other_sensor(pieces[place], recipe, random), random))
    return Examples(*map(np.concatenate, zip(*drawn, strict=True)))


def _part(readings: Readings, kept: slice | NDArray[np.bool_]) -> Readings:
    times, values, offsets = readings.trace
    return Readings(Trace(times[kept], values[kept], offsets[kept]), readings.cadences[kept])


def _pieces(readings: Readings, random: np.random.Generator) -> Iterator[Readings]:
    count = len(readings.cadences)
    first = -int(random.integers(_PIECE)) if count > _PIECE else 0
    for start in range(first, count, _PIECE):
        yield _part(readings, slice(max(start, 0), start + _PIECE))


def _as_other_sensor(readings: Readings, recipe: Recipe, random: np.random.Generator) -> Readings:
    if random.random() < _THINNED_SHARE and (readings.cadences == 5).all():
        trace, cadences = _part(readings, slice(None, None, 3))
        readings = Readings(trace, cadences * np.uint8(3))
    times, values, offsets = readings.trace
    noise = random.uniform(0, 3) if random.random() < recipe.noisy_share else 0
    errors = random.normal(random.normal(0, recipe.bias_sd), noise, len(values))
    # In the sensor's own steps: a reading of exactly 70 is common, and is not a low.
    step = 1 if (values % 1 == 0).all() else _TENTH_MMOL_L
    levels = (values + step * (errors / step).round()).round(2)
    at_limit = (values <= _SENSOR_RANGE[0] + 1) | (values >= _SENSOR_RANGE[1] - 1)
    levels = np.where(at_limit, values, levels.clip(*_SENSOR_RANGE))
    # A feed that states no zone is taken to be on UTC, so its clock may be hours out.
    wrong = random.random() < recipe.wrong_clock_share
    shift = random.integers(-720, 720) if wrong else random.integers(-45, 46)
    trace = Trace(times, levels.astype(np.float32), offsets + np.int16(shift))
    return Readings(trace, readings.cadences)


def _examples(readings: Readings, random: np.random.Generator) -> Examples:
    lowest, later = lowest_held(*readings), levels_after(readings.trace, GAP_MINUTES)
    kept = np.ones(len(later), bool)
    if random.random() < _GAPPED_SHARE:
        kept[1:] = ~_lost(readings.trace.times, random)[1:]
    trace = _part(readings, kept).trace
    grid = Timeline(after_readings(trace, np.arange(len(trace.times)), 0)).grid()
    return Examples(grid.levels, grid.density, grid.clock, grid.habits, lowest[kept], later[kept])


def _lost(times: NDArray[np.int64], random: np.random.Generator) -> NDArray[np.bool_]:
    """Scattered readings, and gaps of ten minutes to eight hours."""
    lost = random.random(len(times)) < 0.3 * random.random() ** 2
    for start in random.integers(len(times), size=len(times) // 100):
        length = 10 * 48 ** random.random() * MINUTE_MS
        lost[start : times.searchsorted(times[start] + length)] = True
    return lost
