"""The one interface to every way of segmenting."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cutis.arrays import Floats, Mask, Pixels
from cutis.concerns import Concern
from cutis.grids import from_network, size_of
from cutis.models.card import OutlineCalibration
from cutis.models.library import Model, find_model
from cutis.models.runtime import Outputs
from cutis.segmentation.classical import CLASSICAL
from cutis.segmentation.network import network_outline
from cutis.segmentation.outline import Outline, given_outline
from cutis.segmentation.refinement import REFINEMENTS
from cutis.segmentation.views import VIEWS, five_views, merge_views


class Method(ABC):
    label: str
    """Every result names it."""
    model: Model | None = None
    """It declares the input. A method without one needs no GPU worker."""

    def run(self, inputs: Sequence[Pixels]) -> list[Outputs]:
        assert self.model
        return self.model.run(inputs)

    @abstractmethod
    def outline(self, outputs: Outputs, working: Pixels) -> Outline: ...


class ClassicalMethod(Method):
    def __init__(self, name: str) -> None:
        self.label = name

    def outline(self, outputs: Outputs, working: Pixels) -> Outline:
        return _unsure(CLASSICAL[self.label](working))


class NetworkMethod(Method):
    model: Model

    def __init__(self, model: Model) -> None:
        self.model, self.label = model, model.card.label

    def outline(self, outputs: Outputs, working: Pixels) -> Outline:
        card = self.model.card
        if isinstance(card.calibration, OutlineCalibration):
            return network_outline(outputs, working, card.calibration)
        return _unsure(REFINEMENTS[card.refinement](probabilities(from_network(outputs["logits"], size_of(working)))))


class EnsembleMethod(NetworkMethod):
    def run(self, inputs: Sequence[Pixels]) -> list[Outputs]:
        answers = self.model.run([view for pixels in inputs for view in five_views(pixels)])
        maps = [probabilities(answer["logits"]) for answer in answers]
        means = (merge_views(maps[start : start + VIEWS]).clip(1e-6, 1 - 1e-6) for start in range(0, len(maps), VIEWS))
        return [{"logits": np.log(mean / (1 - mean))} for mean in means]


def load_method(wanted: str | Path) -> Method:
    if isinstance(wanted, str) and wanted in CLASSICAL:
        return ClassicalMethod(wanted)
    model = find_model(wanted, "segmentation")
    return EnsembleMethod(model) if model.card.members else NetworkMethod(model)


def probabilities(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2), np.float32)


def _unsure(mask: Mask) -> Outline:
    outline = given_outline(mask)
    return replace(outline, concerns=outline.concerns | {Concern.NO_CONFIDENCE})
