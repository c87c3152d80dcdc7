import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from vitalmend.training.ter.episodes import (
    GROUP,
    People,
    cohort_weights,
    evidence_error,
    read_across,
)


def doubles(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator, dtype=torch.float64) for shape in shapes]


def test_the_reader_is_a_standardised_ridge_regression():
    fit, targets, transfer = doubles((20, 30), (20, 4), (7, 30))
    reference = make_pipeline(StandardScaler(), Ridge(alpha=1)).fit(fit.numpy(), targets.numpy())
    predicted = read_across(fit, targets, transfer).numpy()
    assert predicted == pytest.approx(reference.predict(transfer.numpy()), abs=1e-5)


def test_the_gradient_through_the_fit_matches_finite_differences():
    fit, targets, transfer, truth = doubles((8, 5), (8, 70), (6, 5), (6, 70))

    def loss(fit, transfer):
        return evidence_error(read_across(fit, targets, transfer), truth)

    assert torch.autograd.gradcheck(loss, (fit.requires_grad_(), transfer.requires_grad_()))
    assert torch.autograd.grad(loss(fit, transfer), fit)[0].abs().min() > 0


def test_the_latest_day_counts_as_much_as_all_the_other_targets():
    errors = torch.cat([torch.full((3, 64), 2.0), torch.full((3, 272), 3.0)], dim=1)
    assert evidence_error(errors, torch.zeros(3, 336)).item() == 4 + 9


@pytest.mark.parametrize("count", [2, 5, 200])
def test_nobody_is_in_both_halves(count):
    random = np.random.default_rng(0)
    owners = random.permutation(np.arange(count).repeat(random.integers(1, 30, count)))
    people = People(owners, np.ones(count))
    for _ in range(200):
        fit, transfer = np.split(owners[people.episode(random)], 2)
        assert len(fit) == GROUP
        assert not set(fit) & set(transfer)


def test_a_long_recording_is_drawn_no_more_often_than_a_short_one():
    owners = np.arange(20).repeat([1000] + [1] * 19)
    people, random = People(owners, np.ones(20)), np.random.default_rng(0)
    drawn = np.concatenate([owners[people.episode(random)] for _ in range(200)])
    assert (drawn == 0).mean() == pytest.approx(1 / 20, abs=0.01)


def test_a_cohort_counts_as_the_square_root_of_its_size():
    weights = cohort_weights(["large"] * 100 + ["small"] * 4)
    assert weights[:100].sum() / weights[100:].sum() == pytest.approx(5)
