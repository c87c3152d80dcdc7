"""Writes a torch network as an ONNX file, and reads its weights back to train it further."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from vitalmend.models.runtime import open_session
from vitalmend.stream.readings import InputError
from vitalmend.training.checkpoints import replacing

_TORCH_GATES = [1, 0, 2]  # ONNX orders a GRU's gates update, reset, new; torch has reset first


def to_onnx(
    network: nn.Module,
    example: Mapping[str, Tensor],
    outputs: Sequence[str],
    axes: Mapping[str, Mapping[int, str]],
) -> onnx.ModelProto:
    """Parameters keep their names and shapes. ONNX Runtime folds the constants as it loads."""
    traced = io.BytesIO()
    with warnings.catch_warnings():
        # Tracing keeps a GRU one operator, of any length. It warns of its own age, and of
        # branches on sizes, which are constants here.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.cpu().eval(),
            tuple(example.values()),
            traced,  # type: ignore[arg-type]
            input_names=list(example),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=18,
            do_constant_folding=False,
            dynamo=False,
        )
    model = onnx.load_from_string(traced.getvalue())
    for node in model.graph.node:  # these can hold paths of the machine that exported
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
    return model


def save_model(model: onnx.ModelProto, path: Path, facts: Mapping[str, str]) -> None:
    onnx.helper.set_model_props(model, dict(facts))
    with replacing(path) as partial:
        partial.write_bytes(model.SerializeToString())


def facts_of(path: Path) -> dict[str, str]:
    """What `save_model` was given."""
    return open_session(path).get_modelmeta().custom_metadata_map  # type: ignore[no-any-return]


def load_weights(network: nn.Module, path: Path) -> None:
    """Give `network` the weights of the file that was exported from a network like it."""
    graph = onnx.load(path).graph
    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:  # equal parameters are stored once
        if node.op_type == "Identity" and node.input[0] in arrays:
            arrays[node.output[0]] = arrays[node.input[0]]
    arrays = dict(_unfolded(graph, arrays)) | arrays
    for name, parameter in network.named_parameters():
        if name not in arrays or arrays[name].shape != parameter.shape:
            raise InputError(
                f"{path} does not hold the weights of the network to be trained: it is of "
                "another design, signal or version of vitalmend"
            )
        with torch.no_grad():
            parameter.copy_(torch.tensor(arrays[name]))


def _unfolded(
    graph: onnx.GraphProto, arrays: Mapping[str, np.ndarray]
) -> Iterator[tuple[str, np.ndarray]]:
    """Parameters of a file whose constants were folded, found by the nodes that use them."""
    layers = 0
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in arrays:
            # "/base_head/base_head.1/MatMul" belongs to the module "base_head.1".
            scopes = re.sub(r"_\d+(?=/)", "", node.name).split("/")[1:-1]
            parts = [part for scope in scopes for part in scope.split(".")]
            yield ".".join([*dict.fromkeys(parts), "weight"]), arrays[node.input[1]].T
        elif node.op_type == "GRU" and node.input[1] in arrays:
            inputs, states, biases = (arrays[name] for name in node.input[1:4])
            parts_of = {"weight_ih": inputs, "weight_hh": states}
            parts_of["bias_ih"], parts_of["bias_hh"] = np.split(biases, 2, axis=1)
            for name, directions in parts_of.items():
                for suffix, gates in zip(("", "_reverse"), directions, strict=False):
                    ordered = np.concatenate(np.array(np.split(gates, 3))[_TORCH_GATES])
                    yield f"{node.name.split('/')[1]}.{name}_l{layers}{suffix}", ordered
            layers += 1
