"""Trains TER's three stages and its outlet, and exports them. A stopped run resumes."""

import hashlib
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from vitalmend.models.ter.network import Ter
from vitalmend.models.ter.runner import MODEL_FILE
from vitalmend.stream.readings import InputError
from vitalmend.training.checkpoints import Checkpoint, Stateful, step_generator
from vitalmend.training.people import Record
from vitalmend.training.ter.card import write_ter_card
from vitalmend.training.ter.directions import fit_directions
from vitalmend.training.ter.export import export
from vitalmend.training.ter.histories import draw_histories, usable
from vitalmend.training.ter.outlet import OutletStage
from vitalmend.training.ter.recipe import Recipe
from vitalmend.training.ter.stages import DailyStage, Encoded, HistoryStage, Stage
from vitalmend.training.weights import load_weights

FEWEST_PEOPLE = 4
SAVE_EVERY = 500

# Called with the stage's name, the steps done and the loss.
OnStep = Callable[[str, int, float], None]


def train(
    records: Sequence[Record],
    recipe: Recipe,
    out: Path,
    device: str = "cpu",
    on_step: OnStep | None = None,
    start: Path | None = None,
) -> Ter:
    """Write the model, its card and each stage's checkpoint into `out`.

    `start` is a model file whose weights take the place of random ones.
    """
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("device is cuda, but torch finds no CUDA device")
    torch.set_num_threads(1)  # the steps are too small to share, and a seed then gives one model
    records = usable(records)
    if not can_train(records):
        raise InputError(
            f"TER needs {FEWEST_PEOPLE} or more `train` people with 36 hours of glucose"
            + (", besides those that --from holds out" if start else "")
        )
    random = np.random.default_rng(recipe.seed)
    histories = draw_histories(records, recipe, random)
    torch.manual_seed(recipe.seed)
    network = Ter(recipe.size, with_outlet=recipe.outlet_steps > 0)
    if start:
        load_weights(network, start)
    network.to(device)
    run = _Run(recipe, _fingerprint(records, start), out, device, on_step)

    run.fit("daily", DailyStage(network, histories, recipe), recipe.steps)
    encoded = Encoded(network, histories, random)
    for name in ("context", "memory"):
        stage = HistoryStage(network, histories, encoded, recipe, memory=name == "memory")
        run.fit(name, stage, recipe.steps)
    if network.outlet:
        descriptions = encoded.describe(network)
        if not start:  # the layers after it are trained on these very directions
            described = descriptions.double().cpu().numpy()
            directions = fit_directions(described, histories, recipe.size.code)
            weight, bias = map(torch.from_numpy, directions)
            network.outlet.project.load_state_dict({"weight": weight, "bias": bias})
        mixing = OutletStage(network, histories, recipe, descriptions)
        run.fit("outlet", mixing, recipe.outlet_steps)
    export(network, out / MODEL_FILE, {"recipe": json.dumps(asdict(recipe))})
    write_ter_card(out, network, recipe, records, start)
    return network


def can_train(records: Sequence[Record]) -> bool:
    return len({record.person for record in usable(records)}) >= FEWEST_PEOPLE


def _fingerprint(records: Sequence[Record], start: Path | None) -> str:
    digest = hashlib.sha256(start.read_bytes() if start else b"")
    for record in records:
        digest.update(f"{record.cohort}\0{record.person}\0".encode())
        for part in (*record.series.trace(), record.series.cadences):
            digest.update(part.tobytes())
    return digest.hexdigest()


class _Run:
    def __init__(
        self, recipe: Recipe, data: str, out: Path, device: str, on_step: OnStep | None
    ) -> None:
        self._recipe, self._out, self._device, self._on_step = recipe, out, device, on_step
        self._identity = {**asdict(recipe), "data": data}
        self._earlier_steps = 0

    def fit(self, name: str, stage: Stage, steps: int) -> None:
        """The last step is the checkpoint: nothing is picked by its score."""
        recipe = self._recipe
        parameters = list(stage.trained.to(self._device).parameters())
        optimiser = torch.optim.AdamW(parameters, weight_decay=0.05, fused=True)
        parts: dict[str, Stateful] = {"network": stage.trained, "optimiser": optimiser}
        checkpoint = Checkpoint(self._out / "checkpoints" / f"ter-{name}.pt", self._identity, parts)
        done = checkpoint.resume()
        for step in tqdm(range(done, steps), name, steps, initial=done, disable=None):
            warmed = min(1.0, (step + 1) / (0.03 * steps))
            decayed = (1 + math.cos(math.pi * step / steps)) / 2
            optimiser.param_groups[0]["lr"] = recipe.learning_rate * warmed * decayed
            loss = stage.loss(step_generator(recipe.seed, self._earlier_steps + step + 1))
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(parameters, 1.0, error_if_nonfinite=True, foreach=True)
            optimiser.step()
            if (step + 1) % SAVE_EVERY == 0 or step + 1 == steps:
                checkpoint.save(step + 1)
            if self._on_step:
                self._on_step(name, step + 1, loss.item())
        self._earlier_steps += steps
