"""Whether a picture is like those on which Cutis was validated, or is of skin at all."""

from functools import cache

from cutis.arrays import Pixels
from cutis.concerns import Concern
from cutis.models.card import OutlineCalibration
from cutis.models.library import DEFAULT, Model, shipped
from cutis.models.runtime import OnnxRunner, Outputs

_NOT_SKIN_FACTOR = 1.4
"""Times the novelty at which an image is unfamiliar. Odd dermoscopy stays below it, and everyday objects go past."""


def novelty_concerns(outputs: Outputs, calibration: OutlineCalibration) -> set[Concern]:
    novelty = float(outputs["novelty"])
    if novelty > _NOT_SKIN_FACTOR * calibration.unfamiliar_above:
        return {Concern.NOT_SKIN}
    return {Concern.UNFAMILIAR} if novelty > calibration.unfamiliar_above else set()


def second_opinion(working: Pixels) -> set[Concern]:
    """The default segmenter's, for a method that would as soon outline a letter or a face."""
    model, run = _default_on_the_cpu()
    assert isinstance(model.card.calibration, OutlineCalibration)
    return novelty_concerns(run([model.input_for(working)])[0], model.card.calibration)


@cache
def _default_on_the_cpu() -> tuple[Model, OnnxRunner]:
    """Not on CUDA, since this runs in every process that measures."""
    model = Model.read(shipped("segmentation")[DEFAULT])
    return model, OnnxRunner(model.folder)
