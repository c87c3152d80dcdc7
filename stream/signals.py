"""The signals, their units, and which values can be believed."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vitalmend.stream.readings import UnusableError

MG_DL, MMOL_L = "mg/dL", "mmol/L"
MG_DL_PER_MMOL_L = 18.0

# What a point of a history is. Kinds under FILLED come from real readings.
MEASURED, BELOW_RANGE, ABOVE_RANGE, AVERAGED, FILLED, PROVISIONAL, MISSING = range(7)

# Under this, glucose with no stated unit is more likely mmol/L, and may be a severe high.
_LOWEST_UNSTATED_GLUCOSE = 34.0
# The consensus edges are round numbers in both units, so they do not convert exactly.
_EDGES = ((3.9, 70.0), (7.8, 140.0), (13.9, 250.0))
_GLUCOSE_LIMITS = {MG_DL: {"low": 40.0, "high": 400.0}, MMOL_L: {"low": 2.2, "high": 22.2}}


@dataclass(frozen=True, slots=True)
class Signal:
    name: str
    unit: str
    unit_spellings: frozenset[str]  # in lower case
    lowest: float  # the possible values, both ends included
    highest: float
    usual_cadence: int  # minutes, assumed until a second reading comes
    filled: bool = True
    context_only: bool = False
    close_ms: int = 25_000  # readings this close may be copies; it is no feed's usual interval
    lowest_plain: float = field(init=False)  # from here up, a number needs no unit

    def __post_init__(self) -> None:
        plain = _LOWEST_UNSTATED_GLUCOSE if self.name == "glucose" else self.lowest
        object.__setattr__(self, "lowest_plain", plain)


_PRESSURE = frozenset({"mmhg", "mm[hg]", "mm hg"})
_RATE = frozenset({"/min", "1/min", "bpm", "beats/min", "breaths/min", "per minute"})

SIGNALS = {
    signal.name: signal
    for signal in (
        # Receivers report their own faults as glucose values from 1 to 12.
        Signal("glucose", MG_DL, frozenset({"mg/dl", "mgdl"}), 13, 1000, 5, close_ms=40_000),
        Signal("map", "mmHg", _PRESSURE, 1, 299.9, 1),
        Signal("map_cuff", "mmHg", _PRESSURE, 1, 299.9, 15, filled=False),
        Signal("heart_rate", "/min", _RATE, 1, 299.9, 1),
        Signal("resp_rate", "/min", _RATE, 0.1, 69.9, 1),
        Signal("spo2", "%", frozenset({"%"}), 1, 100, 1, filled=False, context_only=True),
        Signal("activity", "1", frozenset(), 0, 1e6, 1, filled=False, context_only=True),
    )
}


def signal_named(name: str) -> Signal:
    if name not in SIGNALS:
        raise UnusableError("unknown_signal", f"the signal must be one of {', '.join(SIGNALS)}")
    return SIGNALS[name]


def interpret(
    signal: Signal, value: float | str, unit: str | None, limit: float | None = None
) -> tuple[float, str, float, int]:
    """Check one value. Returns it as published, its unit, it in the default unit, and its kind."""
    stated = unit is not None
    unit = _spell_unit(signal, unit)
    kind = MEASURED
    if isinstance(value, str):
        kind = BELOW_RANGE if value == "low" else ABOVE_RANGE
        if limit is None and signal.name != "glucose":
            raise UnusableError("invalid_value", f'a "{value}" {signal.name} needs its `limit`')
        value = _GLUCOSE_LIMITS[unit][value] if limit is None else limit
    if not math.isfinite(value):
        raise UnusableError("invalid_value", "the value is not a finite number")
    if value <= 0 < signal.lowest:
        raise UnusableError("no_signal", "zero and negative values mean no signal")
    if signal.name == "glucose" and not stated and value < _LOWEST_UNSTATED_GLUCOSE:
        raise UnusableError(
            "ambiguous_unit", "glucose under 34 with no unit is probably mmol/L: state the unit"
        )
    level = to_mg_dl(value) if unit == MMOL_L else value
    if not signal.lowest <= level <= signal.highest:
        raise UnusableError("impossible_value", f"not a possible {signal.name} in {unit}")
    return value, unit, level, kind


def _spell_unit(signal: Signal, unit: str | None) -> str:
    if unit is None or signal.name == "activity":  # every device has its own activity scale
        return signal.unit
    spelling = unit.strip().lower()
    if spelling in signal.unit_spellings:
        return signal.unit
    if signal.name == "glucose" and spelling in ("mmol/l", "mmol"):
        return MMOL_L
    raise UnusableError("unknown_unit", f"not a unit of {signal.name}, which is in {signal.unit}")


def to_mg_dl(mmol_l: float) -> float:
    """Convert so that a value stays on the side of each clinical edge where its source has it."""
    level = round(mmol_l * MG_DL_PER_MMOL_L, 2)
    for edge_mmol_l, edge in _EDGES:
        if mmol_l == edge_mmol_l:
            return edge
        if mmol_l < edge_mmol_l and level >= edge:
            return edge - 0.01
    return level


def in_unit(level: float, unit: str) -> float:
    """A level in the default unit, as it is published in `unit`."""
    if unit != MMOL_L:
        return round(level, 2)
    for edge_mmol_l, edge in _EDGES:
        if level == edge:
            return edge_mmol_l
    return round(level / MG_DL_PER_MMOL_L, 2)


def publishable_fill(signal: Signal, fill: ArrayLike) -> NDArray[np.float64]:
    """A model's values and bounds, held to what is possible and rounded to tenths."""
    return np.asarray(fill, np.float64).clip(signal.lowest, signal.highest).round(1)
