"""Writes a trained network as the ONNX file that the runner serves."""

import hashlib
import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch

from vitalmend.models.cair.features import Inputs
from vitalmend.models.cair.layout import FORMAT_VERSION
from vitalmend.models.cair.network import Cair
from vitalmend.training.checkpoints import replacing


def export(
    network: Cair, example: Inputs, signal: str, layout: str, path: Path, unseen: Sequence[str] = ()
) -> str:
    """Returns the model's name, which changes whenever its weights do.

    `unseen` names the companions that it never met. The runner withholds them, since the weights
    that read them are still random.
    """
    axes = {name: {0: "gaps", 1: name} for name in ("before", "knots", "after")}
    axes |= {"summary": {0: "gaps"}, "terms": axes["knots"], "answer": axes["knots"]}
    traced = io.BytesIO()
    with warnings.catch_warnings():
        # Tracing keeps the GRU one operator, of any length. It warns of its own age, and of
        # branches on sizes, which are constants here.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.cpu().eval(),
            tuple(map(torch.from_numpy, example)),
            traced,  # type: ignore[arg-type]
            input_names=list(Inputs._fields),
            output_names=["answer"],
            dynamic_axes=axes,
            opset_version=18,
            dynamo=False,
        )
    model = onnx.load_from_string(traced.getvalue())
    for node in model.graph.node:  # these can hold paths of the machine that exported
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
    name = f"cair-{signal}-{hashlib.sha256(model.SerializeToString()).hexdigest()[:8]}"
    facts = {"kind": "cair", "name": name, "signal": signal, "layout": layout}
    if unseen:
        facts["unseen_companions"] = " ".join(unseen)
    onnx.helper.set_model_props(model, {**facts, "format_version": str(FORMAT_VERSION)})
    with replacing(path) as partial:
        partial.write_bytes(model.SerializeToString())
    return name
