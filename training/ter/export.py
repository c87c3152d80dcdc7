"""Writes the network as the ONNX file that the agent serves."""

import copy
import io
import warnings
from collections.abc import Mapping
from pathlib import Path

import onnx
import torch

from vitalmend.models.ter import features
from vitalmend.models.ter.daily import RECORD
from vitalmend.models.ter.features import DAY_SLOTS, DAYS
from vitalmend.models.ter.network import Ter
from vitalmend.models.ter.runner import KIND
from vitalmend.training.checkpoints import replacing

_LENGTHS = {"levels": "days", "clocks": "days", "known": "known", "records": "days"}


def export(network: Ter, path: Path, metadata: Mapping[str, str]) -> None:
    example = (
        torch.full((3, DAY_SLOTS), 100.0),
        torch.zeros(3),
        torch.zeros(5, RECORD),
        torch.zeros(2, DAYS, dtype=torch.int64),
        torch.ones(2, DAYS),
        torch.zeros(2, DAYS),
    )
    names = (*features.INPUTS, *features.OUTPUTS)
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            copy.deepcopy(network).cpu().eval(),
            example,
            content,  # type: ignore[arg-type]
            input_names=features.INPUTS,
            output_names=features.OUTPUTS,
            dynamic_axes={name: {0: _LENGTHS.get(name, "histories")} for name in names},
            opset_version=18,
            dynamo=False,
        )
    model = onnx.load_from_string(content.getvalue())
    for node in model.graph.node:  # these hold the paths of the machine that exported it
        node.doc_string = ""
        del node.metadata_props[:]
    own = {"kind": KIND, "format_version": str(features.FORMAT_VERSION)}
    onnx.helper.set_model_props(model, {**metadata, **own})
    with replacing(path) as partial:
        partial.write_bytes(model.SerializeToString())
