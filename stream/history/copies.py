"""Readings of one source that lie seconds apart: copies, or a feed faster than one a minute.

A cluster is a chain of readings, each within its signal's `close_ms` of the one before. In a small
cluster, a reading that agrees with an earlier one is its copy. A larger cluster is a fast feed,
which is kept as each clock minute's mean, lowest and highest.
"""

from collections.abc import Iterator
from itertools import groupby

from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.history.samples import COPY, NEAR_COPY, ON_TRACE, STANDBY, Sample
from vitalmend.stream.signals import AVERAGED

# A new reading can change the roles of those this far from it, and no further.
CLUSTER_REACH_MS = 2 * MINUTE_MS

_MOST_COPIES = 5
_AGREEMENT = 0.025  # uploaders round differently, and some smooth


def thin(
    readings: list[Sample], close_ms: int, changed: range, averaged: list[tuple[Sample, Sample]]
) -> Iterator[Sample]:
    """Give each of one source's readings its role. Those that join a minute go to `averaged`.

    `changed` holds the times of all that is new.
    """
    first, last = changed.start - close_ms, changed.stop + close_ms
    for cluster in _clusters(readings, close_ms):
        if cluster[0].first > last or cluster[-1].last < first:
            # Only part of an old cluster may be in view, so its copies stay as they are.
            for one in cluster:
                one.role = ON_TRACE if one.role == STANDBY else one.role
                yield one
        elif len(cluster) == 1:
            cluster[0].role = ON_TRACE
            yield cluster[0]
        elif _is_fast(cluster):
            for _, same_minute in groupby(cluster, lambda one: one.time // MINUTE_MS):
                parts = list(same_minute)
                minute = _averaged(parts)
                averaged += [(one, minute) for one in parts if one.kind != AVERAGED]
                yield minute
        else:
            yield from _without_copies(cluster)


def _clusters(readings: list[Sample], close_ms: int) -> Iterator[list[Sample]]:
    if any(one.span_ms for one in readings):
        readings = sorted(readings, key=lambda one: one.first)
    cluster: list[Sample] = []
    reach = 0
    for one in readings:
        first, last = (one.first, one.last) if one.span_ms else (one.time, one.time)
        if cluster and first > reach:
            yield cluster
            cluster = []
        reach = max(reach, last + close_ms) if cluster else last + close_ms
        cluster.append(one)
    if cluster:
        yield cluster


def _is_fast(cluster: list[Sample]) -> bool:
    return (
        len(cluster) > _MOST_COPIES
        or cluster[-1].time - cluster[0].time >= MINUTE_MS
        or any(one.kind == AVERAGED for one in cluster)
    )


def _without_copies(cluster: list[Sample]) -> list[Sample]:
    standing: list[float] = []
    for one in cluster:
        nearest = min((abs(level - one.level) for level in standing), default=None)
        if nearest is None or nearest > _AGREEMENT * one.level:
            one.role = ON_TRACE
            standing.append(one.level)
        else:
            one.role = NEAR_COPY if round(nearest, 2) else COPY
    return cluster


def _averaged(parts: list[Sample]) -> Sample:
    if len(parts) == 1 and parts[0].kind == AVERAGED:
        parts[0].role = ON_TRACE
        return parts[0]
    first, newest = parts[0].first, max(parts, key=lambda one: one.last)
    span, count = newest.last - first, sum(one.count for one in parts)
    return Sample(
        first + span // 2,
        0,
        newest.utc_offset,
        newest.value if newest.kind == AVERAGED else newest.level,
        newest.in_other_unit,
        sum(one.level * one.count for one in parts) / count,
        AVERAGED,
        source=newest.source,
        count=count,
        span_ms=span,
        lowest=min(one.lowest if one.kind == AVERAGED else one.level for one in parts),
        highest=max(one.highest if one.kind == AVERAGED else one.level for one in parts),
    )
