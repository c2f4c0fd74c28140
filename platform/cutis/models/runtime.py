"""Runs a model: in ONNX Runtime on the CPU, and in torch on CUDA."""

import importlib.util
import shutil
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Protocol

from cutis.arrays import Floats, Pixels
from cutis.models.card import GRAPH_FILE

Outputs = dict[str, Floats]
"""One image's outputs, by name."""


class Runner(Protocol):
    def __call__(self, inputs: Sequence[Pixels]) -> list[Outputs]: ...


class OnnxRunner:
    """One thread and one image at a time: processes fill the cores, and no result depends on its batch."""

    def __init__(self, folder: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(folder / GRAPH_FILE, options, ["CPUExecutionProvider"])
        self._names = [output.name for output in self._session.get_outputs()]

    def __call__(self, inputs: Sequence[Pixels]) -> list[Outputs]:
        batches = (self._session.run(None, {"pixels": pixels[None]}) for pixels in inputs)
        return [{name: array[0, ...] for name, array in zip(self._names, batch, strict=True)} for batch in batches]


def cuda_available() -> bool:
    return gpu_count() > 0


@cache
def gpu_count() -> int:
    # Importing torch takes seconds, so first look for it and for NVIDIA's driver.
    if not (shutil.which("nvidia-smi") and importlib.util.find_spec("torch")):
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


@lru_cache(maxsize=4)
def load_runner(folder: Path, _sha256: str) -> Runner:
    """The hash tells a folder's model from one trained there later."""
    if not cuda_available():
        return OnnxRunner(folder)
    from cutis.models.torch_runner import TorchRunner

    return TorchRunner(folder, "cuda")
