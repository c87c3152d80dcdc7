"""The best linear fill under a model fitted to the stream itself.

Sensors smooth their readings in ways that a network trained on other sensors can only guess at.
So an autoregression is fitted to the steps around each gap, and the gap is kriged under it.
"""

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.cair.layout import Floats, Ints
from vitalmend.models.cair.surroundings import Surroundings

Doubles = NDArray[np.float64]

_ORDER = 5
_NEAR = 8  # steps on each side that the fill is drawn from
_WIDEST = 150  # steps; the edges of a longer gap say no less of each other
_TAPS = np.arange(_ORDER + 1)
# As if twenty runs of steps had been seen, each step 0.7 of the one before.
_PRIOR_MOMENTS = 20 * 0.7 ** np.abs(_TAPS[:, None] - _TAPS)
_FREQUENCIES = np.pi * (np.arange(256) + 0.5) / 256
_WAVES = np.stack([wave(np.outer(_TAPS, _FREQUENCIES)) for wave in (np.cos, np.sin)])
_TO_MIDPOINTS = np.exp(-1j * _FREQUENCIES[0] * np.arange(_WIDEST + 2 * _NEAR))


def fit_steps(around: Surroundings) -> tuple[Doubles, Ints]:
    """Each gap's whitening filter, and the number of unbroken runs that it was fitted on."""
    steps, known = around.changes / around.finest_roughness, around.changes_seen
    gaps, shifts = len(steps), [slice(tap, tap + steps.shape[2] - _ORDER) for tap in _TAPS]
    runs = np.stack([steps[..., shift] for shift in shifts], 1).reshape(gaps, len(_TAPS), -1)
    whole = np.logical_and.reduce([known[..., shift] for shift in shifts]).reshape(gaps, -1)
    # A run counts less the livelier it is, so that a few meals do not decide the fit.
    weights = whole / (1 + np.einsum("gtr,gtr->gr", runs, runs) / (8 * len(_TAPS)))
    moments = np.vecdot((runs * weights[:, None])[:, :, None], runs[:, None])
    # The two sides run opposite ways in time, so the fit must hold in both.
    filters = np.linalg.inv(moments + moments[:, ::-1, ::-1] + _PRIOR_MOMENTS)[:, 0]
    return filters / filters[:, :1], whole.sum(1)


def krige(around: Surroundings, filters: Doubles) -> Floats:
    """The level at each knot, by ordinary kriging from the readings near the gap."""
    variogram = _variogram(filters)
    gaps, across = len(filters), np.minimum(around.steps_across, _WIDEST).astype(np.int64)
    places = np.empty((gaps, 1, 2 * _NEAR), np.int64)
    places[:, 0, :_NEAR], places[:, 0, _NEAR:] = -np.arange(_NEAR), across + np.arange(_NEAR)
    knots = np.rint(around.along * across).astype(np.int64)[:, :, None]
    starts = variogram.shape[1] * np.arange(gaps)[:, None, None]

    # The last row and column make the weights sum to one.
    system = np.ones((gaps, 2 * _NEAR + 1, 2 * _NEAR + 1))
    system[:, :-1, :-1] = variogram.take(starts + np.abs(places.mT - places))
    system[:, -1, -1] = 0
    noise = np.where(around.seen[:, :, :_NEAR], 1e-4, 1e7)  # an absent reading counts for nothing
    system[:, range(2 * _NEAR), range(2 * _NEAR)] = -noise.reshape(gaps, -1)
    levels = np.zeros((gaps, 2 * _NEAR + 1, 1))
    levels[:, :-1, 0] = around.values[:, :, :_NEAR].reshape(gaps, -1)
    dual = np.linalg.solve(system, levels)
    curve = variogram.take(starts + np.abs(knots - places)) @ dual[:, :-1] + dual[:, -1:]
    return np.asarray(curve[..., 0], np.float32)


def _variogram(filters: Doubles) -> Doubles:
    """The variance of the change over each number of steps, relative to one step's."""
    spectrum = 1 / (np.square(filters @ _WAVES).sum(0) + 1e-3) / (1 - np.cos(_FREQUENCIES))
    # A cosine transform. As a matrix product, it would wake BLAS threads that then spin idle.
    turned = np.fft.rfft(spectrum, 2 * len(_FREQUENCIES))[:, : len(_TO_MIDPOINTS)]
    cosines = (turned * _TO_MIDPOINTS).real
    variances = cosines[:, :1] - cosines
    return np.asarray(variances / variances[:, 1:2], np.float64)
