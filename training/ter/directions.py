"""The outlet's linear part, in closed form: the few directions of a description worth keeping.

Every fit is penalised for telling the dense and the sparse view of one history apart.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.stats import norm, rankdata

from models.ter.daily import CODE
from models.ter.features import Floats
from models.ter.network import SUMMARY, TRAITS
from training.ter.daily_evidence import EXTREME, STATE, Mask
from training.ter.histories import Histories
from training.ter.stages import z_scores

FORECASTS = 3  # the first directions of the summary
_VIEW_PENALTY = 3.0

Doubles = NDArray[np.float64]


def _usual_evidence(histories: Histories) -> Floats:
    """A pair's state and extreme evidence as normal scores, which spread out the healthy range."""
    ranks = rankdata(histories.evidence[:, [*STATE, *EXTREME]], axis=0)
    scores: Floats = norm.ppf(ranks / (len(ranks) + 1)).astype(np.float32)
    return (scores + scores[histories.partners]) / 2


def fit_directions(
    descriptions: Doubles, histories: Histories, weeks: Mask
) -> tuple[Doubles, Doubles]:
    """The weights and biases that give the standardised state, the summary and the traits.

    `descriptions` holds every dense view, then every sparse one. `weeks` marks the long pairs.
    """
    centre, scale = descriptions.mean(axis=0), descriptions.std(axis=0) + 1e-6
    dense, sparse = np.split((descriptions - centre) / scale, 2)
    views = _VIEW_PENALTY * _moments(dense - sparse)
    identity = np.eye(len(views))
    partners, week_centre = histories.partners, dense[weeks].mean(axis=0)

    # Ridge forecasts. The other week alone would be a noisy target, so this week counts for more.
    burden = z_scores(_burden(histories), _burden(histories)[weeks])
    outcomes = (0.7 * burden + 0.3 * burden[partners])[weeks]
    centred = dense[weeks] - week_centre
    penalised = _moments(centred) + views + 0.03 * identity
    forecasts = np.linalg.solve(penalised, centred.T @ outcomes / len(centred))

    # Reduced-rank regression on the evidence.
    explained = dense.T @ _usual_evidence(histories) / len(dense)
    penalised = _moments(dense) + views + 0.003 * identity
    evidence = _leading(explained @ explained.T, penalised, SUMMARY - FORECASTS)

    # Discriminant analysis: far apart between people of one cohort, close within a person.
    cohorts = histories.cohorts[weeks]
    for cohort in np.unique(cohorts):
        centred[cohorts == cohort] -= centred[cohorts == cohort].mean(axis=0)
    within = _moments((dense - dense[partners])[weeks]) / 2 + views + 0.001 * identity
    traits = _leading(_moments(centred), within, TRAITS)
    traits /= (centred @ traits).std()

    weights = (
        np.concatenate([identity[:, :CODE], forecasts, evidence, traits], axis=1) / scale[:, None]
    )
    offsets = np.concatenate([np.zeros(CODE + SUMMARY), week_centre @ traits])
    return weights.T, -centre @ weights - offsets


def _moments(rows: Doubles) -> Doubles:
    return rows.T @ rows / len(rows)


def _leading(wanted: Doubles, unwanted: Doubles, count: int) -> Doubles:
    directions: Doubles = eigh(wanted, unwanted)[1][:, ::-1][:, :count]
    return directions


def _burden(histories: Histories) -> Floats:
    """Each history's time below range, time above range and CV."""
    levels = histories.grids.levels
    count = np.count_nonzero(levels, axis=1)
    mean = levels.sum(axis=1) / count
    variance = np.maximum(np.einsum("ij,ij->i", levels, levels) / count - mean**2, 0)
    below, above = ((levels > 0) & (levels < 70)).sum(axis=1), (levels > 180).sum(axis=1)
    return np.stack([below / count, above / count, np.sqrt(variance) / mean], 1).astype(np.float32)
