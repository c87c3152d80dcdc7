"""A network's inputs for a batch of gaps. Training and serving both come through here.

The network does not give levels. At each knot it gives weights for a few `terms` (the slopes
beside the gap, the way back to the usual level, what the companions did), and their sum, times
the trace's own roughness, is added to the straight line across the gap. So what it learns on
one person and sensor carries over to others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from vitalmend.models.cair.kriging import fit_steps, krige
from vitalmend.models.cair.layout import WIDENING, Flags, Floats, Ints, Layout, Window
from vitalmend.models.cair.sampling import sample
from vitalmend.models.cair.surroundings import AWAY, Surroundings, bend, chord, masked_mean
from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.queries import GapQuery

_OTHER_DAYS = DAY_MS * np.array([-6, -5, -4, -3, -2, -1, 1, 2, 3, 4, 5, 6])[:, None]
_TOWARDS = -AWAY.astype(np.float32)
_LARGEST_TERM = 40
_PRIOR_TURNS = 10  # a short history says little of its texture
_NEAR = 12  # steps
_QUIETEST_COMPANION = 0.3  # in its own unit


class Inputs(NamedTuple):
    """Tokens are in time order."""

    summary: Floats  # [gap, feature]
    before: Floats  # [gap, token, feature]
    knots: Floats  # [gap, knot, feature]
    after: Floats  # [gap, token, feature]
    terms: Floats  # [gap, knot, term]


@dataclass
class _Columns:
    summary: list[Floats] = field(default_factory=list)  # each [gap, ...]
    context: list[Floats] = field(default_factory=list)  # each broadcasts to [gap, side, token]
    knots: list[Floats] = field(default_factory=list)  # each broadcasts to [gap, knot]
    gap_terms: list[Floats] = field(default_factory=list)  # each [gap, ...]
    knot_terms: list[Floats] = field(default_factory=list)  # each [gap, knot]


def describe(
    queries: Sequence[GapQuery], layout: Layout, window: Window
) -> tuple[Inputs, Surroundings]:
    """The inputs for gaps of one signal. No row depends on another."""
    around = Surroundings(queries, layout, window.knots)
    columns = _Columns()
    _add_place(columns, around, layout)
    _add_shape(columns, around, layout)
    _add_texture(columns, around)
    _add_levels(columns, around)
    _add_other_gaps(columns, around)
    if not around.traits.spiky:
        _add_kriged(columns, around)
    if around.traits.daily:
        _add_other_days(columns, around)
    if around.traits.companions:
        _add_companions(columns, around, layout, queries)

    gaps = len(queries)
    gap_terms = _side_by_side(columns.gap_terms)
    knot_terms = _stacked(columns.knot_terms, around.line.shape)
    terms = np.concatenate([gap_terms[:, None].repeat(window.knots, 1), knot_terms], 2)
    context = _stacked(columns.context, (gaps, 2, len(layout.bins.centres)))
    inputs = Inputs(
        summary=_side_by_side([*columns.summary, np.arcsinh(gap_terms)]),
        before=np.ascontiguousarray(context[:, 0, window.before - 1 :: -1]),
        knots=np.concatenate(
            [_stacked(columns.knots, around.line.shape), np.arcsinh(knot_terms)], 2
        ),
        after=np.ascontiguousarray(context[:, 1, : window.after]),
        terms=terms.clip(-_LARGEST_TERM, _LARGEST_TERM),
    )
    return inputs, around


def _add_place(columns: _Columns, around: Surroundings, layout: Layout) -> None:
    """Distances to the edges, and the time of day."""
    minutes = around.step_ms[:, None] / MINUTE_MS
    steps = around.steps_across
    stretch = np.log(np.maximum(around.elapsed_ms, 1) / (steps * around.step_ms[:, None]))
    columns.summary += [np.log(steps) - 2, 2 / steps, np.log(minutes) - 1.5, 4 * stretch]
    columns.context += [np.log1p(layout.bins.centres) - 1.5, -_TOWARDS]
    for share in (around.along, 1 - around.along):
        columns.knots += [np.log(share * steps) - 1, 1 / (share * steps)]
    columns.knots += [4 * around.along - 2, np.log(around.scale / around.gap_scale)]
    angle = _clock_angle(around.knot_times + around.utc_offsets[:, None] * MINUTE_MS)
    columns.knots += [wave(turns * angle) for turns in (1, 2, 4) for wave in (np.sin, np.cos)]


def _add_shape(columns: _Columns, around: Surroundings, layout: Layout) -> None:
    """The curve on each side, in units of the trace's own roughness."""
    gap_scale, edges = around.gap_scale, around.edges
    offsets = around.values[:, :, : layout.bins.edges[-1]] - edges[:, :, None]
    rise = edges[:, 1:] - edges[:, :1]
    means = WIDENING.means(offsets)
    spacing = np.diff(WIDENING.centres)
    approach = means[:, :, :-1] - means[:, :, 1:]
    # Right beside the gap, what matters is how the slope differs from the straight line's.
    approach -= (rise / around.steps_across)[:, :, None] * _TOWARDS * (spacing == 1)
    approach /= around.roughness_at(spacing)[:, None]
    columns.gap_terms += [approach / 2, rise / gap_scale / 2]
    columns.summary += [np.arcsinh(means / gap_scale[:, None]), WIDENING.means(around.seen)]

    finest = around.finest_roughness
    bends, known = bend(around.values[:, :, :_NEAR], around.seen[:, :, :_NEAR], 1)
    near = ((bends * known / finest).sum(2) + 1) / (known.sum(2, dtype=np.float32) + 1)
    columns.summary += [
        np.log(near),
        (around.log_roughness - np.log(around.traits.spread / 5)) / 2,
        4 * np.diff(around.log_roughness) - 2,
    ]

    tokens = layout.bins.means(offsets)
    slopes = np.zeros_like(tokens)
    slopes[:, :, :-1] = (tokens[:, :, :-1] - tokens[:, :, 1:]) / np.diff(layout.bins.centres)
    columns.context += [
        layout.bins.means(around.seen),
        np.arcsinh((tokens - rise[:, :, None] / 2 * _TOWARDS) / gap_scale[:, None]),
        np.arcsinh(slopes * _TOWARDS / finest / 2),
    ]


def _add_texture(columns: _Columns, around: Surroundings) -> None:
    """How one step foretells the next. Each sensor smooths and rounds in its own way."""
    steps, seen = around.changes, around.changes_seen
    known = seen[..., 1:] & seen[..., :-1]
    turns = (np.diff(steps) / around.finest_roughness / 2).clip(-4, 4) * known
    power = np.vecdot(turns, turns).sum(1) + _PRIOR_TURNS
    columns.summary += [
        *(3 * np.vecdot(turns[..., n:], turns[..., :-n]).sum(1) / power for n in range(1, 6)),
        4 * masked_mean((steps == 0).astype(np.float32), seen, 0.1, _PRIOR_TURNS),
    ]


def _add_kriged(columns: _Columns, around: Surroundings) -> None:
    filters, runs = fit_steps(around)
    columns.summary += [filters[:, 1:], np.log1p(runs) / 2 - 2]
    columns.knot_terms.append(4 * (krige(around, filters) - around.line) / around.scale)


def _add_levels(columns: _Columns, around: Surroundings) -> None:
    """Where the gap's edges stand among this person's values, and among everyone's."""
    traits, edges, values = around.traits, around.edges, around.values
    mean, spread = around.mean[:, None], around.spread[:, None]
    flat = values.reshape(len(values), -1)
    nearby = np.sort(values[:, :, :_NEAR].reshape(len(values), -1))
    median = (nearby[:, _NEAR - 1 : _NEAR] + nearby[:, _NEAR : _NEAR + 1]) / 2
    above = masked_mean(
        (values[:, None] > edges[:, :, None, None]).astype(np.float32),
        around.seen[:, None].repeat(2, 1),
        0.5,
        2,
    )
    extremes = np.stack([flat.min(1), flat.max(1), nearby[:, 0], nearby[:, -1]], 1)
    columns.summary += [
        np.arcsinh((edges - traits.level) / traits.spread),
        np.arcsinh((mean - traits.level) / traits.spread),
        np.log(spread / traits.spread),
        np.arcsinh((edges - mean) / spread),
        np.arcsinh((extremes[:, :, None] - edges[:, None]) / spread[:, :, None]),
        np.log(above / (1 - above)) / 2,
        np.log(around.seen.sum(2, dtype=np.float32)) / 2 - 2,
    ]
    columns.knots.append(np.arcsinh((around.line - traits.level) / traits.spread))
    columns.knot_terms += [
        np.ones_like(around.line),
        (mean - around.line) / spread,
        (median - around.line) / around.scale,
    ]


def _add_other_gaps(columns: _Columns, around: Surroundings) -> None:
    """Whether this stream tends to drop out at its peaks and troughs, or at any level."""
    in_gap = around.in_gap
    standard = around.centred / around.spread[:, None, None]
    change = np.diff(standard)
    opens, closes = in_gap[..., 2:] > in_gap[..., 1:-1], in_gap[..., :-2] > in_gap[..., 1:-1]
    # The slope into each other gap, from whichever side it is approached.
    inward = change[..., :-1] * opens - change[..., 1:] * closes
    inward *= (around.spread / np.exp(around.log_roughness[:, 0]))[:, None, None]
    borders, levels = opens | closes, standard[..., 1:-1]
    columns.summary += [
        np.log1p(in_gap.sum((1, 2), dtype=np.float32)) / 2 - 1,
        np.log1p(borders.sum((1, 2), dtype=np.float32)) / 2 - 1,
        np.arcsinh(masked_mean(standard, in_gap, 0, 4)),
        np.arcsinh(masked_mean(levels, borders, 0, 2)),
        np.log(masked_mean(levels**2, borders, 1, 2)),
        np.arcsinh(masked_mean(inward, borders, 0, 2)),
        np.arcsinh(masked_mean(inward * levels, borders, 0, 2)),
    ]


def _add_other_days(columns: _Columns, around: Surroundings) -> None:
    """The person's habit: what the signal did at these clock times on other days."""
    times = np.concatenate([around.edge_times, around.knot_times], 1)[:, None] + _OTHER_DAYS
    values, seen, _ = sample(around.traces, times, around.step_ms)
    known = (seen[:, :, 2:] & seen[:, :, :1] & seen[:, :, 1:2]).astype(np.float32)
    days = known.sum(1)
    bulge = (values[:, :, 2:] - chord(values[:, :, :2], around.along[:, None])) * known
    bulge /= around.scale[:, None]
    level = ((values[:, :, 2:] - around.line[:, None]) * known).sum(1) / (days + 1)
    columns.knots += [np.log1p(days) - 1, np.log((np.abs(bulge).sum(1) + 1) / (days + 1))]
    columns.knot_terms += [bulge.sum(1) / (days + 2), level / around.spread[:, None]]


def _add_companions(
    columns: _Columns, around: Surroundings, layout: Layout, queries: Sequence[GapQuery]
) -> None:
    """What the other signals did in the gap, and how this one followed them around it."""
    names, gaps, reach = around.traits.companions, len(queries), layout.bins.edges[-1]
    times = np.concatenate([around.times[:, :, :reach].reshape(gaps, -1), around.knot_times], 1)
    traces = [query.companions.get(name) for name in names for query in queries]
    read = sample(traces, np.tile(times, (len(names), 1)), np.tile(around.step_ms, len(names)))
    values: Floats = read.values.reshape(len(names), gaps, -1)
    seen = read.seen.reshape(values.shape)
    if "activity" in names:  # heart rate rises ever less with it
        values[names.index("activity")] **= 0.5

    # From here on, arrays have the companion as their first axis.
    sides = (len(names), gaps, 2, reach)
    seen_beside, seen_inside = seen[..., : 2 * reach].reshape(sides), seen[..., 2 * reach :]
    mean = masked_mean(values[..., : 2 * reach].reshape(sides), seen_beside)
    present = np.asarray(seen_beside.any((2, 3)), np.float32)
    values = (values - mean[..., None]) * present[..., None]
    beside, inside = values[..., : 2 * reach].reshape(sides), values[..., 2 * reach :]
    spread = np.sqrt(masked_mean(beside**2, seen_beside)) + np.float32(_QUIETEST_COMPANION)
    beside, inside = beside / spread[..., None, None], inside / spread[..., None]
    bulge = (inside - chord(beside[..., 0], around.along)) * seen_inside

    own, both = around.values[:, :, :reach], seen_beside & around.seen[:, :, :reach]
    for lag in (1, 6):
        known = both[..., lag:] & both[..., :-lag]
        # Compressed, so that one artefact does not decide the slope.
        theirs = np.arcsinh(beside[..., lag:] - beside[..., :-lag])
        unit = around.roughness_at(np.array([2 * lag], np.float32))
        ours = np.arcsinh((own[..., lag:] - own[..., :-lag]) / (2 * unit[:, :, None]))
        product = masked_mean(theirs * ours, known, 0, 4)
        power = masked_mean(theirs**2, known, 0.3, 4)
        own_power = masked_mean(np.broadcast_to(ours**2, known.shape), known, 0.3, 4)
        columns.summary += [3 * (product / np.sqrt(power * own_power)).T, np.log(power).T / 2]
        columns.knot_terms += list(
            (product / power)[..., None] * np.arcsinh(bulge) * 4 * unit / around.scale
        )
    columns.knot_terms.append(_when_alike(around, beside, inside, seen_inside))
    columns.summary += [present.T, np.log(spread).T, np.log1p(mean).T / 4]
    columns.context += list(np.arcsinh(layout.bins.means(beside * seen_beside)))
    columns.knots += [*seen_inside.astype(np.float32), *np.arcsinh(inside * seen_inside)]
    columns.knot_terms += list(np.arcsinh(bulge))


def _when_alike(around: Surroundings, beside: Floats, inside: Floats, seen_inside: Flags) -> Floats:
    """The signal's level at the recent moments when its companions stood as they do at a knot."""
    gaps, reach = beside.shape[1], beside.shape[3]
    then = np.arcsinh(beside).reshape(len(beside), gaps, -1).transpose(1, 0, 2)
    known = seen_inside.transpose(1, 2, 0).astype(np.float32)
    now = np.arcsinh(inside).transpose(1, 2, 0) * known
    nearness = -np.log1p(np.arange(reach, dtype=np.float32) / 4)
    prior = np.where(around.seen[:, :, :reach], nearness, -50).reshape(gaps, 1, -1)
    # Twice the squared distance, less the part that all moments share.
    scores = prior - (2 * known @ then**2 - 4 * now @ then)
    weights = np.exp(np.maximum(scores - scores.max(2, keepdims=True), -50))
    levels = (weights @ around.values[:, :, :reach].reshape(gaps, -1, 1))[..., 0] / weights.sum(2)
    term: Floats = (levels - around.line) / around.scale
    return term


def _clock_angle(local_ms: Ints) -> Floats:
    return (local_ms % DAY_MS).astype(np.float32) * np.float32(2 * np.pi / DAY_MS)


def _side_by_side(columns: Sequence[Floats]) -> Floats:
    return np.concatenate([part.reshape(len(part), -1) for part in columns], 1, dtype=np.float32)


def _stacked(columns: Sequence[Floats], shape: tuple[int, ...]) -> Floats:
    stacked = np.empty((*shape, len(columns)), np.float32)
    for index, column in enumerate(columns):
        stacked[..., index] = column
    return stacked
