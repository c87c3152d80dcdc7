"""Fits the last linear map, which sets the vector's size and conditioning."""

import numpy as np
import torch

from models.ter.network import Ter
from training.ter.histories import Histories
from training.ter.recipe import Recipe
from training.ter.stages import Encoded, z_scores


def fit_outlet(network: Ter, histories: Histories, encoded: Encoded, recipe: Recipe) -> None:
    """Keep the directions that say most about the evidence of the person's other period."""
    states = encoded.states(network).double().cpu().numpy()
    other = z_scores(histories.evidence)[np.arange(len(states)) % encoded.count ^ 1]
    centre = states.mean(axis=0)
    states -= centre
    covariance = states.T @ states
    slopes = np.linalg.solve(
        covariance + 1e-3 * np.diag(covariance.diagonal() + 1), states.T @ other
    )
    _, directions = np.linalg.eigh(slopes.T @ covariance @ slopes)
    projection = slopes @ directions[:, ::-1][:, : recipe.size]
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(recipe.size,) * 2))[0]
    weight = projection @ rotation
    weight /= (states @ weight).std()
    network.outlet.load_state_dict(
        {"weight": torch.from_numpy(weight.T), "bias": torch.from_numpy(-centre @ weight)}
    )
