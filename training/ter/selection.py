"""Cross-validates probes on labelled people, and chooses among models by nested selection.

All tasks share one set of folds. An outer fold's people are therefore absent from every inner score
that picks its model.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from vitalmend.models.ter.features import Floats
from vitalmend.training.ter.daily_evidence import Mask
from vitalmend.training.ter.probes import (
    FOLDS,
    METRICS,
    Doubles,
    Labels,
    class_chances,
    weighted_metrics,
)

_RESAMPLES = 1000
_SWAPS_PER_PERSON = 30


class Task(NamedTuple):
    cohort: str
    rows: Labels  # of the vectors
    people: Labels  # each row's, numbered across all tasks
    labels: Labels  # each row's, numbered from 0


class Scores(NamedTuple):
    """×100. Weighting 0 counts everyone once, and the others are bootstrap resamples of people."""

    by_fold: Doubles  # (repeats, FOLDS, tasks, weightings, METRICS); NaN where a class is absent

    @property
    def by_task(self) -> Doubles:
        return _known_mean(self.by_fold[:, :, :, 0], (0, 1))

    @property
    def mean(self) -> Doubles:
        return _known_mean(self.by_task, (0,))

    def lead_over(self, other: "Scores") -> Doubles:
        """(METRICS, 3): the difference of the means, and the ends of its 95% interval."""
        leads = _known_mean(_known_mean(self.by_fold - other.by_fold, (0, 1)), (0,))
        return np.column_stack([leads[0], *np.nanpercentile(leads[1:], (2.5, 97.5), axis=0)])


class CrossValidation:
    def __init__(self, tasks: Mapping[str, Task], repeats: int) -> None:
        self.tasks, self._repeats = tasks, repeats
        random = np.random.default_rng(0)
        count = 1 + max(int(task.people.max()) for task in tasks.values())
        self.folds = np.zeros((repeats, count), np.int64)  # each person's
        self._weights = np.ones((1 + _RESAMPLES, count))
        for cohort in sorted({task.cohort for task in tasks.values()}):
            own = [task for task in tasks.values() if task.cohort == cohort]
            people = np.unique(np.concatenate([task.people for task in own]))
            classes = np.column_stack([members for t in own for members in _members(t, people)])
            for folds in self.folds:
                folds[people] = _stratified(classes, random)
            chances = np.full(len(people), 1 / len(people))
            self._weights[1:, people] = random.multinomial(len(people), chances, _RESAMPLES)

    def score(self, vectors: Floats, per_class: int | None = None, resample: bool = True) -> Scores:
        """With `per_class`, only that many people of each class are fitted on."""
        weights, random = self._weights[: None if resample else 1], np.random.default_rng(0)
        scores = np.empty((self._repeats, FOLDS, len(self.tasks), len(weights), len(METRICS)))
        for repeat, (index, task) in product(range(self._repeats), enumerate(self.tasks.values())):
            folds = self.folds[repeat, task.people]
            for fold in range(FOLDS):
                fit = folds != fold
                fit = _few_people(task, fit, per_class, random) if per_class else fit
                scores[repeat, fold, index] = _probe(vectors, task, fit, [folds == fold], weights)
        return Scores(100 * scores)

    def inner_scores(self, vectors: Floats) -> Doubles:
        """(repeats, FOLDS): the mean of PR-AUC and ROC-AUC among the other four folds alone."""
        scores = np.full((self._repeats, FOLDS, FOLDS, len(self.tasks), len(METRICS)), np.nan)
        for repeat, (index, task) in product(range(self._repeats), enumerate(self.tasks.values())):
            folds = self.folds[repeat, task.people]
            # One fit without two folds serves as an inner fit for each of them.
            for one, other in combinations(range(FOLDS), 2):
                scored = [folds == other, folds == one]
                fit = ~(scored[0] | scored[1])
                metrics = _probe(vectors, task, fit, scored, self._weights[:1])
                scores[repeat, [one, other], [other, one], index] = metrics[:, 0]
        return _known_mean(_known_mean(scores[..., :2], (2, 4)), (2,))


def select(outer: Sequence[Scores], inner: Sequence[Doubles]) -> tuple[Scores, Labels]:
    """The score of letting each outer fold pick by its inner scores, and each fold's pick."""
    picks = np.argmax(np.nan_to_num(inner), axis=0)
    chosen = np.empty_like(outer[0].by_fold)
    for index, scores in enumerate(outer):
        chosen[picks == index] = scores.by_fold[picks == index]
    return Scores(chosen), picks


def _probe(
    vectors: Floats, task: Task, fit: Mask, scored: Sequence[Mask], weights: Doubles
) -> Doubles:
    """(scored, weightings, METRICS)"""
    metrics = np.full((len(scored), len(weights), len(METRICS)), np.nan)
    if len(np.unique(task.labels[fit])) == task.labels.max() + 1 > 1:
        chances = class_chances(vectors[task.rows], task.labels, fit)
        for index, rows in enumerate(scored):
            if rows.any():
                counts = weights[:, task.people[rows]]
                metrics[index] = weighted_metrics(chances[rows], task.labels[rows], counts)
    return metrics


def _members(task: Task, people: Labels) -> list[Mask]:
    return [np.isin(people, task.people[task.labels == label]) for label in np.unique(task.labels)]


def _stratified(classes: Mask, random: np.random.Generator) -> Labels:
    """Each person's fold. People are swapped while that spreads each class more evenly."""
    folds = random.permutation(len(classes)) % FOLDS
    shares = classes / np.sqrt(classes.sum(axis=0))  # a rare class matters most
    totals = (folds == np.arange(FOLDS)[:, None]) @ shares
    for one, other in random.integers(len(folds), size=(_SWAPS_PER_PERSON * len(folds), 2)):
        moved = shares[one] - shares[other]
        if moved @ (totals[folds[one]] - totals[folds[other]] - moved) > 1e-9:
            totals[folds[one]] -= moved
            totals[folds[other]] += moved
            folds[[one, other]] = folds[[other, one]]
    return folds


def _few_people(task: Task, fit: Mask, per_class: int, random: np.random.Generator) -> Mask:
    classes = (np.unique(task.people[fit & (task.labels == c)]) for c in np.unique(task.labels))
    kept = np.concatenate([random.permutation(people)[:per_class] for people in classes])
    return np.isin(task.people, kept)


def _known_mean(values: Doubles, axes: tuple[int, ...]) -> Doubles:
    with np.errstate(invalid="ignore"):
        mean: Doubles = np.nansum(values, axes) / np.isfinite(values).sum(axes)
    return mean
