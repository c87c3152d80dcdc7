"""Decides which readings make a trace. Live feeds and whole files both go through `arrange`.

But for which of two values at one very time stands, the result does not depend on the order in
which the readings came.
"""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.history.copies import thin
from vitalmend.stream.history.corrections import merge
from vitalmend.stream.history.samples import COPY, CORRECTED, NEAR_COPY, ON_TRACE, RIVAL, Sample
from vitalmend.stream.history.sources import choose_leaders
from vitalmend.stream.signals import Signal

_in_order = attrgetter("time", "source", "role", "level")


class Arrangement(NamedTuple):
    samples: list[Sample]  # by time, each with its role
    averaged: list[tuple[Sample, Sample]]  # readings of a fast feed, each with its minute
    conflicts: list[Sample]  # new readings that found another value at their time
    withdrawn: list[Sample]  # withdrawals that matched nothing here, such as one inside a minute
    duplicates: int


def arrange(
    signal: Signal, known: Sequence[Sample], new: Sequence[Sample], earlier: Sequence[Sample] = ()
) -> Arrangement:
    """Add `new` readings, in order of arrival, to those `known` around them.

    `earlier` holds the trace's last two readings before all of these.
    """
    merged, conflicts, withdrawn, repeats = merge(signal, known, new)
    samples = [one for one in merged if one.role in (RIVAL, CORRECTED)]
    by_source: dict[int, list[Sample]] = defaultdict(list)
    for one in sorted(merged, key=_in_order):
        if one.role not in (RIVAL, CORRECTED):
            by_source[one.source].append(one)

    standing: list[Sample] = []
    averaged: list[tuple[Sample, Sample]] = []
    changed = range(min(one.time for one in new), max(one.time for one in new) + 1)
    for own in by_source.values():
        for one in thin(own, signal.close_ms, changed, averaged):
            (standing if one.role == ON_TRACE else samples).append(one)
    if len(by_source.keys() | {one.source for one in earlier[-1:]}) > 1:
        standing.sort(key=_in_order)
        choose_leaders(standing, earlier, signal.usual_cadence, changed.start - MINUTE_MS)

    copies = sum(one.ticket >= 0 and one.role in (COPY, NEAR_COPY) for one in samples)
    samples = sorted(samples + standing, key=_in_order)
    return Arrangement(samples, averaged, conflicts, withdrawn, repeats + copies)
