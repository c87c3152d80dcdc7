"""From a data folder to an ONNX model and its card."""

import sys
from collections.abc import Sequence
from pathlib import Path

import torch
from tqdm import tqdm

from vitalmend.models.cair.layout import FORMAT_VERSION, TRAITS
from vitalmend.models.cair.runner import model_file
from vitalmend.stream.readings import InputError
from vitalmend.training.cair.export import export
from vitalmend.training.cair.recipes import CAUTION, Recipe
from vitalmend.training.cair.tracks import FEWEST_READINGS, tracks_of
from vitalmend.training.cair.trainer import Trainer
from vitalmend.training.cards import write_card
from vitalmend.training.people import Record
from vitalmend.training.weights import facts_of

_LIMITS = """\
A fill is an estimate, not a measurement, and this model is not a medical device. The interval \
is calibrated for gaps that open at random. A sensor that drops out because of the value is \
only partly allowed for. Other people and sensors than those above may be filled less well: \
`vitalmend evaluate cair` measures that on your own recordings."""


def train(
    signal: str,
    records: Sequence[Record],
    recipe: Recipe,
    out: Path,
    checkpoint: Path,
    seed: int = 0,
    device: str = "cpu",
    workers: int = 0,
    start: Path | None = None,
) -> Path:
    """Fit on `records`, resuming from `checkpoint` if it exists. Returns the model's path.

    `start` is a model file whose weights take the place of random ones.
    """
    tracks = tracks_of(records, signal)
    if not tracks:
        raise InputError(f"no `train` person has {FEWEST_READINGS} {signal} readings in a row")
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("device is cuda, but torch finds no GPU")
    earlier = facts_of(start) if start else {}
    out.mkdir(parents=True, exist_ok=True)
    trainer = Trainer(tracks, recipe, seed, device, start)
    pause = 0.1 if sys.stderr.isatty() else 30
    with tqdm(total=recipe.rounds, desc=signal, unit="round", mininterval=pause) as bar:

        def show(rounds_done: int, loss: float) -> None:
            bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
            bar.update(rounds_done - bar.n)

        trainer.fit(checkpoint, show, workers)

    path = model_file(out, signal)
    usable = TRAITS[signal].companions
    present = {other for track in tracks for other in track.companions}
    if earlier.get("signal") == signal:
        present |= set(usable) - set(earlier.get("unseen_companions", "").split())
    met = [other for other in usable if other in present]
    unseen = [other for other in usable if other not in met]
    name = export(trainer.network, trainer.example, signal, recipe.layout, path, unseen)
    size, caution = recipe.size, CAUTION[signal]
    facts = {
        "Name": name,
        "Format version": FORMAT_VERSION,
        "Preset": recipe.layout,
        "Other signals, used when present": ", ".join(met) or "none",
        "Parameters": f"{sum(part.numel() for part in trainer.network.parameters()):,}",
        "Base": f"bidirectional GRU, {size.gru_layers} × {size.gru_width}",
        "Refiner": f"Transformer, {size.layers} × {size.width}, {size.passes} tied passes",
        "Started from": earlier.get("name", "nothing"),
        "Training": f"{recipe.rounds} rounds of {recipe.gaps_per_round:,} gaps, seed {seed}",
        "Curriculum": ", ".join(f"{kind} {share:.0%}" for kind, share in recipe.mix.items()),
        "Log odds against an extreme, and a slope, as cause": f"{caution.extreme}, {caution.slope}",
        "Widening of an extreme's interval": caution.widening,
        "Weight of the base curve's loss": recipe.base_loss_weight,
    }
    summary = (
        f"Fills gaps of up to 12 hours in `{signal}`, and gives each point a 90% interval. "
        "It follows CAIR (Huang, Zhang, Konz and Chen, arXiv 2608.21207)."
    )
    used = [record for record in records if record.series.signal == signal]
    title = f"CAIR for {signal}"
    write_card(path.with_suffix(".md"), title, summary, facts, used, {"Limits": _LIMITS})
    return path
