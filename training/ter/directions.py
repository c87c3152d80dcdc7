"""The outlet's linear part, in closed form: the few directions of a description worth keeping.

Every fit is penalised for telling the dense and the sparse view of one history apart.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from vitalmend.models.ter.daily import Size
from vitalmend.models.ter.features import Floats
from vitalmend.models.ter.network import SUMMARY, TRAITS
from vitalmend.training.ter.daily_evidence import EXTREME, STATE
from vitalmend.training.ter.histories import Histories
from vitalmend.training.ter.stages import normal_scores

_VIEW_PENALTY = 3.0

Doubles = NDArray[np.float64]


def _usual_evidence(histories: Histories) -> Floats:
    """A pair's state and extreme evidence."""
    scores = normal_scores(histories.evidence[:, [*STATE, *EXTREME]])
    return (scores + scores[histories.partners]) / 2


def fit_directions(
    descriptions: Doubles, histories: Histories, size: Size
) -> tuple[Doubles, Doubles]:
    """The weights and biases that give `Outlet.parts`.

    `descriptions` holds every dense view, then every sparse one.
    """
    centre, scale = descriptions.mean(axis=0), descriptions.std(axis=0) + 1e-6
    dense, sparse = np.split((descriptions - centre) / scale, 2)
    views = _VIEW_PENALTY * _moments(dense - sparse)
    identity = np.eye(len(views))
    partners, weeks = histories.partners, histories.whole_weeks
    week_centre = dense[weeks].mean(axis=0)

    # Reduced-rank regression on the evidence.
    explained = dense.T @ _usual_evidence(histories) / len(dense)
    penalised = _moments(dense) + views + 0.003 * identity
    evidence = _leading(explained @ explained.T, penalised, SUMMARY)

    # Discriminant analysis: far apart between people of one cohort, close within a person.
    cohorts, centred = histories.cohorts[weeks], dense[weeks]
    for cohort in np.unique(cohorts):
        centred[cohorts == cohort] -= centred[cohorts == cohort].mean(axis=0)
    within = _moments((dense - dense[partners])[weeks]) / 2 + views + 0.001 * identity
    traits = _leading(_moments(centred), within, TRAITS)
    traits /= (centred @ traits).std()

    kept = identity[:, np.r_[: size.code, size.code + size.shape : size.code + size.common]]
    weights = np.concatenate([kept, evidence, traits], axis=1) / scale[:, None]
    offsets = np.concatenate([np.zeros(kept.shape[1] + SUMMARY), week_centre @ traits])
    return weights.T, -centre @ weights - offsets


def _moments(rows: Doubles) -> Doubles:
    return rows.T @ rows / len(rows)


def _leading(wanted: Doubles, unwanted: Doubles, count: int) -> Doubles:
    directions: Doubles = eigh(wanted, unwanted)[1][:, ::-1][:, :count]
    return directions
