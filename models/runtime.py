"""Opens ONNX files on the chosen device."""

import logging
from pathlib import Path
from typing import Literal

import onnxruntime

Device = Literal["auto", "cpu", "cuda"]

SHIPPED = Path(__file__).parent / "weights"
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

log = logging.getLogger(__name__)

spares_memory = False


class ModelError(ValueError):
    """A model cannot be served as asked."""


def spare_memory() -> None:
    """From now on the process's models hold less memory, and take longer over a large batch."""
    global spares_memory
    spares_memory = True


def open_session(path: Path, device: Device = "cpu") -> onnxruntime.InferenceSession:
    """Load a model. Asking for `cuda` and not getting it is an error."""
    has_cuda = _CUDA in onnxruntime.get_available_providers()
    if device == "cuda" and not has_cuda:
        raise ModelError("device is cuda, but ONNX Runtime has no CUDA provider: see the gpu extra")
    if not path.is_file():
        raise ModelError(f"no model file at {path}")
    options = onnxruntime.SessionOptions()
    # The models are small: more threads spend CPU on spinning, and workers scale by process.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = not spares_memory
    # TF32 would make results differ from the CPU's in the third digit.
    providers = [(_CUDA, {"use_tf32": 0}), _CPU] if has_cuda and device != "cpu" else [_CPU]
    try:
        session = onnxruntime.InferenceSession(path, options, providers=providers)
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise ModelError(f"{path} is not a usable ONNX model: {error}") from error
    # A CUDA provider that fails to start is dropped with only a warning.
    on_cuda = _CUDA in session.get_providers()
    if device == "cuda" and not on_cuda:
        raise ModelError("device is cuda, but ONNX Runtime's CUDA provider did not start")
    session.disable_fallback()
    log.info("%s runs on %s", path.name, "cuda" if on_cuda else "cpu")
    return session
