"""The models that an evaluation scores: those that it was given, and their controls."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vitalmend.models.ter.runner import MODEL_FILE, TerEmbedder
from vitalmend.stream.readings import InputError
from vitalmend.training.people import Record
from vitalmend.training.ter.recipe import recipe_of
from vitalmend.training.ter.train import can_train, train

log = logging.getLogger(__name__)


def open_candidates(folders: Sequence[Path]) -> dict[str, list[TerEmbedder]]:
    """By name, each folder's model, or those of the folders in it, whose vectors are joined."""
    candidates = {}
    for folder in folders:
        files = [*folder.glob(MODEL_FILE)] or sorted(folder.glob(f"*/{MODEL_FILE}"))
        if not files:
            raise InputError(f"{folder} holds no {MODEL_FILE}")
        embedders = [TerEmbedder(model_dir=file.parent) for file in files]
        names = " + ".join(embedder.model_name for embedder in embedders)
        candidates[f"{names} ({folder.resolve().name})"] = embedders
    if not folders:
        shipped = TerEmbedder()
        candidates[shipped.model_name] = [shipped]
    return candidates


def train_controls(
    like: TerEmbedder, records: Sequence[Record], out: Path, device: str
) -> dict[str, TerEmbedder]:
    """Each differs from the model in one thing. If the model has an outlet, each trains its own."""
    records = [record for record in records if record.split == "train"]
    if not can_train(records):
        log.warning("there are too few `train` people to train the controls on")
        return {}
    recipe = recipe_of(like)
    controls = {
        "Persistent reader": replace(recipe, reader="persistent"),
        "Untrained encoder": replace(recipe, steps=0),
    }
    embedders = {}
    for name, control in controls.items():
        folder = out / name.lower().replace(" ", "-")
        train(records, control, folder, device)
        embedders[name] = TerEmbedder(model_dir=folder)
    return embedders
