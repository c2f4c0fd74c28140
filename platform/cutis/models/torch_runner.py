"""Runs a model's safetensors weights in torch, a batch at a time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from cutis.arrays import Pixels
from cutis.models.card import WEIGHTS_FILE, Card
from cutis.models.classes import CLASSES
from cutis.models.networks import Classifier, Segmenter, WithNovelty
from cutis.models.runtime import Outputs


class TorchRunner:
    def __init__(self, folder: Path, device: str) -> None:
        card = Card.read(folder)
        network = (
            WithNovelty(Segmenter(card.encoder))
            if card.task == "segmentation"
            else Classifier(card.encoder, len(CLASSES))
        )
        network.load_state_dict(load_file(folder / WEIGHTS_FILE))
        self._names = network.outputs
        self._device = torch.device(device)
        self._network = network.eval().to(self._device)

    @torch.inference_mode()
    def __call__(self, inputs: Sequence[Pixels]) -> list[Outputs]:
        if not inputs:
            return []
        arrays = [output.cpu().numpy() for output in self._network(torch.from_numpy(np.stack(inputs)).to(self._device))]
        return [
            {name: array[index, ...] for name, array in zip(self._names, arrays, strict=True)}
            for index in range(len(inputs))
        ]
