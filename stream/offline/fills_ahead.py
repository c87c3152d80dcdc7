"""Answers the fills that a replay is going to ask for, all at once and before it starts.

The engine asks for one subject's gaps one at a time, and a call of the model costs as much as ten
gaps. A recording shows what will be asked, as long as its readings play in order of time.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter

import numpy as np
import polars as pl

from vitalmend.models.durations import DAY_MS
from vitalmend.models.queries import HISTORY_MS, Fill, Filler, GapQuery, Trace
from vitalmend.stream.config import Counters
from vitalmend.stream.gaps.inference import Inference
from vitalmend.stream.gaps.spacing import READINGS_TO_SETTLE
from vitalmend.stream.inputs.recording import Recording
from vitalmend.stream.offline.filling import gaps_of
from vitalmend.stream.offline.series import Series, clean

_FURTHEST_BACK_MS = HISTORY_MS - DAY_MS  # from its gap, that a fill looks


class FillsAhead:
    """A `Filler`. A query that is not exactly one that was expected goes to the model."""

    def __init__(self, filler: Filler, recording: Recording, max_gap_minutes: float) -> None:
        self._filler = filler
        turns, expected = _turns(recording), list[GapQuery]()
        for _, own in groupby(clean(recording)[0], attrgetter("subject")):
            expected += _expected({one.signal: one for one in own}, filler, turns, max_gap_minutes)
        answers = Inference(filler, None, Counters()).fill(expected) if expected else []
        self._ready = {
            _key(query): (query, answer[0])
            for query, answer in zip(expected, answers, strict=True)
            if answer
        }

    def model_name(self, signal: str) -> str:
        return self._filler.model_name(signal)

    def companions(self, signal: str) -> Sequence[str]:
        return self._filler.companions(signal)

    def fill(self, queries: Sequence[GapQuery]) -> list[Fill]:
        ready = [self._answer(query) for query in queries]
        others = [query for query, fill in zip(queries, ready, strict=True) if fill is None]
        fills = iter(self._filler.fill(others))
        return [fill or next(fills) for fill in ready]

    def _answer(self, query: GapQuery) -> Fill | None:
        if (found := self._ready.get(_key(query))) is None:
            return None
        expected, fill = found
        since = int(query.trace.times[query.left]) - _FURTHEST_BACK_MS
        is_same = (
            query.companions.keys() == expected.companions.keys()
            and _agrees(query.trace, expected.trace, since)
            and all(_agrees(t, expected.companions[n], since) for n, t in query.companions.items())
        )
        return fill if is_same else None


def _turns(recording: Recording) -> dict[str, int]:
    """The order in which signals play, where a subject has several at one time."""
    readings = recording.readings[["subject", "signal", "time"]]
    if readings["signal"].n_unique() == 1:
        return {}
    turns = readings.with_columns(turn=pl.int_range(pl.len()).over("subject", "time"))
    return dict(turns.group_by("signal").agg(pl.max("turn")).iter_rows())


def _expected(
    own: Mapping[str, Series], filler: Filler, turns: Mapping[str, int], max_gap_minutes: float
) -> Iterator[GapQuery]:
    """Each gap is filled when it closes, and again once enough readings have followed."""
    for signal, series in own.items():
        others = [own[name] for name in filler.companions(signal) if name in own]
        for left, count, cadence in gaps_of(series, max_gap_minutes).to_fill():
            for last in (left + 1, left + READINGS_TO_SETTLE):
                if last < len(series.times):
                    now = series.times[last]
                    known = {
                        one.signal: _before(one, now + (turns[one.signal] < turns[signal]))
                        for one in others
                    }
                    companions = {name: trace for name, trace in known.items() if len(trace.times)}
                    trace = _before(series, now + 1)
                    yield GapQuery(signal, trace, left, count, cadence, companions)


def _before(series: Series, time: int) -> Trace:
    end = series.times.searchsorted(time)
    return Trace._make(column[:end] for column in series.trace())


def _key(query: GapQuery) -> tuple[object, ...]:
    """The levels tell apart subjects whose gaps fall at the same time."""
    times, levels = query.trace.times[query.left :], query.trace.values[query.left :]
    return query.signal, query.count, query.cadence_minutes, times.tobytes(), levels.tobytes()


def _agrees(held: Trace, whole: Trace, since: int) -> bool:
    """Whether a stream holds the end of a whole trace, and all of it from `since` on."""
    dropped = len(whole.times) - len(held.times)
    if dropped < 0 or (dropped and held.times[0] > since):
        return False
    return (
        np.array_equal(held.times, whole.times[dropped:])
        and np.array_equal(held.values, whole.values[dropped:])
        and np.array_equal(held.utc_offsets, whole.utc_offsets[dropped:])
    )
