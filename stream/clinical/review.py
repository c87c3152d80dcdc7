"""The weekly review: who needs a call, and why. The page and the reports both use it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from vitalmend.models.durations import DAY_MS
from vitalmend.stream.clinical.burden import SUFFICIENT_COVERAGE
from vitalmend.stream.clinical.rules import Rules, Target
from vitalmend.stream.messages import Metrics
from vitalmend.stream.signals import MG_DL, in_unit

WEEK_MS = 7 * DAY_MS

Code = Literal["below_54", "level_2_low", "below_range", "in_range_fell", "in_range", "coverage"]
CODES: tuple[Code, ...] = get_args(Code)  # the worst first

_TARGETED: tuple[Code, ...] = ("below_54", "below_range", "in_range")
_WORRYING_FALL = 15  # percentage points of time in range

Intervals = Mapping[str, tuple[float, float]]


class Week(NamedTuple):
    """Seven days of one person's glucose."""

    metrics: Metrics  # of measured data, from `summarise`; empty if there is no reading
    coverage: float
    level_2_lows: int = 0
    interval: Intervals | None = None  # with all the missing time, by metric


class Reason(NamedTuple):
    code: Code
    value: float  # a percent, a fall in percentage points, or a count of lows
    target: float
    missed: bool = True  # False if only the missing time could make it miss
    interval: tuple[float, float] | None = None  # set where it spans the target


def review(week: Week, rules: Rules, week_before: Week | None = None) -> list[Reason]:
    """Why the person needs a call, worst first. Targets that may have been missed come last."""
    reasons = list(_missed_targets(week, rules))
    if week.level_2_lows:
        reasons.append(Reason("level_2_low", week.level_2_lows, 0))
    if week_before and week_before.coverage >= SUFFICIENT_COVERAGE:
        before, now = week_before.metrics.get("in_range"), week.metrics.get("in_range")
        if before is not None and now is not None and round(before - now, 2) >= _WORRYING_FALL:
            reasons.append(Reason("in_range_fell", round(before - now, 2), _WORRYING_FALL))
    if week.coverage < SUFFICIENT_COVERAGE:
        reasons.append(Reason("coverage", round(100 * week.coverage, 2), 100 * SUFFICIENT_COVERAGE))
    return sorted(reasons, key=_rank)


def urgency(reasons: Sequence[Reason]) -> tuple[int, float]:
    """Sorts people worst first: by their worst reason, then by how far it is past its target."""
    if not reasons:
        return 2 * len(CODES), 0.0
    worst = reasons[0]
    distance = abs(worst.value - worst.target)
    return _rank(worst), -distance if worst.missed else distance


def sentence(reason: Reason, rules: Rules, unit: str = MG_DL) -> str:
    """The reason in words, with glucose levels in `unit`."""
    value, target = reason.value, reason.target
    if reason.code == "level_2_low":
        return f"{value:g} level 2 low{'s' * (value != 1)}"
    if reason.code == "in_range_fell":
        return f"time in range fell by {value:.0f} points from the week before"
    if reason.code == "in_range":
        name, aim = "time in range", "over"
    elif reason.code == "coverage":
        name, aim = "coverage", "at least"
    else:
        edge = in_unit(54 if reason.code == "below_54" else rules.edge("hypo_l1"), unit)
        name, aim = f"time below {edge:.{int(unit != MG_DL)}f} {unit}", "under"
    text = f"{name} is {percent_beside(value, target)}% (target {aim} {target:g}%)"
    if reason.interval is None:
        return text
    return text + ", and the missing time may decide it ({:.1f}–{:.1f}%)".format(*reason.interval)


def by_target(intervals: Intervals, rules: Rules) -> Intervals:
    """The intervals of fixed bands also serve the profile's range, where its edges are theirs."""
    aliases = {
        f"below_{rules.edge('hypo_l1'):g}": "below_range",
        f"above_{rules.edge('hyper_l1'):g}": "above_range",
    }
    return {aliases[name]: ends for name, ends in intervals.items() if name in aliases} | {
        **intervals
    }


def misses(target: Target, value: float | None) -> bool:
    return value is not None and (value <= target.limit if target.floor else value >= target.limit)


def percent_beside(value: float, limit: float) -> str:
    """To one decimal, or to two where one would round the value onto its limit."""
    return f"{value:.{2 if round(value, 1) == limit != value else 1}f}"


def _missed_targets(week: Week, rules: Rules) -> Iterator[Reason]:
    targets = {target.metric: target for target in rules.targets}
    intervals = by_target(week.interval or {}, rules)
    for code in _TARGETED:
        if code not in targets or (value := week.metrics.get(code)) is None:
            continue
        target, ends = targets[code], intervals.get(code)
        missed = misses(target, value)
        in_doubt = ends is not None and any(misses(target, end) != missed for end in ends)
        if missed or in_doubt:
            yield Reason(code, value, target.limit, missed, ends if in_doubt else None)


def _rank(reason: Reason) -> int:
    return CODES.index(reason.code) + len(CODES) * (not reason.missed)
