"""Writes the network as the ONNX file that the agent serves."""

import copy
from collections.abc import Mapping
from pathlib import Path

import torch

from vitalmend.models.ter import features
from vitalmend.models.ter.features import DAY_SLOTS, DAYS
from vitalmend.models.ter.network import Ter
from vitalmend.models.ter.runner import KIND
from vitalmend.training.weights import save_model, to_onnx

_LENGTHS = {"levels": "days", "clocks": "days", "known": "known", "records": "days"}


def export(network: Ter, path: Path, metadata: Mapping[str, str]) -> None:
    example = (
        torch.full((3, DAY_SLOTS), 100.0),
        torch.zeros(3),
        torch.zeros(5, network.size.record),
        torch.zeros(2, DAYS, dtype=torch.int64),
        torch.ones(2, DAYS),
        torch.zeros(2, DAYS),
    )
    names = (*features.INPUTS, *features.OUTPUTS)
    axes = {name: {0: _LENGTHS.get(name, "histories")} for name in names}
    inputs = dict(zip(features.INPUTS, example, strict=True))
    model = to_onnx(copy.deepcopy(network), inputs, features.OUTPUTS, axes)
    own = {"kind": KIND, "format_version": str(features.FORMAT_VERSION)}
    save_model(model, path, {**metadata, **own})
