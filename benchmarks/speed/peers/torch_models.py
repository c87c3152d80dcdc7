"""Our runners with the torch networks, holding the shipped weights, in place of ONNX Runtime."""

import numpy as np
import torch

from vitalmend.models.cair.features import describe
from vitalmend.models.cair.layout import LAYOUTS
from vitalmend.models.cair.network import Cair
from vitalmend.models.cair.runner import CairFiller, model_file
from vitalmend.models.queries import GapQuery, Trace
from vitalmend.models.runtime import SHIPPED
from vitalmend.models.ter.network import Ter
from vitalmend.models.ter.runner import TerEmbedder, model_path
from vitalmend.training.cair.recipes import CAUTION, PRESETS
from vitalmend.training.ter.recipe import recipe_of
from vitalmend.training.weights import load_weights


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
    load_weights(network, model_file(SHIPPED, "glucose"))
    filler._model("glucose")._session = _TorchSession(network)
    return filler


def torch_embedder() -> TerEmbedder:
    embedder = TerEmbedder()
    recipe = recipe_of(embedder)
    network = Ter(recipe.size, with_outlet=recipe.outlet_steps > 0)
    load_weights(network, model_path())
    embedder._session = _TorchSession(network)
    return embedder
