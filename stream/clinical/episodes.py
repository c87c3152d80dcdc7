"""Finds episodes, one point at a time. The live engine and the reports both use this."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec
import numpy as np

from vitalmend.models.distribution import share_below
from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.clinical.rules import Rule, Rules
from vitalmend.stream.gaps.spacing import duration_ms
from vitalmend.stream.history.points import Columns
from vitalmend.stream.messages import EndReason
from vitalmend.stream.signals import ABOVE_RANGE, BELOW_RANGE, FILLED, MISSING
from vitalmend.stream.time import FOREVER, NEVER

RELAPSE_MS = 15 * MINUTE_MS  # an episode that starts again this soon after its end is the same one

_SUREST_FILL = 0.99  # only measurements make an episode certain
_CONVINCING_READINGS = 3

# A point beyond a threshold: its time, duration, level, and the chance of that if it is a fill.
_Beyond = tuple[int, int, float, float | None]


class Point(msgspec.Struct, gc=False):
    """A reading of any source, a fill, or the mark of a gap left missing."""

    time: int
    elapsed: int  # since its source's previous point
    cadence: int
    level: float
    kind: int
    interval: tuple[float, float] | None = None  # of a fill
    sure_of_cadence: bool = True  # a stream's first few intervals may be gaps
    source: int = 0
    stands_ms: int = 0  # how long another source's readings cannot contradict it
    extremes: tuple[float, float] | None = None  # of a fast feed's minute
    unfinished: bool = False  # such a minute, whose mean may still change
    only_if_beyond: bool = False  # it counts towards an episode, and never against one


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
    readings: int = 0
    confirmed: bool = False  # it rests on measurements, and not on fills between a few
    source: int = 0  # of the extreme
    counted_to: int = NEVER  # the last point that counted for it or against it
    spared_until: int = NEVER  # see `_is_another_sensor`
    standing: dict[int, int] | None = None  # until when each source's last reading is beyond
    previous: "Run | None" = None  # the episode that this one resumes, if it opens
    resumed: bool = False


Runs = dict[int, Run]  # by the rule's place; one that has ended stays while it could relapse


def is_beyond(rule: Rule, edge: float, level: float, kind: int) -> bool:
    if rule.low:
        return level < edge or kind == BELOW_RANGE
    return level > edge or kind == ABOVE_RANGE


def advance(runs: Runs, rules: Rules, point: Point) -> list[Run]:
    """Move `runs` past one point, and return the episodes that it ends."""
    time, kind = point.time, point.kind
    if kind == MISSING:
        return end_all(runs, time, "signal_lost")
    ended = []
    for place, (rule, edge) in enumerate(zip(rules.rules, rules.edges, strict=True)):
        level = point.level
        if point.extremes and not rule.minutes:
            level = point.extremes[not rule.low]
        beyond = is_beyond(rule, edge, level, kind)
        run = runs.get(place)
        if (not beyond and (run is None or point.only_if_beyond)) or (
            point.unfinished and rule.minutes
        ):
            continue
        if run is None or run.end != FOREVER:
            previous = run if run and time - run.end < RELAPSE_MS else None
            if not beyond or (point.interval and not rule.minutes):
                _fall_back(runs, place, previous)
                continue
            window: list[_Beyond] | None = [] if rule.window else None
            run = runs[place] = Run(place, time, rule.threshold, window=window, previous=previous)
        if beyond:
            _extend(run, rule, point)
        elif _is_another_sensor(run, point):
            continue
        elif not run.open:
            run.counted_to = time
            if run.window is None or not _slide(run, rule, point):
                _fall_back(runs, place, run.previous)
        elif _recovers(run, rule, point):
            ended.append(_end(run, run.recovery_start, time, "recovered"))
            _fall_back(runs, place, run if rule.recovery_minutes * MINUTE_MS < RELAPSE_MS else None)
            continue
        if run.open and run.parent_start is None and rule.parent:
            parent = runs.get(rules.parents[place] or 0)
            if parent is not None and parent.open and parent.end == FOREVER:
                run.parent_start = parent.start
    return ended


def end_all(runs: Runs, time: int, reason: EndReason) -> list[Run]:
    ended = [_end(run, time, time, reason) for run in open_runs(runs)]
    runs.clear()
    return ended


def open_runs(runs: Runs) -> list[Run]:
    return [run for _, run in sorted(runs.items()) if run.open and run.end == FOREVER]


def distinct(episodes: Iterable[Run]) -> list[Run]:
    """Without those that a later one has resumed."""
    return list({(run.rule, run.start): run for run in episodes}.values())


def copied(runs: Iterable[Run]) -> Runs:
    return {
        run.rule: msgspec.structs.replace(
            run,
            window=None if run.window is None else list(run.window),
            standing=run.standing and dict(run.standing),
        )
        for run in runs
    }


def episodes_in(points: Columns, rules: Rules) -> Iterator[Run]:
    """Every episode of a whole trace. A gap that is not filled must hold a MISSING point."""
    runs: Runs = {}
    ended = []
    intervals = zip(points.lower.tolist(), points.upper.tolist(), strict=True)
    elapsed = np.diff(points.times, prepend=points.times[:1] - FOREVER // 8)
    columns = (points.times, elapsed, points.cadences, points.levels.round(2), points.kinds)
    for time, since, cadence, level, kind in zip(*(c.tolist() for c in columns), strict=True):
        interval = next(intervals) if FILLED <= kind < MISSING else None
        if runs or kind or not rules.calm_from <= level <= rules.calm_to:
            ended += advance(runs, rules, Point(time, since, cadence, level, kind, interval))
    return iter(distinct(ended + open_runs(runs)))


def _fall_back(runs: Runs, place: int, ended: Run | None) -> None:
    if ended is None:
        runs.pop(place, None)
    else:
        runs[place] = ended


def _is_another_sensor(run: Run, point: Point) -> bool:
    """Whether a point in range comes from another sensor than one that is still beyond.

    With no sources to go by, that is the one reading that comes too soon to be the same sensor's.
    """
    if run.standing:
        if point.interval is None:
            run.standing.pop(point.source, None)
        if any(
            point.time < until for source, until in run.standing.items() if source != point.source
        ):
            return True
    spared, run.spared_until = point.time < run.spared_until, NEVER
    if spared and run.standing is not None:
        run.standing[point.source] = point.time + point.stands_ms
    return spared


def _duration(run: Run, point: Point) -> int:
    """The time that a point adds, which is never time that another source has covered."""
    cadence_ms = point.cadence * MINUTE_MS
    since, run.counted_to = point.time - run.counted_to, point.time
    if since == point.elapsed or since >= cadence_ms * 3 // 2:
        return duration_ms(point.elapsed, cadence_ms)
    return since


def _extend(run: Run, rule: Rule, point: Point) -> None:
    level, chance = point.level, None
    if point.interval is not None:
        below = share_below(rule.threshold, level, *point.interval)
        chance = min(below if rule.low else 1 - below, _SUREST_FILL)
    else:
        cadence_ms = point.cadence * MINUTE_MS
        soon = max(cadence_ms * 4 // 5, cadence_ms * 5 // 4 - point.elapsed)
        run.spared_until = point.time + soon
        if point.stands_ms:
            run.standing = (run.standing or {}) | {point.source: point.time + point.stands_ms}
        if point.extremes:
            level = round(point.extremes[not rule.low], 2)
    duration, extreme = _duration(run, point), run.extreme
    needed = _at_least(rule.minutes * MINUTE_MS + rule.longer, point.cadence, point.elapsed)
    if run.window is not None:
        run.window.append((point.time, duration, level, chance))
        _slide(run, rule, point)
        if sum(beyond[1] for beyond in run.window) >= needed:
            run.start = run.window[0][0]
            for beyond in run.window:
                _count(run, rule, beyond)
            run.open, run.window = True, None
    else:
        _count(run, rule, (point.time, duration, level, chance))
        run.open = run.open or run.measured_ms + run.filled_ms >= needed
    if run.extreme != extreme:
        run.source = point.source
    run.recovered_ms = 0
    run.streak_ms = run.streak_ms + duration if chance is None else 0
    if run.streak_ms >= needed:
        run.probability = 1.0
    if run.open and not run.confirmed:
        believable = run.readings > 1 or point.sure_of_cadence or not rule.minutes
        run.confirmed = run.readings >= _CONVINCING_READINGS or (
            run.measured_ms >= needed and believable
        )
    if run.open and run.previous:
        _resume(run, rule, run.previous)


def _resume(run: Run, rule: Rule, previous: Run) -> None:
    run.previous = None
    if run.start - previous.end >= RELAPSE_MS:
        return
    if previous.readings and (not run.readings or _is_worse(rule, previous.extreme, run.extreme)):
        run.extreme, run.source = previous.extreme, previous.source
    run.start, run.threshold, run.resumed = previous.start, previous.threshold, True
    run.measured_ms += previous.measured_ms
    run.filled_ms += previous.filled_ms
    run.readings += previous.readings
    run.probability = max(run.probability, previous.probability)
    run.confirmed |= previous.confirmed
    run.parent_start = previous.parent_start


def _is_worse(rule: Rule, level: float, than: float) -> bool:
    return level < than if rule.low else level > than


def _count(run: Run, rule: Rule, point: _Beyond) -> None:
    _, duration, level, chance = point
    worse = _is_worse(rule, level, run.extreme)
    if chance is None:
        if worse or not run.readings:
            run.extreme = level
        run.measured_ms += duration
        run.readings += duration > 0 or not run.readings
        return
    if not run.readings and (worse or not run.filled_ms):
        run.extreme = level
    run.filled_ms += duration
    # A gap's errors move together, so its least likely point decides whether the episode began.
    if not run.open:
        run.probability = min(run.probability, chance)


def _slide(run: Run, rule: Rule, point: Point) -> bool:
    """Drop the points that have left the window. False when none is left."""
    jitter = min(point.cadence * MINUTE_MS, point.elapsed) // 2
    window, oldest = run.window, point.time - rule.window * MINUTE_MS + jitter
    while window and window[0][0] <= oldest and window[0][0] < point.time:
        del window[0]
    return bool(window)


def _recovers(run: Run, rule: Rule, point: Point) -> bool:
    duration, run.streak_ms = _duration(run, point), 0
    if is_beyond(rule, rule.recovery_threshold, point.level, point.kind):
        run.recovered_ms = 0
        return False
    if rule.low and point.kind >= FILLED:  # a guess never ends a low
        return False
    if not run.recovered_ms:
        run.recovery_start = point.time
    run.recovered_ms += duration
    needed = _at_least(rule.recovery_minutes * MINUTE_MS, point.cadence, point.elapsed)
    return run.recovered_ms >= needed


@lru_cache(maxsize=1024)
def _at_least(duration: int, cadence: int, elapsed: int) -> int:
    """`duration` in whole readings, less an allowance for jitter.

    Readings that come faster than the cadence count as they come, so no alert waits for it.
    """
    step = cadence * MINUTE_MS
    if elapsed >= step * 4 // 5:
        duration += -duration % step
    return duration - min(min(step, elapsed) * 2 // 5, 3 * MINUTE_MS)


def _end(run: Run, end: int, time: int, reason: EndReason) -> Run:
    run.end, run.closed_at, run.end_reason = end, time, reason
    return run
