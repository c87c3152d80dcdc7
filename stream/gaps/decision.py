"""Whether a gap is filled, marked missing, or passed over. Live feeds and files both ask here."""

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.gaps.spacing import Ints
from vitalmend.stream.signals import Signal


def is_too_long(
    signal: Signal, absent: Ints, cadence: Ints, max_gap_minutes: float
) -> bool | NDArray[np.bool_]:
    """Such a gap is marked as missing, and so is one that the model fails on."""
    if signal.spot:  # a temperature taken every four hours has no gaps
        max_gap_minutes = max(max_gap_minutes, 4 * signal.usual_cadence)
    return absent * cadence > max_gap_minutes


def is_fillable(
    signal: Signal, absent: Ints, cadence: Ints, max_gap_minutes: float
) -> bool | NDArray[np.bool_]:
    return (
        (absent > 0)
        & (is_too_long(signal, absent, cadence, max_gap_minutes) ^ True)
        & signal.filled
    )


def mark_time(left_ms: Ints, cadence: Ints) -> Ints:
    """A gap left missing is marked at its first absent point."""
    return left_ms + cadence * MINUTE_MS
