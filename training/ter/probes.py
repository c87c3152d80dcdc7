"""The small models that are fitted on vectors. No person is ever on both sides of a fold."""

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from vitalmend.models.ter.features import Floats
from vitalmend.training.ter.daily_evidence import Mask

METRICS = ("PR-AUC", "ROC-AUC", "Macro-F1")
FOLDS = 5
_ALPHAS = np.logspace(-2, 4, 13)

Names = NDArray[np.str_]
Labels = NDArray[np.int64]
Doubles = NDArray[np.float64]


def class_chances(vectors: Floats, labels: Labels, fit: Mask) -> Doubles:
    """(rows, classes), by a standardised logistic regression (C = 1) of the `fit` rows."""
    with config_context(skip_parameter_validation=True, assume_finite=True):
        scaled = StandardScaler().fit(vectors[fit]).transform(vectors.astype(float))
        probe = LogisticRegression(solver="newton-cholesky").fit(scaled[fit], labels[fit])
        chances: Doubles = probe.predict_proba(scaled)
    return chances


def weighted_metrics(chances: Doubles, labels: Labels, weights: Doubles) -> Doubles:
    """(weightings, `METRICS`), or NaN where the weights leave a class out.

    More than two classes are scored one against the rest. scikit-learn gives the same figures, but
    takes one weighting a call, and a bootstrap has a thousand.
    """
    truth = labels[:, None] == np.arange(chances.shape[1])
    guessed = chances.argmax(axis=1)[:, None] == np.arange(chances.shape[1])
    positives = range(0 if chances.shape[1] > 2 else 1, chances.shape[1])
    with np.errstate(invalid="ignore"):
        areas = np.mean([_areas(chances[:, c], truth[:, c], weights) for c in positives], axis=0)
        f1 = 2 * (weights @ (truth & guessed)) / (weights @ truth + weights @ guessed)
    metrics = np.column_stack([*areas, f1.mean(axis=1)])
    return np.where((weights @ truth).all(axis=1, keepdims=True), metrics, np.nan)


def _areas(chances: Doubles, truth: Mask, weights: Doubles) -> tuple[Doubles, Doubles]:
    """Average precision, and the area under the ROC curve."""
    order = np.argsort(-chances)
    thresholds = np.flatnonzero(np.diff(chances[order], append=-1))
    found, false = (
        (weights * rows)[:, order].cumsum(axis=1)[:, thresholds] for rows in (truth, ~truth)
    )
    recall, precision = found / found[:, -1:], found / np.maximum(found + false, 1e-9)
    gains = np.diff(recall, prepend=0)
    fallout = (false - np.diff(false, prepend=0) / 2) / false[:, -1:]
    return (gains * precision).sum(axis=1), 1 - (gains * fallout).sum(axis=1)


def person_folds(people: Names) -> Labels:
    """Each row's fold."""
    return np.unique(people, return_inverse=True)[1] % FOLDS


def ridge_by_person(vectors: Floats, targets: Floats, people: Names) -> Ridge:
    """Ridge regression whose penalty is the one that best predicts people who were left out."""
    vectors, fold = vectors.astype(float), person_folds(people)
    errors = np.zeros(len(_ALPHAS))
    for left_out in (fold == number for number in np.unique(fold)):
        # RidgeCV would refit for each penalty, where one decomposition serves them all.
        centre, known = vectors[~left_out].mean(axis=0), targets[~left_out]
        u, s, vt = np.linalg.svd(vectors[~left_out] - centre, full_matrices=False)
        turned, explained = (vectors[left_out] - centre) @ vt.T, u.T @ (known - known.mean(axis=0))
        for index, alpha in enumerate(_ALPHAS):
            predicted = turned * (s / (s**2 + alpha)) @ explained + known.mean(axis=0)
            errors[index] += np.square(predicted - targets[left_out]).sum()
    return Ridge(_ALPHAS[errors.argmin()]).fit(vectors, targets)
