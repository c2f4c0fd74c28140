"""What each task samples, minimises and reports while it trains."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cutis.arrays import Floats, Mask, Pixels
from cutis.evaluation.datasets import Example, class_index
from cutis.evaluation.metrics import balanced_accuracy
from cutis.grids import to_network
from cutis.models.design import Design
from cutis.models.networks import resized
from cutis.training.augmentation import random_view
from cutis.training.losses import LOSSES, soft_jaccard
from cutis.training.recipes import Augmentation, Recipe
from cutis.training.transforms import transformed


@dataclass(frozen=True)
class Sample:
    """An example held in memory as the network's input."""

    pixels: Pixels
    mask: Mask
    labels: dict[str, str]

    @classmethod
    def load(cls, example: Example, design: Design) -> "Sample":
        photo = example.read_photo()
        cover = to_network(example.read_mask(photo.size).astype(np.uint8) * np.uint8(255), design.input_size)
        return cls(design.input_for(photo.pixels), cover > 127, example.labels)

    def view(self, recipe: Recipe, early: bool, random: np.random.Generator) -> tuple[Pixels, Floats]:
        if isinstance(recipe.augmentation, Augmentation):
            size = (early and recipe.early_size) or recipe.input_size
            return random_view(self.pixels, self.mask, size, recipe.augmentation, random)
        return transformed(self.pixels, self.mask.astype(np.float32), recipe.augmentation, random)


@dataclass(frozen=True)
class Objective(ABC):
    recipe: Recipe

    @abstractmethod
    def sampling_weights(self, samples: list[Sample]) -> list[float]: ...

    @abstractmethod
    def loss(self, output: Tensor, masks: Tensor, samples: list[Sample]) -> Tensor: ...

    @abstractmethod
    def score(self, output: Tensor, samples: list[Sample]) -> float:
        """A quick figure to watch. The card's scores come from the exported model and the whole pipeline."""


class Segmentation(Objective):
    def sampling_weights(self, samples: list[Sample]) -> list[float]:
        """Weighted, outlines drawn as polygons count double: flood fills trace only the darkest pigment."""
        return [2 if self.recipe.sampling == "weighted" and _is_polygon(sample.mask) else 1 for sample in samples]

    def loss(self, output: Tensor, masks: Tensor, samples: list[Sample]) -> Tensor:
        logits = enlarge(output, masks)
        return torch.stack([LOSSES[name](logits, masks) for name in self.recipe.losses]).sum()

    def score(self, output: Tensor, samples: list[Sample]) -> float:
        masks = torch.from_numpy(np.stack([sample.mask for sample in samples])).float()
        return float(soft_jaccard((enlarge(output, masks) > 0).float(), masks))


def _is_polygon(mask: Mask) -> bool:
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return False
    outline = max(contours, key=cv2.contourArea)
    return cv2.contourArea(outline) > 0.95 * cv2.contourArea(cv2.convexHull(outline))


def enlarge(logits: Tensor, like: Tensor) -> Tensor:
    return resized(logits[:, None].float(), like.shape[1:])[:, 0]


class Classification(Objective):
    def sampling_weights(self, samples: list[Sample]) -> list[float]:
        """Weighted lies between natural and equal shares: equal ones show each rare image hundreds of times."""
        power = {"natural": 0, "weighted": -0.65, "oversampled": -1}[self.recipe.sampling]
        classes = self._classes(samples)
        counts = Counter(classes)
        return [counts[index] ** power for index in classes]

    def loss(self, output: Tensor, masks: Tensor, samples: list[Sample]) -> Tensor:
        classes = torch.tensor(self._classes(samples), device=output.device)
        return functional.cross_entropy(
            output.float().mean((2, 3)), classes, label_smoothing=self.recipe.label_smoothing
        )

    def score(self, output: Tensor, samples: list[Sample]) -> float:
        return balanced_accuracy(np.array(self._classes(samples)), output.mean((2, 3)).argmax(1).numpy())

    def _classes(self, samples: list[Sample]) -> list[int]:
        return [class_index(sample.labels, self.recipe.classes) for sample in samples]


def objective_of(recipe: Recipe) -> Objective:
    return Segmentation(recipe) if recipe.task == "segmentation" else Classification(recipe)
