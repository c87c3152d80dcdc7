"""The small models that are fitted on vectors. No person is ever on both sides of a fold."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import StandardScaler

from vitalmend.models.ter.features import Floats
from vitalmend.training.ter.daily_evidence import Mask

METRICS = ("PR-AUC", "ROC-AUC", "Macro-F1")
FOLDS = 5
_ALPHAS = np.logspace(-2, 4, 13)

Names = NDArray[np.str_]
Labels = NDArray[np.int64]


def folds(
    subjects: Names, labels: Labels, repeats: int, per_class: int | None = None
) -> Iterator[tuple[Mask, Mask]]:
    """The rows to fit on and to score, by stratified folds of subjects.

    With `per_class`, only that many subjects of each class are fitted on.
    """
    names, first = np.unique(subjects, return_index=True)
    classes, random = labels[first], np.random.default_rng(0)
    splitter = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=repeats, random_state=0)
    for fit, scored in splitter.split(names, classes):
        if per_class is not None:
            by_class = (random.permutation(fit[classes[fit] == c]) for c in np.unique(classes))
            fit = np.concatenate([members[:per_class] for members in by_class])
        yield np.isin(subjects, names[fit]), np.isin(subjects, names[scored])


def classify(
    vectors: Floats, subjects: Names, labels: Labels, repeats: int, per_class: int | None = None
) -> NDArray[np.float64]:
    """`METRICS` of a standardised logistic regression (C = 1), averaged over folds.

    More than two classes are scored one against the rest. A fold that lacks a class is left out.
    """
    classes, scores = np.unique(labels), []
    positives = classes if len(classes) > 2 else classes[1:]
    with config_context(skip_parameter_validation=True):
        for fit, scored in folds(subjects, labels, repeats, per_class):
            if min(len(np.unique(labels[rows])) for rows in (fit, scored)) < len(classes):
                continue
            scaled = StandardScaler().fit(vectors[fit]).transform(vectors.astype(float))
            probe = LogisticRegression(max_iter=2000).fit(scaled[fit], labels[fit])
            chances, truth = probe.predict_proba(scaled[scored]), labels[scored]
            pairs = [(truth == c, chances[:, classes.searchsorted(c)]) for c in positives]
            ranked = [(average_precision_score(*pair), roc_auc_score(*pair)) for pair in pairs]
            f1 = f1_score(truth, classes[chances.argmax(axis=1)], average="macro")
            scores.append([*np.mean(ranked, axis=0), f1])
    result: NDArray[np.float64] = np.mean(scores, axis=0)
    return result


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
