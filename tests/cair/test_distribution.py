import numpy as np
import pytest

from vitalmend.models.distribution import share_below


def test_the_published_figures_are_its_percentiles():
    shares = [share_below(level, 100.0, 90.0, 130.0) for level in (90, 100, 130)]
    assert shares == pytest.approx([0.05, 0.5, 0.95])


def test_arrays_agree_with_floats_and_rise_with_the_threshold():
    thresholds = np.linspace(-1e6, 1e6, 9).tolist() + np.linspace(60, 160, 40).tolist()
    thresholds = np.sort(thresholds)
    shares = share_below(thresholds, *np.array([[100.0], [90.0], [130.0]]))
    assert shares == pytest.approx([share_below(t, 100.0, 90.0, 130.0) for t in thresholds])
    assert (np.diff(shares) >= 0).all()
    assert (shares[0], shares[-1]) == (0, 1)


def test_a_side_with_no_width_is_a_step():
    assert share_below(39.9, 40.0, 40.0, 55.0) == 0
    assert share_below(70.1, 70.0, 70.0, 70.0) == 1
