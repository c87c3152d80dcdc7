"""Fills whole recordings, with all the context that they have on both sides of each gap."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.queries import Fill, Filler, GapQuery
from vitalmend.stream.config import Counters
from vitalmend.stream.gaps.decision import is_fillable, is_too_long, mark_time
from vitalmend.stream.gaps.inference import Inference
from vitalmend.stream.gaps.spacing import absent_points, fill_time
from vitalmend.stream.history.points import Columns
from vitalmend.stream.offline.series import Series
from vitalmend.stream.signals import FILLED, MISSING, SIGNALS, publishable_fill


class Gaps(NamedTuple):
    """The first three have an item for each interval between a series' readings."""

    counts: NDArray[np.int64]  # of absent points
    cadences: NDArray[np.int64]
    too_long: NDArray[np.bool_]
    fillable: NDArray[np.intp]  # places among the intervals

    def to_fill(self) -> list[list[int]]:
        """The left reading's place, the count and the cadence of each gap that can be filled."""
        columns = self.fillable, self.counts[self.fillable], self.cadences[self.fillable]
        rows: list[list[int]] = np.transpose(columns).tolist()
        return rows


def gaps_of(series: Series, max_gap_minutes: float) -> Gaps:
    signal, cadences = SIGNALS[series.signal], series.cadences[1:].astype(np.int64)
    counts = absent_points(np.diff(series.times), cadences)
    too_long = np.asarray(is_too_long(signal, counts, cadences, max_gap_minutes))
    fillable = np.flatnonzero(is_fillable(signal, counts, cadences, max_gap_minutes))
    return Gaps(counts, cadences, too_long, fillable)


def fill_series(series: Sequence[Series], filler: Filler, max_gap_minutes: float) -> list[Columns]:
    """Each series with its fills, and a MISSING point at the start of each gap left unfilled."""
    traces = {(one.subject, one.signal): one.trace() for one in series}
    all_gaps = [gaps_of(one, max_gap_minutes) for one in series]
    queries = []
    for one, gaps in zip(series, all_gaps, strict=True):
        others = ((one.subject, signal) for signal in filler.companions(one.signal))
        companions = {key[1]: traces[key] for key in others if key in traces}
        trace = traces[one.subject, one.signal]
        queries += [
            GapQuery(one.signal, trace, left, count, cadence, companions)
            for left, count, cadence in gaps.to_fill()
        ]

    answers = iter(Inference(filler, None, Counters()).fill(queries) if queries else ())
    return [
        _with_fills(
            one, gaps, [answer and answer[0] for answer in islice(answers, len(gaps.fillable))]
        )
        for one, gaps in zip(series, all_gaps, strict=True)
    ]


def _with_fills(series: Series, gaps: Gaps, answers: list[Fill | None]) -> Columns:
    failed = np.array([answer is None for answer in answers], bool)
    fills = np.hstack([np.empty((3, 0)), *filter(None, answers)])
    levels, lower, upper = publishable_fill(SIGNALS[series.signal], fills)

    answered = gaps.fillable[~failed]
    marked = np.union1d(np.flatnonzero(gaps.too_long), gaps.fillable[failed])
    lefts = np.repeat(answered, gaps.counts[answered])
    nth = np.arange(len(lefts)) - np.searchsorted(lefts, lefts) + 1
    times = np.concatenate(
        [
            series.times,
            fill_time(series.times[lefts], series.times[lefts + 1], gaps.counts[lefts], nth),
            mark_time(series.times[marked], gaps.cadences[marked]),
        ]
    )
    order = times.argsort(kind="stable")
    added = np.repeat(np.array([FILLED, MISSING], np.uint8), [len(lefts), len(marked)])
    readings = series.levels.astype(np.float64).round(2)
    return Columns(
        times[order],
        np.concatenate([readings, levels, np.zeros(len(marked))])[order],
        np.concatenate([series.kinds, added])[order],
        np.concatenate([series.cadences, series.cadences[np.r_[lefts, marked] + 1]])[order],
        lower,
        upper,
    )
