"""Writes a trained network as the ONNX file that the runner serves."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch

from vitalmend.models.cair.features import Inputs
from vitalmend.models.cair.layout import FORMAT_VERSION
from vitalmend.models.cair.network import Cair
from vitalmend.training.weights import save_model, to_onnx


def export(
    network: Cair, example: Inputs, signal: str, layout: str, path: Path, unseen: Sequence[str] = ()
) -> str:
    """Returns the model's name, which changes whenever its weights do.

    `unseen` names the companions that it never met. The runner withholds them, since the weights
    that read them are still random.
    """
    axes = {name: {0: "gaps", 1: name} for name in ("before", "knots", "after")}
    axes |= {"summary": {0: "gaps"}, "terms": axes["knots"], "answer": axes["knots"]}
    tensors = {name: torch.from_numpy(array) for name, array in example._asdict().items()}
    model = to_onnx(network, tensors, ["answer"], axes)
    name = f"cair-{signal}-{hashlib.sha256(model.SerializeToString()).hexdigest()[:8]}"
    facts = {"kind": "cair", "name": name, "signal": signal, "layout": layout}
    if unseen:
        facts["unseen_companions"] = " ".join(unseen)
    save_model(model, path, {**facts, "format_version": str(FORMAT_VERSION)})
    return name
