"""The gap curriculum: hides readings in many ways, and turns the gaps into training batches."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from vitalmend.models.cair.features import Inputs, describe
from vitalmend.models.cair.layout import Flags, Floats, Ints, Layout
from vitalmend.models.cair.network import CAUSES
from vitalmend.models.cair.sampling import sample
from vitalmend.models.cair.surroundings import Surroundings
from vitalmend.models.durations import DAY_MS, HOUR_MS, MINUTE_MS
from vitalmend.models.queries import GapQuery, Trace
from vitalmend.stream.gaps.spacing import LONGEST_FILL_MINUTES
from vitalmend.stream.readings import InputError
from vitalmend.training.cair import masks
from vitalmend.training.cair.tracks import FEWEST_READINGS, Track, as_it_closes, select
from vitalmend.training.cair.variations import draw_cadence, silenced, varied

_GAPS_PER_CROP = 16
_MOST_MASKS_PER_CROP = 4
_MOST_BARREN_CROPS = 500


class Batch(NamedTuple):
    inputs: Inputs
    targets: Floats  # [gap, knot]: the hidden reading's offset from the line, over the knot's scale
    weights: Floats  # [gap, knot]: zero where no reading was hidden; a gap's sum to one
    scales: Floats  # [gap, knot]: the knot's scale over the gap's
    importance: Floats  # [gap]
    causes: Ints  # [gap]: a target, never an input


class _Example(NamedTuple):
    query: GapQuery
    truth: Trace
    kind: "_Kind"


def _scattered(track: Track, rng: Generator) -> Flags:
    return masks.scattered(track, rng.uniform(0.02, 0.35, rng.integers(1, 4)).tolist(), rng)


def _blocks(shortest: float, longest: float) -> Callable[[Track, Generator], Flags]:
    def hide(track: Track, rng: Generator) -> Flags:
        every_ms = max(longest * MINUTE_MS * 1.5, HOUR_MS * np.exp(rng.uniform(0.5, 3)))
        return masks.blocks(
            track, lambda n: rng.uniform(shortest, longest, n).astype(np.int64), int(every_ms), rng
        )

    return hide


def _windows(track: Track, scores: masks.Scores, rng: Generator) -> Flags:
    shares = rng.uniform(0.03, 0.32, rng.integers(1, 6)).tolist()
    minutes = masks.WINDOW_MINUTES if rng.random() < 0.7 else [int(rng.integers(15, 61))]
    return masks.windows(track, scores, shares, rng, minutes)


def _bursts(track: Track, rng: Generator) -> Flags:
    """Gaps that crowd together: where another signal is high, at some hours, or anywhere."""
    scores = masks.driver_values(track) if rng.random() < 0.8 else None
    if scores is None:
        anywhere = rng.random(len(track.trace.times))
        choices = [anywhere, anywhere, masks.meal_hours(track, rng), masks.sleep_hours(track, rng)]
        scores = choices[rng.integers(len(choices))]
    return _windows(track, scores, rng)


def _extremes(track: Track, rng: Generator) -> Flags:
    low, high = np.exp(rng.normal(0, 0.07, 2)) * masks.USUAL_RANGES[track.signal]
    scores = masks.outside_range(track, low, high)
    return _windows(track, np.maximum(scores, 0) if rng.random() < 0.2 else scores, rng)


def _slopes(track: Track, rng: Generator) -> Flags:
    rises = masks.rises(track)
    choices = [rises, -rises, masks.meals_rises_and_dips(track, rng)]
    return _windows(track, choices[rng.integers(len(choices))], rng)


class _Kind(NamedTuple):
    hide: Callable[[Track, Generator], Flags]
    live: float  # how often the gap is asked for as it closes
    importance: float = 1
    cause: str = "chance"


_KINDS = {
    "scattered": _Kind(_scattered, 0.35),
    "short": _Kind(_blocks(5, 65), 0.55),
    "hours": _Kind(_blocks(65, 180), 0.4),
    "long": _Kind(_blocks(180, LONGEST_FILL_MINUTES), 0.4, 0.5),
    "bursts": _Kind(_bursts, 0.2),
    "extremes": _Kind(_extremes, 0.1, 0.3, "extreme"),
    "slopes": _Kind(_slopes, 0.1, 0.3, "slope"),
}


class Curriculum:
    """`mix` gives the share of gaps of each kind."""

    def __init__(self, tracks: Sequence[Track], layout: Layout, mix: Mapping[str, float]) -> None:
        self._tracks, self._layout, self._mix = tracks, layout, mix
        # Square roots keep the largest cohorts and the longest records from deciding everything.
        sizes = np.array([len(track.trace.times) for track in tracks], np.float64)
        chances = sizes
        for group in ([(t.cohort, t.person) for t in tracks], [t.cohort for t in tracks]):
            chances = _flattened(chances, sizes, group)
        self._chances = chances / chances.sum()

    def batches(self, gaps: int, batch_size: int, rng: Generator) -> list[Batch]:
        """About `gaps` new gaps, in shuffled batches that each have one number of knots."""
        by_knots: dict[int, list[_Example]] = defaultdict(list)
        for name, share in self._mix.items():
            for example in self._examples(_KINDS[name], round(gaps * share), rng):
                query = example.query
                by_knots[self._layout.knots_for(query.signal, query.count)].append(example)
        batches = []
        for knots, examples in by_knots.items():
            order = rng.permutation(len(examples))
            for part in np.array_split(order, -(-len(order) // batch_size)):
                batches.append(self._batch([examples[i] for i in np.sort(part)], knots, rng))
        return [batches[index] for index in rng.permutation(len(batches))]

    def _examples(self, kind: _Kind, wanted: int, rng: Generator) -> list[_Example]:
        examples: list[_Example] = []
        barren = 0
        while len(examples) < wanted and barren < _MOST_BARREN_CROPS:
            found = _examples_of(self._crop(rng), kind, rng)
            barren = 0 if found else barren + 1
            examples += found
        if not examples and kind is _KINDS["scattered"] and wanted:
            raise InputError("the readings are too sparse to hide any of them and learn from that")
        return examples[:wanted]

    def _crop(self, rng: Generator) -> Track:
        track = self._tracks[rng.choice(len(self._tracks), p=self._chances)]
        cadence = draw_cadence(track, rng)
        days = int(rng.choice([1, 2, 4, 7, 9])) if cadence >= 5 else int(rng.integers(1, 4))
        times = track.trace.times
        start = int(times[rng.integers(len(times))]) - days * DAY_MS // 2
        start = max(min(start, int(times[-1]) - days * DAY_MS), int(times[0]))
        cropped = track.between(start, start + days * DAY_MS + 1)
        return (
            varied(cropped, cadence, rng) if len(cropped.trace.times) > FEWEST_READINGS else track
        )

    def _batch(self, examples: Sequence[_Example], knots: int, rng: Generator) -> Batch:
        windows = self._layout.windows(knots)
        window = windows[rng.integers(len(windows))]
        inputs, around = describe([example.query for example in examples], self._layout, window)
        truth = sample([example.truth for example in examples], around.knot_times, around.step_ms)
        # A knot counts for as many points as it stands for: a fraction, where it is repeated.
        repeats = (around.positions[:, :, None] == around.positions[:, None]).sum(2)
        weights = truth.seen * np.maximum(np.gradient(around.positions, axis=1), 1) / repeats
        weights /= np.maximum(weights.sum(1, keepdims=True), 1e-6)
        leeway = _leeway(around)
        importance = np.array([example.kind.importance for example in examples], np.float32)
        return Batch(
            inputs,
            (truth.values - around.line) / around.scale,
            weights.astype(np.float32),
            around.scale / (around.gap_scale * leeway),
            importance * np.sqrt(leeway[:, 0]),
            np.array([CAUSES.index(example.kind.cause) for example in examples]),
        )


def _leeway(around: Surroundings) -> Floats:
    """Beside a spike, errors are judged against its height.

    The robust loss would otherwise treat them as outliers, and fit their median, not their mean.
    """
    if not around.traits.spiky:
        return np.ones_like(around.gap_scale)
    usual = np.median(around.values[:, :, :12], (1, 2))
    height = np.abs(around.edges - usual[:, None]).max(1, keepdims=True)
    leeway: Floats = np.maximum(height / around.gap_scale / 4, 1)
    return leeway


def _examples_of(crop: Track, kind: _Kind, rng: Generator) -> list[_Example]:
    """A short crop is masked several times, so that it counts as much as a long one."""
    examples: list[_Example] = []
    for _ in range(_MOST_MASKS_PER_CROP):
        hidden = kind.hide(crop, rng)
        queries = silenced(crop, hidden, rng).gaps(hidden)
        chosen = np.sort(rng.permutation(len(queries))[: _GAPS_PER_CROP - len(examples)])
        examples += [
            _Example(_with_less_context(queries[index], kind.live, rng), crop.trace, kind)
            for index in chosen.tolist()
        ]
        if len(examples) == _GAPS_PER_CROP:
            break
    return examples


def _with_less_context(query: GapQuery, live: float, rng: Generator) -> GapQuery:
    closing, settling, young = rng.random(3).tolist()
    if closing < live:
        query = as_it_closes(query, 1 if settling < 0.65 else 2 if settling < 0.7 else 3)
    if young < 0.05:  # a stream that has only just begun
        start = max(query.left + 1 - int(np.exp(rng.uniform(0, 4))), 0)
        trace = select(query.trace, slice(start, None))
        query = query._replace(trace=trace, left=query.left - start)
    return query


def _flattened(
    chances: masks.Scores, sizes: masks.Scores, groups: Sequence[object]
) -> masks.Scores:
    """Rescale so that each group's chance is the square root of its number of readings."""
    readings: Counter[object] = Counter()
    totals: Counter[object] = Counter()
    for group, size, chance in zip(groups, sizes, chances, strict=True):
        readings[group] += size
        totals[group] += chance
    factors = [readings[group] ** 0.5 / totals[group] for group in groups]
    return np.asarray(chances * factors, np.float64)
