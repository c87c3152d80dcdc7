"""Draws the histories that TER trains on, with their evidence worked out once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import DAY_MS
from vitalmend.models.queries import HISTORY_MS, Trace
from vitalmend.models.ter import features
from vitalmend.models.ter.features import Floats, Grids
from vitalmend.training.people import Record
from vitalmend.training.ter import evidence
from vitalmend.training.ter.daily_evidence import Mask
from vitalmend.training.ter.episodes import Rows, cohort_weights
from vitalmend.training.ter.meals_and_nights import meals_and_nights
from vitalmend.training.ter.recipe import Recipe

SHORTEST_MS = DAY_MS * 3 // 4  # of either period of a pair
FEWEST_READINGS = 96  # a day of a 15-minute sensor
_CALM_SD = 41.0  # mg/dL: the median record's is above this in type 1 cohorts, and below in others
_FEWEST_PEOPLE = 6  # in a group that episodes are drawn from
_HARMONICS = np.arange(1, 4)


@dataclass(frozen=True)
class Histories:
    """Rows 2i and 2i + 1 are two periods of one recording that do not overlap."""

    grids: Grids
    cadences: Rows
    week: evidence.Week
    evidence: Floats  # (histories, 336)
    owners: Rows  # each history's person
    weights: NDArray[np.float64]  # each person's chance of being drawn
    cohorts: NDArray[np.str_]  # each history's
    calm: Mask  # the rows of cohorts with small swings, which is to say without type 1 diabetes

    @cached_property
    def partners(self) -> Rows:
        """The row of each history's other period."""
        return np.arange(len(self.owners)) ^ 1

    @cached_property
    def whole_weeks(self) -> Mask:
        """The rows where both periods are most of a week, or every row if too few people's are."""
        days = self.week.coverage.sum(axis=1)
        weeks: Mask = (days > 4) & (days[self.partners] > 3)
        return weeks if self.has_enough_people(weeks) else np.ones_like(weeks)

    @cached_property
    def daily_meals_and_nights(self) -> Floats:
        """(histories, days, 16); zero for a day with no reading."""
        week, read = self.week, self.week.coverage > 0
        days = [
            meals_and_nights(week.levels[rows, day], week.clocks[rows])
            for day, rows in enumerate(read.T)
        ]
        targets = np.zeros((*read.shape, days[0].shape[1]), np.float32)
        targets.swapaxes(0, 1)[read.T] = np.concatenate(days)
        return targets

    def has_enough_people(self, rows: Mask) -> bool:
        return len(np.unique(self.owners[rows])) >= _FEWEST_PEOPLE


def usable(records: Sequence[Record]) -> list[Record]:
    """The records that are long enough to be cut in two."""
    return [record for record in records if len(_cuts(record.series.times))]


def period(trace: Trace, end: int, length_ms: int = HISTORY_MS) -> Trace:
    """The readings of the `length_ms` that end at reading `end`."""
    first = trace.times.searchsorted(trace.times[end] - length_ms, side="right")
    part = slice(first, end + 1)
    return Trace(trace.times[part], trace.values[part], trace.utc_offsets[part])


def draw_histories(
    records: Sequence[Record], recipe: Recipe, random: np.random.Generator
) -> Histories:
    """`records` must be `usable`. Each pair is made a slightly different person."""
    by_person = defaultdict(list)
    for record in records:
        by_person[record.person].append((record, _cuts(record.series.times)))
    people = list(by_person.values())
    cohorts = np.array([recordings[0][0].cohort for recordings in people])
    calm = np.isin(cohorts, _calm_cohorts(records))
    weights = cohort_weights(cohorts) * np.where(calm, recipe.calm_weight, 1)
    weights /= weights.sum()
    owners = np.repeat(np.arange(len(people)), np.ceil(weights * recipe.pairs).astype(np.int64))

    traces, cadences = [], []
    for owner in owners:
        record, cuts = people[owner][random.integers(len(people[owner]))]
        trace = record.series.trace()
        ends, pair = _two_periods(trace, cuts, random)
        traces += _vary(pair, recipe.reshapes, random)
        cadences += [usual_cadence(record, end) for end in ends]
    grids = features.to_grids(traces)
    week = evidence.to_weeks(grids, np.array(cadences))
    targets = evidence.history_evidence(week)
    owners = owners.repeat(2)
    return Histories(
        grids, np.array(cadences), week, targets, owners, weights, cohorts[owners], calm[owners]
    )


def _calm_cohorts(records: Sequence[Record]) -> list[str]:
    spreads = defaultdict(list)
    for record in records:
        spreads[record.cohort].append(record.series.levels.std())
    return [cohort for cohort, own in spreads.items() if np.median(own) < _CALM_SD]


def usual_cadence(record: Record, end: int) -> int:
    """The commonest cadence of the readings up to `end`, in minutes."""
    recent = record.series.cadences[max(0, end - FEWEST_READINGS) : end + 1]
    return int(np.bincount(recent).argmax())


def thin(levels: Floats, cadences: Rows, random: np.random.Generator) -> Floats:
    """The sparse view of rows of slots: often a slower sensor, and up to 35% of readings lost."""
    count, slots = levels.shape
    slowed = (cadences <= features.SLOT_MINUTES) & (random.random(count) < 0.6)
    off_beat = np.arange(slots) % 3 != np.arange(3)[:, None]
    lost = off_beat[random.integers(3, size=count)] & slowed[:, None]
    rates = np.maximum(random.uniform(-0.2, 0.35, (count, 1)), 0)
    lost |= random.random(levels.shape, np.float32) < rates
    thinned: Floats = levels * ~lost
    return thinned


def _cuts(times: NDArray[np.int64]) -> Rows:
    """The readings at which a first period may end."""
    inside = (times >= times[0] + SHORTEST_MS) & (times <= times[-1] - SHORTEST_MS)
    return np.flatnonzero(inside & (len(times) >= FEWEST_READINGS))


def _two_periods(
    trace: Trace, cuts: Rows, random: np.random.Generator
) -> tuple[tuple[int, int], list[Trace]]:
    """A history of any length, and the week after it or, half the time, some later week."""
    cut = int(cuts[random.integers(len(cuts))])
    length = HISTORY_MS if random.random() < 0.5 else int(random.uniform(0.9, 7) * DAY_MS)
    week_later = int(trace.times.searchsorted(trace.times[cut] + HISTORY_MS, side="right")) - 1
    end = max(week_later, cut + 1)
    if random.random() < 0.5:
        end = int(random.integers(end, len(trace.times)))
    apart = int(trace.times[end] - trace.times[cut])
    return (cut, end), [period(trace, cut, length), period(trace, end, min(apart, HISTORY_MS))]


def _vary(pair: list[Trace], reshapes: bool, random: np.random.Generator) -> list[Trace]:
    """Move the level, swings, daily profile and clock: there are only a few hundred people."""
    centre = float(np.log(pair[0].values).mean())
    shift, gain, skew = random.normal(0, [0.1, 0.15, 0.15 * reshapes])
    minutes = np.int16(random.normal(0, 45))
    cosines, sines = random.normal(0, 0.04 * reshapes, (2, len(_HARMONICS))) / _HARMONICS

    def varied(trace: Trace) -> Trace:
        swings = np.log(trace.values) - centre
        swings *= np.exp(gain + skew * np.tanh(5 * swings))  # highs and lows grow unequally
        angles = np.outer(2 * np.pi * (trace.times % DAY_MS) / DAY_MS, _HARMONICS)
        profile = np.cos(angles) @ cosines + np.sin(angles) @ sines
        levels = np.exp(centre + shift + swings + profile).clip(40, 400).astype(np.float32)
        return Trace(trace.times, levels, trace.utc_offsets + minutes)

    return [varied(trace) for trace in pair]
