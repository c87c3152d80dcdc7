"""Scores the burden intervals: hides readings in other people's real patterns of gaps."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.queries import Filler
from vitalmend.stream.clinical.burden import summarise
from vitalmend.stream.clinical.intervals import METRICS, period_interval
from vitalmend.stream.clinical.rules import rules_for
from vitalmend.stream.gaps.spacing import absent_points
from vitalmend.stream.offline.filling import fill_series
from vitalmend.stream.offline.series import Series
from vitalmend.stream.readings import InputError
from vitalmend.training.cards import markdown_table
from vitalmend.training.intervals.stretches import as_points, coverages, readings_at, stretch_from
from vitalmend.training.people import Record

DAYS = (1, 2, 7, 14)
_NEARLY_WHOLE = 0.99
_PATTERN_COVERAGE = (0.3, 0.95)
_STRETCHES_A_RECORD = 8
_PATTERNS_A_STRETCH = 3
_MAX_GAP_MINUTES = 60
_SENSOR_SPAN = 400 - 40  # mg/dL: the bounds of the mean, for time that is missing


def evaluate(records: Sequence[Record], filler: Filler, seed: int = 0) -> str:
    """As Markdown."""
    random, rows = np.random.default_rng(seed), []
    for days in DAYS:
        trials = [
            _score(whole, seen, days * DAY_MS, filler)
            for whole, seen in _trials(records, days * DAY_MS, random)
        ]
        if trials:
            held, widths, bounds = np.mean(trials, axis=0)
            cells = (f"{h:.0%}, {w:.2f}" for h, w in zip(held, widths / bounds, strict=True))
            rows.append((days, len(trials), f"{bounds[-1]:.0f}%", *cells))
    if not rows:
        raise InputError(
            "scoring intervals needs a nearly whole day of glucose, and another person's day with "
            "gaps in it"
        )
    return (
        "## How often the 90% interval holds the true figure, and its width over the bounds'\n\n"
        + markdown_table(("Days", "Trials", "Hidden", *METRICS), rows)
    )


def _trials(
    records: Sequence[Record], length_ms: int, random: np.random.Generator
) -> Iterator[tuple[Series, Series]]:
    """Whole stretches, each beside what another person's gaps leave of it."""
    shares = [coverages(record.series, length_ms) for record in records]
    least, most = _PATTERN_COVERAGE
    patterns = [np.flatnonzero((least <= share) & (share <= most)) for share in shares]
    for record, share in zip(records, shares, strict=True):
        donors = [
            (other.series, firsts)
            for other, firsts in zip(records, patterns, strict=True)
            if len(firsts) and other.person != record.person
        ]
        firsts = np.flatnonzero(share >= _NEARLY_WHOLE)
        if not (donors and len(firsts)):
            continue
        days = np.unique(record.series.times[firsts] // length_ms)
        for first in random.choice(firsts, min(len(days), _STRETCHES_A_RECORD)):
            whole = stretch_from(record.series, first, length_ms)
            for _ in range(_PATTERNS_A_STRETCH):
                donor, starts = donors[random.integers(len(donors))]
                # Turned, so that a gap can lie at the start as well.
                since = (whole.times - whole.times[0] + random.integers(length_ms)) % length_ms
                hidden = _in_gap(donor, donor.times[random.choice(starts)] + since)
                if 0 < hidden.sum() < len(hidden):
                    yield whole, readings_at(whole, ~hidden)


def _in_gap(series: Series, times: NDArray[np.int64]) -> NDArray[np.bool_]:
    lefts = (series.times.searchsorted(times, "right") - 1).clip(max=len(series.times) - 2)
    cadences = series.cadences[lefts + 1].astype(np.int64)
    gapped = absent_points(series.times[lefts + 1] - series.times[lefts], cadences) > 0
    return np.asarray(gapped & (times - series.times[lefts] >= cadences * MINUTE_MS))


def _score(whole: Series, seen: Series, length_ms: int, filler: Filler) -> NDArray[np.float64]:
    """By metric: whether the interval held, its width, and the width of the bounds."""
    rules, start = rules_for("glucose"), int(whole.times[0])
    (truth,) = summarise(as_points(whole), np.zeros(1, np.intp), rules)
    (points,) = fill_series([seen], filler, _MAX_GAP_MINUTES)
    interval = period_interval(points, start, start + length_ms, rules)
    assert interval is not None
    lower, upper = np.array([interval[metric] for metric in METRICS]).T
    figures = np.array([truth.measured[metric] for metric in METRICS])
    hidden = 1 - len(seen.times) / len(whole.times)
    bounds = np.array([_SENSOR_SPAN if metric == "mean" else 100 for metric in METRICS]) * hidden
    return np.array([(lower <= figures) & (figures <= upper), upper - lower, bounds])
