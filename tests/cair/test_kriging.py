import numpy as np
import pytest
from scipy.linalg import toeplitz
from scipy.signal import lfilter

from vitalmend.models.cair.kriging import fit_steps, krige
from vitalmend.models.cair.layout import LAYOUTS
from vitalmend.models.cair.surroundings import Surroundings
from vitalmend.models.durations import MINUTE_MS
from vitalmend.models.queries import GapQuery, Trace
from vitalmend.training.cair.tracks import select

SMOOTHING = [1, -1.3, 0.6, 0, 0, 0]
LEFT, COUNT = 720, 3


def sensor(whitening, step_ms=5 * MINUTE_MS):
    steps = lfilter([1], whitening, np.random.default_rng(0).normal(size=1400))
    values = (400 + steps.cumsum()).astype(np.float32)
    return Trace(np.arange(1400) * step_ms, values, np.zeros(1400, np.int16))


def around_gap(trace, also_absent=()):
    absent = [*range(LEFT + 1, LEFT + 1 + COUNT), *also_absent]
    visible = select(trace, np.delete(np.arange(len(trace.times)), absent))
    left = int(visible.times.searchsorted(trace.times[LEFT]))
    return Surroundings([GapQuery("glucose", visible, left, COUNT, 5, {})], LAYOUTS["edge"], COUNT)


@pytest.mark.parametrize("whitening", [SMOOTHING, [1, 0.4, 0, 0, 0, 0]])
def test_the_fit_tells_a_smooth_sensor_from_a_noisy_one(whitening):
    filters, _ = fit_steps(around_gap(sensor(whitening)))
    assert filters[0] == pytest.approx(whitening, abs=0.1)


def test_a_drifting_clock_does_not_change_the_fit():
    steady, drifting = (
        fit_steps(around_gap(sensor([1], step_ms)))[0] for step_ms in (300_000, 300_700)
    )
    assert drifting == pytest.approx(steady, abs=0.02)


def test_a_random_walk_is_kriged_as_a_line():
    around = around_gap(sensor([1]))
    assert krige(around, np.eye(1, 6)) == pytest.approx(around.line, abs=1e-3)


@pytest.mark.parametrize("also_absent", [(), (LEFT - 1, LEFT + COUNT + 3)])
def test_kriging_gives_the_curve_with_the_least_surprise(also_absent):
    trace, near = sensor(SMOOTHING), np.arange(LEFT - 30, LEFT + 30)
    taps = np.convolve(SMOOTHING, [1, -1])
    surprises = toeplitz(np.pad(taps, (0, len(near) - len(taps))), np.eye(1, len(near))[0])[6:]
    in_gap = (near > LEFT) & (near <= LEFT + COUNT)
    unknown = in_gap | np.isin(near, also_absent)
    known = surprises[:, ~unknown] @ trace.values[near[~unknown]]
    expected = np.linalg.lstsq(surprises[:, unknown], -known)[0][in_gap[unknown]]

    around = around_gap(trace, also_absent)
    assert np.abs(expected - around.line).max() > 0.5
    assert krige(around, np.array([SMOOTHING]))[0] == pytest.approx(expected, abs=0.05)
