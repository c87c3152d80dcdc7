"""A small glucose number with no unit, in a stream that has long been in mg/dL.

32 is a severe low in mg/dL, and a severe high in mmol/L.
"""

from typing import Literal

from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.signals import Signal, to_level

_ESTABLISHED_MS = 90 * MINUTE_MS
_RECENT_MS = 35 * MINUTE_MS
_NEAR_A_LOW = 100.0

Verdict = Literal["low", "alarming", "wrong_unit"]


def judge_unitless(
    signal: Signal, value: float, last: float, since_ms: int, span_ms: int
) -> Verdict:
    """`last` is the level of the reading `since_ms` before, which ends a history of `span_ms`.

    It is a `low` if the readings were falling towards it. It is `alarming` if it is urgent in
    either unit and fits neither.
    """
    converted = to_level(value, signal.other_unit or signal.unit)
    if value < signal.lowest or span_ms < _ESTABLISHED_MS or last > 0.7 * converted:
        return "wrong_unit"
    return "low" if last < _NEAR_A_LOW and 0 < since_ms <= _RECENT_MS else "alarming"
