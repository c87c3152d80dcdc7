"""Adapts the embedding to a user's cohort."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vitalmend.models.ter.runner import MODEL_FILE, TerEmbedder
from vitalmend.stream.readings import InputError
from vitalmend.training.adapting import Comparison, hold_out, keep_better, starting_file
from vitalmend.training.people import Record
from vitalmend.training.ter import methods, unlabelled
from vitalmend.training.ter.recipe import for_adapting, recipe_of
from vitalmend.training.ter.train import train


def adapt(
    origin: str,
    people: tuple[Sequence[Record], Sequence[Record]],
    out: Path,
    changes: Mapping[str, Any],
    device: str = "cpu",
) -> Comparison:
    """`people` are the `train` and the `val` records, and `changes` are to the recipe."""
    start = starting_file(origin, MODEL_FILE)
    recipe = replace(for_adapting(recipe_of(TerEmbedder(model_dir=start.parent))), **changes)
    fitted, held_out = hold_out(*people, "glucose")
    fit_days, days = unlabelled.days(fitted), unlabelled.days(held_out)
    if not (fit_days.queries and days.queries):
        raise InputError("--from needs whole days of glucose, to fit on and to compare on")
    weeks = unlabelled.weeks(held_out)

    def error(folder: Path) -> float:
        method = methods.served(TerEmbedder(model_dir=folder))
        mismatch = np.nan_to_num(1 - unlabelled.same_person(method, weeks)[1])
        return unlabelled.transfer_error(method, fit_days, days) + float(mismatch)

    def train_into(folder: Path) -> None:
        train(fitted, recipe, folder, device, start=start)

    measure = "Evidence error plus same-person error"
    return keep_better(start, out, train_into, error, measure, held_out)
