"""Runs a model's safetensors weights in torch, a batch at a time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from cutis.arrays import Pixels
from cutis.models.building import output_names, rebuild
from cutis.models.card import WEIGHTS_FILE, Card
from cutis.models.runtime import Outputs


class TorchRunner:
    def __init__(self, folder: Path, device: str) -> None:
        network = rebuild(Card.read(folder))
        network.load_state_dict(load_file(folder / WEIGHTS_FILE))
        self._names = output_names(network)
        self._device = torch.device(device)
        self.network = network.eval().to(self._device)

    def __call__(self, inputs: Sequence[Pixels]) -> list[Outputs]:
        try:
            return self._run(inputs) if inputs else []
        except torch.OutOfMemoryError:
            if len(inputs) == 1:
                raise
        # Outside the handler, whose traceback would keep the failed batch's tensors alive.
        half = len(inputs) // 2
        return self(inputs[:half]) + self(inputs[half:])

    @torch.inference_mode()
    def _run(self, inputs: Sequence[Pixels]) -> list[Outputs]:
        batch = torch.from_numpy(np.stack(inputs)).to(self._device)
        arrays = [output.contiguous().cpu().numpy() for output in self.network(batch)]
        return [
            {name: array[index, ...] for name, array in zip(self._names, arrays, strict=True)}
            for index in range(len(inputs))
        ]
