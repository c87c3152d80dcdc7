"""Our runners with the torch networks, holding the shipped weights, in place of ONNX Runtime."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx.numpy_helper import to_array
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from vitalmend.models.cair.features import describe
from vitalmend.models.cair.layout import LAYOUTS
from vitalmend.models.cair.network import Cair
from vitalmend.models.cair.runner import CairFiller, model_file
from vitalmend.models.queries import GapQuery, Trace
from vitalmend.models.runtime import SHIPPED
from vitalmend.models.ter.network import Ter
from vitalmend.models.ter.runner import TerEmbedder, model_path
from vitalmend.training.cair.export import export as export_cair
from vitalmend.training.cair.recipes import CAUTION, PRESETS
from vitalmend.training.ter.export import export as export_ter


class _TorchSession:
    def __init__(self, network: torch.nn.Module) -> None:
        self._network = network.eval()

    def run(self, _outputs: None, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        with torch.inference_mode():
            outputs = self._network(*map(torch.tensor, inputs.values()))
        return [one.numpy() for one in (outputs if isinstance(outputs, tuple) else [outputs])]


def torch_filler() -> CairFiller:
    recipe, filler = PRESETS["edge"], CairFiller()
    layout = LAYOUTS[recipe.layout]
    trace = Trace(np.array([0, 900_000]), np.full(2, 100, np.float32), np.zeros(2, np.int16))
    window = layout.windows(layout.knots_for("glucose", 2))[0]
    example, _ = describe([GapQuery("glucose", trace, 0, 2, 5, {})] * 2, layout, window)
    network = Cair(recipe.size, example, CAUTION["glucose"])
    _load_weights(
        network,
        lambda path: export_cair(network, example, "glucose", recipe.layout, path),
        model_file(SHIPPED, "glucose"),
    )
    filler._model("glucose")._session = _TorchSession(network)
    return filler


def torch_embedder() -> TerEmbedder:
    embedder = TerEmbedder()
    network = Ter()
    _load_weights(network, lambda path: export_ter(network, path, {}), model_path())
    embedder._session = _TorchSession(network)
    return embedder


def _load_weights(
    network: torch.nn.Module, export: Callable[[Path], object], shipped: Path
) -> None:
    """Export renames, transposes and scales weights. Number them twice over, to see how."""
    count = len(parameters_to_vector(network.parameters()))

    def numbered_from(first: int) -> dict[str, np.ndarray]:
        vector_to_parameters(torch.arange(first, first + count).float(), network.parameters())
        with tempfile.TemporaryDirectory() as folder:
            export(path := Path(folder) / "numbered.onnx")
            return _tensors(path)

    low, high, weights = numbered_from(0), numbered_from(count), np.zeros(count, np.float32)
    for name, tensor in _tensors(shipped).items():
        if tensor.dtype == np.float32:
            gain = (high[name].astype(np.float64) - low[name]) / count
            learnt = gain != 0
            places = (low[name][learnt] / gain[learnt]).round().astype(np.int64)
            weights[places] = tensor[learnt] / gain[learnt]
    vector_to_parameters(torch.from_numpy(weights), network.parameters())


def _tensors(path: Path) -> dict[str, np.ndarray]:
    return {tensor.name: to_array(tensor) for tensor in onnx.load(path).graph.initializer}
