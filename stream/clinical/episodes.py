"""Finds episodes, one point at a time. The live engine and the reports both use this."""

from collections.abc import Iterator

import msgspec
import numpy as np

from vitalmend.models.distribution import share_below
from vitalmend.models.queries import MINUTE_MS
from vitalmend.stream.clinical.rules import Rule, Rules
from vitalmend.stream.gaps.spacing import duration_ms
from vitalmend.stream.history.log import Columns
from vitalmend.stream.messages import EndReason
from vitalmend.stream.signals import ABOVE_RANGE, BELOW_RANGE, FILLED, MISSING
from vitalmend.stream.time import FOREVER

_SUREST_FILL = 0.99  # only measurements make an episode certain

# A point beyond a threshold: its time, duration, level, and the chance of that if it is a fill.
_Beyond = tuple[int, int, float, float | None]


class Run(msgspec.Struct, array_like=True, gc=False):
    """Time spent beyond one rule's threshold. It is an episode once it is `open`."""

    rule: int
    start: int
    threshold: float  # as it was at the start
    open: bool = False
    measured_ms: int = 0
    filled_ms: int = 0
    extreme: float = 0.0  # of the measured points, where there are any
    probability: float = 1.0
    streak_ms: int = 0  # measured, with no break
    recovery_start: int = 0
    recovered_ms: int = 0
    parent_start: int | None = None
    window: list[_Beyond] | None = None
    end: int = FOREVER
    closed_at: int = FOREVER
    end_reason: EndReason | None = None


Runs = dict[int, Run]  # by the rule's place


def is_beyond(rule: Rule, edge: float, level: float, kind: int) -> bool:
    if rule.low:
        return level < edge or kind == BELOW_RANGE
    return level > edge or kind == ABOVE_RANGE


def advance(
    runs: Runs,
    rules: Rules,
    time: int,
    elapsed: int,
    cadence: int,
    level: float,
    kind: int,
    interval: tuple[float, float] | None = None,
) -> list[Run]:
    """Move `runs` past one point, and return the episodes that it ends."""
    if kind == MISSING:
        return end_all(runs, time, "signal_lost")
    ended = []
    cadence_ms = cadence * MINUTE_MS
    duration = duration_ms(elapsed, cadence_ms)
    edges = rules.edges
    for place, rule in enumerate(rules.rules):
        run = runs.get(place)
        if is_beyond(rule, edges[place], level, kind):
            chance = None
            if interval is not None:
                if not rule.minutes and run is None:
                    continue
                below = share_below(rule.threshold, level, *interval)
                chance = min(below if rule.low else 1 - below, _SUREST_FILL)
            if run is None:
                run = runs[place] = Run(place, time, rule.threshold)
                run.window = [] if rule.window else None
            _extend(run, rule, (time, duration, level, chance), cadence_ms)
        elif run is None:
            continue
        elif not run.open:
            if run.window is None or not _slide(run, rule, time, cadence_ms):
                del runs[place]
            continue
        elif _recovers(run, rule, time, duration, level, kind, cadence_ms):
            ended.append(_end(runs.pop(place), run.recovery_start, time, "recovered"))
            continue
        if run.open and run.parent_start is None and rule.parent:
            parent = runs.get(rules.parents[place] or 0)
            if parent is not None and parent.open:
                run.parent_start = parent.start
    return ended


def end_all(runs: Runs, time: int, reason: EndReason) -> list[Run]:
    ended = [_end(run, time, time, reason) for _, run in sorted(runs.items()) if run.open]
    runs.clear()
    return ended


def episodes_in(points: Columns, rules: Rules) -> Iterator[Run]:
    """Every episode of a whole trace. A gap that is not filled must hold a MISSING point."""
    runs: Runs = {}
    intervals = zip(points.lower.tolist(), points.upper.tolist(), strict=True)
    elapsed = np.diff(points.times, prepend=points.times[:1] - FOREVER // 8)
    columns = (points.times, elapsed, points.cadences, points.levels.round(2), points.kinds)
    for time, since, cadence, level, kind in zip(*(c.tolist() for c in columns), strict=True):
        interval = next(intervals) if FILLED <= kind < MISSING else None
        if runs or kind or not rules.calm_from <= level <= rules.calm_to:
            yield from advance(runs, rules, time, since, cadence, level, kind, interval)
    yield from (run for run in runs.values() if run.open)


def _extend(run: Run, rule: Rule, point: _Beyond, cadence_ms: int) -> None:
    time, duration, _, chance = point
    needed = _at_least(rule.minutes * MINUTE_MS + rule.longer, cadence_ms)
    if run.window is not None:
        run.window.append(point)
        _slide(run, rule, time, cadence_ms)
        if sum(beyond[1] for beyond in run.window) >= needed:
            run.start = run.window[0][0]
            for beyond in run.window:
                _count(run, rule, beyond)
            run.open, run.window = True, None
    else:
        _count(run, rule, point)
        run.open = run.open or run.measured_ms + run.filled_ms >= needed
    run.recovered_ms = 0
    run.streak_ms = run.streak_ms + duration if chance is None else 0
    if run.streak_ms >= needed:
        run.probability = 1.0


def _count(run: Run, rule: Rule, point: _Beyond) -> None:
    _, duration, level, chance = point
    worse = level < run.extreme if rule.low else level > run.extreme
    if chance is None:
        if worse or not run.measured_ms:
            run.extreme = level
        run.measured_ms += duration
        return
    if not run.measured_ms and (worse or not run.filled_ms):
        run.extreme = level
    run.filled_ms += duration
    # A gap's errors move together, so its least likely point decides whether the episode began.
    if not run.open:
        run.probability = min(run.probability, chance)


def _slide(run: Run, rule: Rule, time: int, cadence_ms: int) -> bool:
    """Drop the points that have left the window. False when none is left."""
    window, oldest = run.window, time - rule.window * MINUTE_MS + cadence_ms // 2
    while window and window[0][0] <= oldest:
        del window[0]
    return bool(window)


def _recovers(
    run: Run, rule: Rule, time: int, duration: int, level: float, kind: int, cadence_ms: int
) -> bool:
    run.streak_ms = 0
    if is_beyond(rule, rule.recovery_threshold, level, kind):
        run.recovered_ms = 0
        return False
    if rule.low and kind >= FILLED:  # a guess never ends a low
        return False
    if not run.recovered_ms:
        run.recovery_start = time
    run.recovered_ms += duration
    return run.recovered_ms >= _at_least(rule.recovery_minutes * MINUTE_MS, cadence_ms)


def _at_least(duration: int, cadence_ms: int) -> int:
    """`duration` in whole readings, less an allowance for jitter."""
    return duration + -duration % cadence_ms - min(cadence_ms * 2 // 5, 3 * MINUTE_MS)


def _end(run: Run, end: int, time: int, reason: EndReason) -> Run:
    run.end, run.closed_at, run.end_reason = end, time, reason
    return run
