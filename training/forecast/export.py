"""Writes the network as the ONNX file that the agent serves, and reads it back."""

import io
import warnings
from collections.abc import Mapping
from pathlib import Path

import onnx
import torch

from vitalmend.models.forecast.features import FORMAT_VERSION, LAGS, Grid
from vitalmend.models.forecast.network import Network
from vitalmend.models.forecast.runner import KIND
from vitalmend.models.queries import Forecasts
from vitalmend.training.checkpoints import replacing


def export(network: Network, path: Path, metadata: Mapping[str, str]) -> None:
    example = (torch.ones(2, len(LAGS)), torch.ones(2, len(LAGS) - 1), *torch.ones(2, 2))
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.eval(),
            example,
            content,  # type: ignore[arg-type]
            input_names=Grid._fields,
            output_names=Forecasts._fields,
            dynamic_axes={name: {0: "queries"} for name in Grid._fields + Forecasts._fields},
            opset_version=18,
            dynamo=False,
        )
    model = onnx.load_from_string(content.getvalue())
    for node in model.graph.node:  # these hold the paths of the machine that exported it
        node.doc_string = ""
        del node.metadata_props[:]
    own = {"kind": KIND, "format_version": str(FORMAT_VERSION)}
    onnx.helper.set_model_props(model, {**metadata, **own})
    with replacing(path) as partial:
        partial.write_bytes(model.SerializeToString())
