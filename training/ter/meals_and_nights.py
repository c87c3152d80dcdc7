"""Sixteen further targets for a day: the fasting level, and how far each meal lifts it.

Insulin resistance shows in these long before glucose leaves the range that the paper's targets
are built around.
"""

import numpy as np

from vitalmend.models.ter.features import DAY_SLOTS, Floats
from vitalmend.training.ter.daily_evidence import from_midnight, percentiles

_HOUR = DAY_SLOTS // 24
_NIGHT, _SMALL_HOURS, _DAWN = (0, 6), (2, 4), (5, 7)
_MEALS = ((6, 11), (11, 16), (17, 23))


def meals_and_nights(levels: Floats, clocks: Floats) -> Floats:
    """(days, 16). Every day must hold a reading, and its median stands in for unread hours."""
    by_clock, seen = from_midnight(levels, clocks), levels > 0
    resting, median = percentiles(levels, seen, (20, 50))

    def during(hours: tuple[int, int], which: tuple[int, ...]) -> Floats:
        part = by_clock[:, hours[0] * _HOUR : hours[1] * _HOUR]
        part = np.where(part.any(axis=1, keepdims=True), part, median[:, None])
        return np.log(percentiles(part, part > 0, which))

    lowest, night, highest = during(_NIGHT, (5, 50, 95))
    small_hours, dawn = during(_SMALL_HOURS, (50,))[0], during(_DAWN, (50,))[0]
    columns = [lowest, night, highest - lowest, dawn, dawn - small_hours, night - np.log(resting)]
    for meal in _MEALS:
        columns += list(during(meal, (60, 97)) - dawn)
    raised = [levels > edge for edge in (100, 140, 1.15 * resting[:, None], 1.4 * resting[:, None])]
    columns += [flags.sum(axis=1) / seen.sum(axis=1) for flags in raised]
    return np.stack(columns, axis=1).astype(np.float32)
