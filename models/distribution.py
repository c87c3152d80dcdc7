"""The distribution that a filled point's `value`, `lower` and `upper` stand for.

It is a two-piece logistic: half of the mass lies on each side of `value`, and each side has the
scale that puts `lower` at the 5th percentile and `upper` at the 95th. A subscriber can therefore
rebuild it from a published message.
"""

import math
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

_HALF_LOGIT_95 = math.log(0.95 / 0.05) / 2
_NARROWEST = 1e-6  # a side has no width where the fill was clipped to a limit

Levels = NDArray[np.floating[Any]]


@overload
def share_below(threshold: float, value: float, lower: float, upper: float) -> float: ...
@overload
def share_below(
    threshold: float | Levels, value: Levels, lower: Levels, upper: Levels
) -> Levels: ...
def share_below(threshold: Any, value: Any, lower: Any, upper: Any) -> Any:
    """The probability that the absent reading was under `threshold`. Arrays broadcast."""
    distance = threshold - value
    # The logistic is written with tanh, which cannot overflow.
    if isinstance(distance, np.ndarray):
        width = np.maximum(np.where(distance < 0, value - lower, upper - value), _NARROWEST)
        return 0.5 + 0.5 * np.tanh(_HALF_LOGIT_95 * distance / width)
    side = max(value - lower if distance < 0 else upper - value, _NARROWEST)
    return 0.5 + 0.5 * math.tanh(_HALF_LOGIT_95 * distance / side)
