"""Segmentation on CUDA from host memory to host memory, in several ways, and `cutis analyze` with that GPU.

python -m benchmarks.gpu [DATA]        (without CUDA it rehearses what a CPU can run, and its figures mean nothing)
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from benchmarks.lesions import DEFAULT_DATA
from benchmarks.speed import multiplied, timed
from cutis import pipeline
from cutis.models.runtime import OnnxRunner, Outputs
from cutis.models.torch_runner import TorchRunner
from cutis.segmentation.overlap import jaccard

Run = Callable[[np.ndarray], list[Outputs]]
_CUDA = torch.cuda.is_available()
_DEVICE = "cuda" if _CUDA else "cpu"


class Tuned:
    """Half precision, channels last and pinned memory; and, if `graphed`, a CUDA graph for one batch size."""

    def __init__(self, folder: Path, example: np.ndarray, graphed: bool) -> None:
        self._network = TorchRunner(folder, _DEVICE).network.to(memory_format=torch.channels_last)
        self._host = torch.empty(example.shape, dtype=torch.uint8, pin_memory=_CUDA)
        self._batch, self._graph = torch.zeros_like(self._host, device=_DEVICE), None
        if graphed:
            # Capturing needs the work to have run before, on a side stream.
            with torch.cuda.stream(torch.cuda.Stream()):
                for _ in range(3):
                    self._forward()
            torch.cuda.synchronize()
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                self._forward()
            self._graph = graph

    @torch.no_grad()
    def _forward(self) -> None:
        with torch.autocast(_DEVICE, torch.float16, enabled=_CUDA, cache_enabled=False):
            self._outputs = [output.float() for output in self._network(self._batch)]

    def __call__(self, inputs: np.ndarray) -> list[Outputs]:
        self._batch.copy_(self._host.copy_(torch.from_numpy(inputs)), non_blocking=True)
        (self._graph.replay if self._graph else self._forward)()
        logits, novelty = (output.cpu().numpy() for output in self._outputs)
        return [{"logits": one, "novelty": other} for one, other in zip(logits, novelty, strict=True)]


def main(images: Path) -> None:
    analyser = pipeline.Pipeline()
    folder = analyser.method.model.folder
    photos = [pipeline.read_photo(file.read_bytes()) for file in sorted(images.iterdir())[: 128 if _CUDA else 16]]
    prepared = [pipeline.prepare(photo) for photo in photos]
    inputs = np.stack([analyser.inputs(*pair)[pipeline.SEGMENTER] for pair in zip(photos, prepared, strict=True)])

    def outlines(outputs: list[Outputs]) -> list[np.ndarray]:
        return [analyser.method.outline(one, each.working).mask for one, each in zip(outputs, prepared, strict=True)]

    shipped = TorchRunner(folder, _DEVICE)
    ways: dict[str, tuple[Run, int]] = {f"as shipped, by {n}": (lambda b: shipped(list(b)), n) for n in (1, 16)}
    for size in {16, len(inputs)}:
        for graphed in {False, _CUDA}:
            ways[f"tuned{', graphed' * graphed}, by {size}"] = Tuned(folder, inputs[:size], graphed), size
    on_cpu, singly = outlines(OnnxRunner(folder)(list(inputs))), None
    for name, (run, size) in ways.items():
        batches = np.split(inputs, len(inputs) // size)
        masks = outlines([outputs for batch in batches for outputs in run(batch)])
        began, rounds = time.perf_counter(), 10 if _CUDA else 1
        for batch in batches * rounds:
            run(batch)
        rate = rounds * len(inputs) / (time.perf_counter() - began)
        singly = singly or rate
        agreement = np.mean([jaccard(*pair) for pair in zip(masks, on_cpu, strict=True)])
        print(f"{name}: {rate:,.0f} images/s, {rate / singly:.1f} times singly, Jaccard with the CPU {agreement:.4f}")

    with tempfile.TemporaryDirectory() as scratch:
        batch = multiplied(images, count := 10_000 if _CUDA else 16, Path(scratch, "in"))
        print(f"analyze: {count / timed('analyze', batch, '--out', Path(scratch, 'out')).wall:.0f} images/s")


if __name__ == "__main__":
    main((Path(sys.argv[1]) if sys.argv[1:] else DEFAULT_DATA) / "isic2017/validation/images")
