"""What a gap of any length may hold: its mean glucose, and its share under a threshold.

A small network answers for each gap as a whole, since the errors within one move together.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.runtime import SHIPPED, open_session

MODEL_PATH = SHIPPED / "missing-time.onnx"
# A share is a logistic, stretched this far past 0 and 1 and then clipped, so that it can be either.
OVERSHOOT = 0.01
_LONGEST_MINUTES = 14 * 1440  # that the network has met

Floats = NDArray[np.floating]


class Gaps(NamedTuple):
    """One column per gap. Levels are in mg/dL."""

    minutes: Floats
    middles: Floats  # minutes after the period's start
    edges: Floats  # [2, gap]: the readings before and after; NaN at an end of the period
    trends: Floats  # [2, gap]: the change of log level in five minutes, heading into the gap
    # Of all the readings in the gap's period:
    measured_minutes: Floats
    mean: Floats
    cv: Floats  # a share
    shares: Floats  # [threshold, gap]: under each threshold


class Contents(NamedTuple):
    """Normal distributions, by their centres and standard deviations."""

    log_mean: Floats  # [gap]
    log_mean_sd: Floats
    logit: Floats  # [threshold, gap]: `share_of` turns it into the share under the threshold
    logit_sd: Floats


def share_of(logit: Floats) -> Floats:
    return (0.5 + (0.5 + OVERSHOOT) * np.tanh(logit / 2)).clip(0, 1)


def network_inputs(gaps: Gaps, thresholds: Floats) -> NDArray[np.float32]:
    """[threshold, gap, feature]. The first two features are a rough log mean and its scale."""
    minutes = gaps.minutes.clip(1, _LONGEST_MINUTES)
    known, centre = np.isfinite(gaps.edges), np.log(gaps.mean)
    edges = np.where(known, np.log(gaps.edges), centre)
    middle = centre + (edges - centre).sum(axis=0) / known.sum(axis=0).clip(1)
    rough = centre + (middle - centre) / (1 + minutes / 180)
    scale = 0.25 * minutes / (minutes + 90) + 0.01
    level = np.log(thresholds)[:, None]
    features = [
        rough,
        scale,
        np.log(minutes) / 2 - 2,
        np.log(gaps.measured_minutes.clip(5, _LONGEST_MINUTES)) / 2 - 3.5,
        3 * (centre - 4.9),
        8 * gaps.cv.clip(0, 0.7) - 2,
        *known,
        *(3 * (edges - centre)),
        *np.tanh(10 * gaps.trends),
        2 * (level - 4.7),
        2 * (level - centre),
        *(np.arcsinh((level - each) / scale) for each in (rough, *edges)),
        np.log((gaps.shares + OVERSHOOT) / (1 + OVERSHOOT - gaps.shares)) / 3,
    ]
    inputs = np.empty((len(thresholds), len(minutes), len(features)), np.float32)
    for place, feature in enumerate(features):
        inputs[..., place] = feature
    return inputs


class MissingTimeModel:
    def __init__(self, path: Path = MODEL_PATH) -> None:
        self._session = open_session(path)

    def contents(self, gaps: Gaps, thresholds: Floats) -> Contents:
        inputs = network_inputs(gaps, thresholds)
        (rows,) = self._session.run(None, {"features": inputs.reshape(-1, inputs.shape[-1])})
        log_mean, log_mean_sd, logit, logit_sd = rows.T.reshape(-1, *inputs.shape[:2])
        return Contents(log_mean.mean(axis=0), log_mean_sd.mean(axis=0), logit, logit_sd)


@cache
def shipped_model() -> MissingTimeModel:
    return MissingTimeModel()
