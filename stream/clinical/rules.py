"""The clinical rules: when an episode starts and ends, and the daily targets.

Glucose follows the international consensus (Battelino 2019 and 2023). Acute hypotension is the
PhysioNet Challenge 2009 definition; the other limits are NEWS2's red bands.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple

from vitalmend.stream.messages import Severity
from vitalmend.stream.signals import SIGNALS

Profile = Literal["default", "older", "pregnancy"]


@dataclass(frozen=True, slots=True)
class Rule:
    kind: str
    low: bool
    threshold: float
    minutes: int  # beyond the threshold to start; 0 is one measured reading
    recovery_minutes: int
    severity: Severity
    parent: str | None = None
    inclusive: bool = False  # the threshold itself is beyond
    longer: bool = False  # more than `minutes`, not at least
    window: int = 0  # the minutes may be scattered over this many
    ends_with_parent: bool = False
    urgent_from: float | None = None  # a measured level at or beyond this makes it urgent
    recovery_threshold: float = math.nan  # set by `Rules`


_LOW_SYSTOLIC = Rule("low_systolic", True, 90, 5, 5, "warning", inclusive=True)
_HIGH_SYSTOLIC = Rule("high_systolic", False, 220, 5, 5, "warning", inclusive=True)

# A stored episode names its rule by place: add to these tuples, never reorder them.
_RULES = {
    "glucose": (
        Rule("hypo_l1", True, 70, 15, 15, "warning"),
        Rule("hypo_l2", True, 54, 15, 15, "urgent", "hypo_l1"),
        Rule("hypo_extended", True, 70, 120, 15, "urgent", "hypo_l1", longer=True),
        Rule("urgent_low", True, 54, 0, 15, "urgent", "hypo_l1"),
        Rule("hyper_l1", False, 180, 15, 15, "info"),
        Rule("hyper_l2", False, 250, 15, 15, "warning", "hyper_l1"),
        Rule(
            "hyper_extended", False, 250, 90, 15, "warning", "hyper_l1",
            window=120, ends_with_parent=True,
        ),
    ),
    "map": (
        Rule("hypotension", True, 65, 5, 5, "warning"),
        Rule(
            "acute_hypotension", True, 60, 27, 5, "urgent", "hypotension",
            inclusive=True, window=30, ends_with_parent=True,
        ),
    ),
    "map_cuff": (Rule("hypotension", True, 65, 0, 5, "warning"),),
    "heart_rate": (
        Rule("tachycardia", False, 131, 5, 5, "warning", inclusive=True),
        Rule("bradycardia", True, 40, 5, 5, "urgent", inclusive=True),
    ),
    "resp_rate": (
        Rule("tachypnea", False, 25, 5, 5, "warning", inclusive=True),
        Rule("bradypnea", True, 8, 5, 5, "urgent", inclusive=True),
    ),
    "spo2": (Rule("desaturation", True, 91, 5, 5, "warning", inclusive=True, urgent_from=85),),
    "sbp": (_LOW_SYSTOLIC, _HIGH_SYSTOLIC),
    "sbp_cuff": (replace(_LOW_SYSTOLIC, minutes=0), replace(_HIGH_SYSTOLIC, minutes=0)),
    "temperature": (
        Rule("hypothermia", True, 35, 0, 5, "warning", inclusive=True),
        Rule("fever", False, 39.1, 0, 5, "warning", inclusive=True),
    ),
}  # fmt: skip

# Moving a threshold moves those that share its value, unless they are set too.
_FOLLOWS = {"hypo_extended": "hypo_l1", "urgent_low": "hypo_l2", "hyper_extended": "hyper_l2"}
_PROFILE_THRESHOLDS = {"pregnancy": {"hypo_l1": 63.0, "hyper_l1": 140.0}}
_SIGNAL_OF_KIND = {rule.kind: signal for signal, rules in _RULES.items() for rule in rules}

# Histories hold hundredths, so half of one makes an inclusive threshold a strict one.
_HALF_STEP = 0.005


class Target(NamedTuple):
    """A share of the day, in percent, that should stay under `limit` (over it, for a `floor`)."""

    metric: str
    limit: float
    floor: bool = False
    severity: Severity = "info"


_VERY_LOW = Target("below_54", 1, severity="warning")
_IN_RANGE = (Target("in_range", 70, floor=True), Target("below_range", 4), _VERY_LOW)
_TARGETS: dict[Profile, tuple[Target, ...]] = {
    "default": (*_IN_RANGE, Target("above_range", 25), Target("above_250", 5)),
    "older": (
        Target("in_range", 50, floor=True),
        Target("below_range", 1),
        Target("above_250", 10),
    ),
    "pregnancy": (*_IN_RANGE, Target("above_range", 25)),
}


class Rules:
    """One signal's rules under one profile. Levels from `calm_from` to `calm_to` trip none."""

    def __init__(self, signal: str, profile: Profile, thresholds: Mapping[str, float]) -> None:
        chosen = _PROFILE_THRESHOLDS.get(profile, {}) | dict(thresholds)
        chosen = {kind: chosen[led] for kind, led in _FOLLOWS.items() if led in chosen} | chosen
        rules = [
            replace(rule, threshold=float(chosen.get(rule.kind, rule.threshold)))
            for rule in _RULES.get(signal, ())
        ]
        place = {rule.kind: index for index, rule in enumerate(rules)}
        self.signal = signal
        self.parents = tuple(place.get(rule.parent or "") for rule in rules)
        self.edges = tuple(_strict_edge(rule) for rule in rules)
        self.rules = tuple(
            replace(rule, recovery_threshold=self._recovery_edge(rule, index))
            for index, rule in enumerate(rules)
        )
        lows = [edge for rule, edge in zip(rules, self.edges, strict=True) if rule.low]
        highs = [edge for rule, edge in zip(rules, self.edges, strict=True) if not rule.low]
        self.calm_from = max(lows, default=-math.inf)
        self.calm_to = min(highs, default=math.inf)
        self.targets = _TARGETS[profile] if SIGNALS[signal].cgm else ()
        self._place = place
        moved = tuple(rules) != _RULES.get(signal, ())
        self.moved_thresholds = {rule.kind: rule.threshold for rule in rules} if moved else None

    def edge(self, kind: str) -> float:
        """The level that a reading must be strictly beyond to count towards `kind`."""
        return self.edges[self._place[kind]]

    def _recovery_edge(self, rule: Rule, index: int) -> float:
        parent = self.parents[index]
        if parent is None or not rule.ends_with_parent:
            return self.edges[index]
        return (max if rule.low else min)(self.edges[index], self.edges[parent])


def _strict_edge(rule: Rule) -> float:
    return rule.threshold + rule.inclusive * (_HALF_STEP if rule.low else -_HALF_STEP)


def rules_for(
    signal: str, profile: Profile = "default", thresholds: Mapping[str, float] | None = None
) -> Rules:
    return _shared_rules(signal, profile, tuple(sorted((thresholds or {}).items())))


@lru_cache(maxsize=1024)
def _shared_rules(
    signal: str, profile: Profile, thresholds: tuple[tuple[str, float], ...]
) -> Rules:
    return Rules(signal, profile, dict(thresholds))


def check_thresholds(thresholds: Mapping[str, float], profile: Profile | None = None) -> None:
    """With a `profile`, these are all that apply, and so are also checked against each other."""
    for kind, threshold in thresholds.items():
        if kind not in _SIGNAL_OF_KIND:
            raise ValueError(f"thresholds are set by alert kind: {', '.join(_SIGNAL_OF_KIND)}")
        signal = SIGNALS[_SIGNAL_OF_KIND[kind]]
        if not signal.lowest_plain <= threshold <= signal.highest:
            raise ValueError(
                f"the {kind} threshold must be from {signal.lowest_plain:g} to "
                f"{signal.highest:g}, in {signal.unit}"
            )
    for name in _RULES if profile else ():
        rules = Rules(name, profile or "default", thresholds)
        if rules.calm_from >= rules.calm_to:
            raise ValueError(
                f"every low {name} threshold must lie under every high one, and here "
                f"{rules.calm_from:.4g} does not lie under {rules.calm_to:.4g}"
            )
