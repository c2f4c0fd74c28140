"""What each task samples, minimises and reports while it trains."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cutis.arrays import Mask, Pixels, Size
from cutis.evaluation.datasets import Example, class_index
from cutis.evaluation.metrics import balanced_accuracy
from cutis.models.classes import CLASSES
from cutis.models.networks import Classifier, Segmenter
from cutis.pipeline import read_photo
from cutis.training.recipes import Recipe


@dataclass(frozen=True)
class Sample:
    """An example held in memory at the network's input size."""

    pixels: Pixels
    mask: Mask
    labels: dict[str, str]

    @classmethod
    def load(cls, example: Example, size: Size) -> "Sample":
        pixels = read_photo(example.image.read_bytes()).pixels
        cover = cv2.resize(example.read_mask().astype(np.float32), size, interpolation=cv2.INTER_AREA)
        return cls(
            np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8), cover > 0.5, example.labels
        )


class Objective(ABC):
    @abstractmethod
    def network(self, recipe: Recipe) -> nn.Module: ...

    @abstractmethod
    def sampling_weights(self, samples: list[Sample]) -> list[float]: ...

    @abstractmethod
    def loss(self, output: Tensor, masks: Tensor, samples: list[Sample]) -> Tensor: ...

    @abstractmethod
    def score(self, output: Tensor, samples: list[Sample]) -> float:
        """A quick figure to watch. The card's scores come from the exported model and the whole pipeline."""


class Segmentation(Objective):
    def network(self, recipe: Recipe) -> nn.Module:
        return Segmenter(recipe.encoder, recipe.pretrained)

    def sampling_weights(self, samples: list[Sample]) -> list[float]:
        """Outlines drawn as polygons count double: flood fills trace only the darkest pigment, and are easy."""
        return [2 if _is_polygon(sample.mask) else 1 for sample in samples]

    def loss(self, output: Tensor, masks: Tensor, samples: list[Sample]) -> Tensor:
        logits = _enlarge(output, masks)
        return functional.binary_cross_entropy_with_logits(logits, masks) + 1 - _jaccard(logits.sigmoid(), masks)

    def score(self, output: Tensor, samples: list[Sample]) -> float:
        masks = torch.from_numpy(np.stack([sample.mask for sample in samples])).float()
        return float(_jaccard((_enlarge(output, masks) > 0).float(), masks))


def _is_polygon(mask: Mask) -> bool:
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return False
    outline = max(contours, key=cv2.contourArea)
    return cv2.contourArea(outline) > 0.95 * cv2.contourArea(cv2.convexHull(outline))


def _enlarge(logits: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(logits[:, None].float(), like.shape[1:], mode="bilinear")[:, 0]


def _jaccard(predicted: Tensor, masks: Tensor) -> Tensor:
    # A few pixels' worth on both sides gives bare skin, whose mask is empty, a gradient.
    slack = 10
    overlap = (predicted * masks).sum((1, 2))
    return ((overlap + slack) / ((predicted + masks).sum((1, 2)) - overlap + slack)).mean()


class Classification(Objective):
    def network(self, recipe: Recipe) -> nn.Module:
        return Classifier(recipe.encoder, len(CLASSES), recipe.pretrained)

    def sampling_weights(self, samples: list[Sample]) -> list[float]:
        """Between natural and equal shares: equal ones would show each rare image hundreds of times."""
        classes = [class_index(sample.labels) for sample in samples]
        counts = Counter(classes)
        return [counts[index] ** -0.65 for index in classes]

    def loss(self, output: Tensor, masks: Tensor, samples: list[Sample]) -> Tensor:
        classes = torch.tensor([class_index(sample.labels) for sample in samples], device=output.device)
        return functional.cross_entropy(output.mean((2, 3)), classes, label_smoothing=0.05)

    def score(self, output: Tensor, samples: list[Sample]) -> float:
        truth = np.array([class_index(sample.labels) for sample in samples])
        return balanced_accuracy(truth, output.mean((2, 3)).argmax(1).numpy())


OBJECTIVES = {"segmentation": Segmentation(), "classification": Classification()}
