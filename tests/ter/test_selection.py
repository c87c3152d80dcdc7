import numpy as np
import pytest
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from vitalmend.training.ter.probes import FOLDS, weighted_metrics
from vitalmend.training.ter.selection import CrossValidation, Task, select

PEOPLE = np.arange(60).repeat(3)
COMMON, RARE = PEOPLE % 2, (PEOPLE % 12 < 2).astype(int)


@pytest.fixture(scope="module")
def validation():
    rows = np.arange(len(PEOPLE))
    tasks = {"common": Task("ward", rows, PEOPLE, COMMON), "rare": Task("ward", rows, PEOPLE, RARE)}
    return CrossValidation(tasks, repeats=1)


def noise(seed, width=2):
    return np.random.default_rng(seed).normal(size=(60, width))[PEOPLE]


@pytest.mark.parametrize("classes", [2, 3])
def test_weighted_metrics_agree_with_scikit_learn(classes):
    random = np.random.default_rng(classes)
    labels, chances = random.integers(classes, size=80), random.dirichlet([1] * classes, 80)
    chances, weights = chances.round(1), random.integers(4, size=(3, 80)).astype(float)  # with ties
    for ours, weight in zip(weighted_metrics(chances, labels, weights), weights, strict=True):
        pairs = [(labels == c, chances[:, c]) for c in range(classes == 2, classes)]
        areas = [
            np.mean([area(*pair, sample_weight=weight) for pair in pairs])
            for area in (average_precision_score, roc_auc_score)
        ]
        f1 = f1_score(labels, chances.argmax(axis=1), average="macro", sample_weight=weight)
        assert ours == pytest.approx([*areas, f1])


def test_one_set_of_folds_is_stratified_for_every_task(validation):
    folds = validation.folds[0, PEOPLE]
    assert np.bincount(folds, RARE).tolist() == [6] * FOLDS
    assert np.bincount(folds, COMMON).tolist() == [18] * FOLDS


def test_a_probe_cannot_score_by_recognising_people(validation):
    assert validation.score(noise(0, width=100)).mean[1] < 65
    assert validation.score(np.c_[COMMON, RARE].astype(float)).mean == pytest.approx([100] * 3)


def test_a_fold_is_picked_for_without_its_own_people(validation):
    vectors = noise(1) + COMMON[:, None]
    changed = np.where(validation.folds[0, PEOPLE, None] == 2, noise(2), vectors)
    before, after = (validation.inner_scores(own)[0] for own in (vectors, changed))
    assert np.flatnonzero(before == after).tolist() == [2]


def test_nested_selection_finds_the_informed_model_and_its_lead_is_clear(validation):
    candidates = [noise(3), noise(4) + 3 * np.c_[COMMON, RARE], noise(3) + noise(5) / 20]
    outer = [validation.score(vectors) for vectors in candidates]
    nested, picks = select(outer, [validation.inner_scores(vectors) for vectors in candidates])
    assert (picks == 1).all()
    assert nested.mean == pytest.approx(outer[1].mean)
    lead, low, high = nested.lead_over(outer[0])[1]
    assert 0 < low < lead < high
    _, low, high = outer[2].lead_over(outer[0])[1]
    assert low < 0 < high
