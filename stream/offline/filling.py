"""Fills whole recordings, with all the context that they have on both sides of each gap."""

from collections.abc import Sequence

import numpy as np

from vitalmend.models.queries import Filler, GapQuery
from vitalmend.stream.config import Counters
from vitalmend.stream.gaps.decision import is_fillable, is_too_long, mark_time
from vitalmend.stream.gaps.inference import Inference
from vitalmend.stream.gaps.spacing import absent_points, fill_time
from vitalmend.stream.history.points import Columns
from vitalmend.stream.offline.series import Series
from vitalmend.stream.signals import FILLED, MISSING, SIGNALS, publishable_fill


def fill_series(series: Sequence[Series], filler: Filler, max_gap_minutes: float) -> list[Columns]:
    """Each series with its fills, and a MISSING point at the start of each gap left unfilled."""
    inference = Inference(filler, None, Counters())
    traces = {(one.subject, one.signal): one.trace() for one in series}
    plans, queries = [], []
    for one in series:
        cadences = one.cadences[1:].astype(np.int64)
        counts = absent_points(np.diff(one.times), cadences)
        too_long = np.asarray(is_too_long(SIGNALS[one.signal], counts, cadences, max_gap_minutes))
        fillable = np.flatnonzero(
            is_fillable(SIGNALS[one.signal], counts, cadences, max_gap_minutes)
        )
        plans.append((counts, too_long, fillable))
        if len(fillable):
            others = ((one.subject, signal) for signal in filler.companions(one.signal))
            companions = {key[1]: traces[key] for key in others if key in traces}
            trace = traces[one.subject, one.signal]
            gaps = (fillable, counts[fillable], cadences[fillable])
            queries += [
                GapQuery(one.signal, trace, left, count, cadence, companions)
                for left, count, cadence in np.transpose(gaps).tolist()
            ]

    answers = iter(inference.fill(queries) if queries else ())
    filled = []
    for one, (counts, unfilled, fillable) in zip(series, plans, strict=True):
        own = [next(answers) for _ in fillable]
        failed = np.array([answer is None for answer in own], bool)
        unfilled[fillable[failed]] = True
        fills = np.hstack([np.empty((3, 0)), *(answer[0] for answer in own if answer)])
        levels, lower, upper = publishable_fill(SIGNALS[one.signal], fills)

        answered, marked = fillable[~failed], np.flatnonzero(unfilled)
        lefts = np.repeat(answered, counts[answered])
        nth = np.arange(len(lefts)) - np.searchsorted(lefts, lefts) + 1
        times = np.concatenate(
            [
                one.times,
                fill_time(one.times[lefts], one.times[lefts + 1], counts[lefts], nth),
                mark_time(one.times[marked], one.cadences[marked + 1].astype(np.int64)),
            ]
        )
        order = times.argsort(kind="stable")
        added = np.repeat(np.array([FILLED, MISSING], np.uint8), [len(lefts), len(marked)])
        readings = one.levels.astype(np.float64).round(2)
        filled.append(
            Columns(
                times[order],
                np.concatenate([readings, levels, np.zeros(len(marked))])[order],
                np.concatenate([one.kinds, added])[order],
                np.concatenate([one.cadences, one.cadences[np.r_[lefts, marked] + 1]])[order],
                lower,
                upper,
            )
        )
    return filled
