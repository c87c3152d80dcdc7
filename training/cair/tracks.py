"""Stretches of one signal at one cadence, and the gaps that hiding readings makes in them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from vitalmend.models.cair.layout import Flags, Ints
from vitalmend.models.durations import MINUTE_MS
from vitalmend.models.queries import GapQuery, Trace
from vitalmend.stream.gaps.spacing import LONGEST_FILL_MINUTES, absent_points
from vitalmend.training.people import Record

FEWEST_READINGS = 24


@dataclass(frozen=True)
class Track:
    signal: str
    trace: Trace
    cadence: int  # minutes
    companions: Mapping[str, Trace]
    person: str
    cohort: str

    def between(self, start_ms: int, end_ms: int) -> "Track":
        """From `start_ms` up to, but not including, `end_ms`."""
        others = {name: cut(trace, start_ms, end_ms) for name, trace in self.companions.items()}
        return replace(self, trace=cut(self.trace, start_ms, end_ms), companions=others)

    def within(self, lowest: float, highest: float) -> "Track":
        """Without the readings outside a range, as many studies prepare their data."""
        values = self.trace.values
        return replace(self, trace=select(self.trace, (values >= lowest) & (values <= highest)))

    def coarsened(self, cadence: int, averaged: bool = True) -> "Track":
        """As a slower device would report it: means over each period, or spot readings."""
        if cadence == self.cadence:
            return self
        start, step = int(self.trace.times[0]), cadence * MINUTE_MS
        trace, *others = (
            _coarsened(trace, start - self.cadence * MINUTE_MS // 2, step, averaged)
            for trace in (self.trace, *self.companions.values())
        )
        companions = dict(zip(self.companions, others, strict=True))
        return replace(self, trace=trace, cadence=cadence, companions=companions)

    def gaps(self, hidden: Flags) -> list[GapQuery]:
        """A query for each gap that has a hidden reading in it, and that can be filled."""
        kept = np.flatnonzero(~hidden)
        visible = select(self.trace, kept)
        counts = absent_points(np.diff(visible.times), np.array(self.cadence))
        fillable = (counts > 0) & (counts * self.cadence <= LONGEST_FILL_MINUTES)
        lefts = np.flatnonzero(fillable & (np.diff(kept) > 1))
        return [
            GapQuery(self.signal, visible, left, count, self.cadence, self.companions)
            for left, count in zip(lefts.tolist(), counts[lefts].tolist(), strict=True)
        ]


def tracks_of(records: Iterable[Record], signal: str) -> list[Track]:
    """Cut each record of `signal` where its cadence changes, as when a person changes sensor."""
    by_subject: dict[tuple[str, str], dict[str, Record]] = defaultdict(dict)
    for record in records:
        by_subject[record.cohort, record.series.subject][record.series.signal] = record
    tracks = []
    for signals in by_subject.values():
        if (own := signals.pop(signal, None)) is None:
            continue
        others = {name: record.series.trace() for name, record in signals.items()}
        cadences = own.series.cadences
        changes = np.flatnonzero(cadences[1:] != cadences[:-1]) + 1
        for start, end in pairwise([0, *changes.tolist(), len(cadences)]):
            if end - start >= FEWEST_READINGS:
                trace = select(own.series.trace(), slice(start, end))
                cadence = int(cadences[start])
                tracks.append(Track(signal, trace, cadence, others, own.person, own.cohort))
    return tracks


def as_it_closes(query: GapQuery, readings_after: int) -> GapQuery:
    """The query as a live stream asks it, knowing nothing of what comes later."""
    trace = select(query.trace, slice(query.left + 1 + readings_after))
    end = int(trace.times[-1]) + 1
    companions = {name: cut(other, None, end) for name, other in query.companions.items()}
    return query._replace(trace=trace, companions=companions)


def select(trace: Trace, which: slice | Ints | Flags) -> Trace:
    return Trace(trace.times[which], trace.values[which], trace.utc_offsets[which])


def cut(trace: Trace, start_ms: int | None, end_ms: int) -> Trace:
    start = None if start_ms is None else trace.times.searchsorted(start_ms)
    return select(trace, slice(start, trace.times.searchsorted(end_ms)))


def _coarsened(trace: Trace, origin_ms: int, step_ms: int, averaged: bool) -> Trace:
    if not len(trace.times):
        return trace
    periods = (trace.times - origin_ms) // step_ms
    firsts = np.flatnonzero(np.diff(periods, prepend=periods[0] - 1))
    if not averaged:
        return select(trace, firsts)
    means = np.add.reduceat(trace.values, firsts) / np.diff(firsts, append=len(periods))
    times = origin_ms + periods[firsts] * step_ms + step_ms // 2
    return Trace(times, means.astype(np.float32), trace.utc_offsets[firsts])
