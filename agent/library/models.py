"""Keeps the models open between calls, since opening one takes longer than most calls."""

from collections.abc import Callable
from typing import Any, TypeVar

from vitalmend.agent.settings.engine import ModelSettings

Model = TypeVar("Model")

_latest: dict[object, tuple[object, Any]] = {}  # by builder: what it was built from, and the model


def kept(build: Callable[[ModelSettings], Model], settings: ModelSettings) -> Model:
    files = sorted(settings.model_dir.resolve().glob("*.onnx")) if settings.model_dir else []
    wanted = settings.device, [(file, file.stat().st_mtime_ns) for file in files]
    entry = _latest.get(build)
    if entry is None or entry[0] != wanted:
        entry = _latest[build] = wanted, build(settings)
    model: Model = entry[1]
    return model
