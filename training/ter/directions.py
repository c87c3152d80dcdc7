"""The outlet's linear part, in closed form: the few directions of a description worth keeping.

Every fit is penalised for telling the dense and the sparse view of one history apart.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from vitalmend.models.ter.features import Floats
from vitalmend.models.ter.network import BURDEN, SUMMARY, TRAITS
from vitalmend.training.ter.daily_evidence import EXTREME, STATE
from vitalmend.training.ter.histories import Histories
from vitalmend.training.ter.stages import normal_scores

_VIEW_PENALTY = 3.0
_RIDGE = 0.003
# On the learnt values, for each forecast. Time above range gains least from them on new people.
_LEARNT_RIDGES = (0.05, 0.3, 0.05)

Doubles = NDArray[np.float64]


def fit_directions(
    descriptions: Doubles, histories: Histories, code: int
) -> tuple[Doubles, Doubles]:
    """The weights and biases that give `Outlet.parts`.

    `descriptions` holds every dense view, then every sparse one.
    """
    centre, scale = descriptions.mean(axis=0), descriptions.std(axis=0) + 1e-6
    dense, sparse = np.split((descriptions - centre) / scale, 2)
    views = _moments(dense - sparse)
    week_centre = dense[histories.whole_weeks].mean(axis=0)
    state, summary = np.eye(len(views))[:, :code], _summary(dense, views, histories)
    forecasts, traits = (fit(dense, views, histories) for fit in (_forecasts, _traits))
    weights = np.concatenate([state, forecasts, summary, traits], axis=1) / scale[:, None]
    offsets = [np.zeros(code), week_centre @ forecasts, np.zeros(SUMMARY), week_centre @ traits]
    return weights.T, -centre @ weights - np.concatenate(offsets)


def _forecasts(dense: Doubles, views: Doubles, histories: Histories) -> Doubles:
    """Ridge regressions on the burden of the same person's other week."""
    weeks = histories.whole_weeks
    known = dense[weeks] - dense[weeks].mean(axis=0)
    explained = known.T @ burden(histories.grids.levels[histories.partners[weeks]])
    learnt, penalised = np.arange(len(views)) < len(views) - BURDEN, _moments(known) + views
    directions = np.column_stack(
        [
            np.linalg.solve(penalised + np.diag(np.where(learnt, ridge, _RIDGE)), column)
            for ridge, column in zip(_LEARNT_RIDGES, explained.T, strict=True)
        ]
    )
    # A cohort may have no lows at all, and then nothing to forecast.
    standardised: Doubles = directions / np.maximum((known @ directions).std(axis=0), 1e-9)
    return standardised


def _summary(dense: Doubles, views: Doubles, histories: Histories) -> Doubles:
    """Reduced-rank regression on a pair's state and extreme evidence."""
    scores = normal_scores(histories.evidence[:, [*STATE, *EXTREME]])
    explained = dense.T @ (scores + scores[histories.partners]) / (2 * len(dense))
    penalised = _moments(dense) + _VIEW_PENALTY * views + _RIDGE * np.eye(len(views))
    return _leading(explained @ explained.T, penalised, SUMMARY)


def _traits(dense: Doubles, views: Doubles, histories: Histories) -> Doubles:
    """Discriminant analysis: far apart between people of one cohort, close within a person."""
    weeks = histories.whole_weeks
    cohorts, centred = histories.cohorts[weeks], dense[weeks]
    for cohort in np.unique(cohorts):
        centred[cohorts == cohort] -= centred[cohorts == cohort].mean(axis=0)
    within = _moments((dense - dense[histories.partners])[weeks]) / 2
    penalised = within + _VIEW_PENALTY * views + 0.001 * np.eye(len(views))
    directions = _leading(_moments(centred), penalised, TRAITS)
    standardised: Doubles = directions / (centred @ directions).std()
    return standardised


def burden(levels: Floats) -> Doubles:
    """The time below range, time above range and CV of each row of slots."""
    count = np.count_nonzero(levels, axis=1)
    mean = levels.sum(axis=1) / count
    variance = np.maximum(np.einsum("ij,ij->i", levels, levels) / count - mean**2, 0)
    below, above = ((levels > 0) & (levels < 70)).sum(axis=1), (levels > 180).sum(axis=1)
    return np.stack([below / count, above / count, np.sqrt(variance) / mean], axis=1)


def _moments(rows: Doubles) -> Doubles:
    return rows.T @ rows / len(rows)


def _leading(wanted: Doubles, unwanted: Doubles, count: int) -> Doubles:
    directions: Doubles = eigh(wanted, unwanted)[1][:, ::-1][:, :count]
    return directions
