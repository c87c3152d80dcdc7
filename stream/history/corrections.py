"""Readings at one very time: repeats, conflicts, corrections and withdrawals."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

from msgspec.structs import replace

from vitalmend.stream.history.points import level_code
from vitalmend.stream.history.samples import (
    CORRECTED,
    NO_SOURCE,
    ON_TRACE,
    RIVAL,
    Sample,
)
from vitalmend.stream.signals import AVERAGED, Signal

_by_level = attrgetter("level")


def merge(
    signal: Signal, known: Sequence[Sample], new: Sequence[Sample]
) -> tuple[list[Sample], list[Sample], list[Sample], int]:
    """All samples in no order, the conflicts, the unmatched withdrawals, and how many repeats."""
    minutes = [one for one in known if one.kind == AVERAGED]
    by_time: dict[int, list[Sample]] = defaultdict(list)
    for one in known:
        if one.kind != AVERAGED:
            by_time[one.time].append(one)

    conflicts, withdrawn, repeats = [], [], 0
    for one in new:
        here = by_time[one.time]
        if one.corrects:
            if not _correct(here, one) and one.role == CORRECTED:
                withdrawn.append(one)
        elif not here or not (own := [other for other in here if _shares_source(other, one)]):
            here.append(one)
        elif any(other.role == CORRECTED or _is_same(signal, one, other) for other in own):
            repeats += 1
        else:
            conflicts.append(one)
            _keep_extremes(here, own, one)
    return (
        minutes + [one for here in by_time.values() for one in here],
        conflicts,
        withdrawn,
        repeats,
    )


def _shares_source(known: Sample, new: Sample) -> bool:
    return known.source == new.source or (known.role == CORRECTED and known.source == NO_SOURCE)


def _is_same(signal: Signal, one: Sample, other: Sample) -> bool:
    scale = signal.steps_per_unit
    return abs(level_code(one.level, scale) - level_code(other.level, scale)) <= 1


def _keep_extremes(here: list[Sample], own: list[Sample], rival: Sample) -> None:
    """The first value stands. Of the others, only the lowest and highest can raise an alert."""
    rival.role = RIVAL
    rivals = [rival, *(other for other in own if other.role == RIVAL)]
    extremes = min(rivals, key=_by_level), max(rivals, key=_by_level)
    here[:] = [other for other in here if not any(other is one for one in rivals)]
    here += [one for one in rivals if any(one is extreme for extreme in extremes)]


def _correct(here: list[Sample], correction: Sample) -> bool:
    """Replace or withdraw what its source has at its time. False if there was nothing."""
    sources = [one.source for one in sorted(here, key=attrgetter("role"))]
    # A correction often names no source, or names one where the reading named none.
    if sources and correction.source not in sources:
        if correction.source == NO_SOURCE:
            correction.source = sources[0]
        elif NO_SOURCE in sources:
            correction.source = NO_SOURCE
    replaced = [one for one in here if one.source == correction.source]
    here[:] = [one for one in here if one.source != correction.source]
    here.append(replace(correction, role=CORRECTED, value=0.0, level=0.0, ticket=-1))
    if correction.role == ON_TRACE:
        here.append(correction)
    return bool(replaced)
