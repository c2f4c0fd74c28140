"""Prepare, segment, measure. The command line runs the stages back to back; the platform runs them on its queues."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cutis.arrays import Pixels, Size
from cutis.classification.estimate import Estimate, estimate_classes
from cutis.concerns import NOT_CLASSIFIED, Concern, Status, in_words
from cutis.features.calibration import Calibration, DeviceProfile, choose_calibration
from cutis.features.lesion import measure_lesion
from cutis.grids import WORKING_SIDE, fit, resize, size_of, to_network
from cutis.intake.facts import Facts
from cutis.intake.photos import Photo, decode
from cutis.models.library import DEFAULT, find_model
from cutis.models.runtime import Outputs
from cutis.segmentation.checks import is_cut_off, picture_concerns
from cutis.segmentation.methods import load_method
from cutis.segmentation.novelty import second_opinion
from cutis.segmentation.outline import Outline

Inputs = dict[str, Pixels]
"""One image as each network takes it, by SEGMENTER and CLASSIFIER."""
SEGMENTER, CLASSIFIER = "segmenter", "classifier"
_CHECK_SIZE = (256, 192)


@dataclass(frozen=True)
class Prepared:
    size: Size
    """Of the upright original."""
    working: Pixels
    dicom_mm_per_pixel: float | None = None


@dataclass(frozen=True)
class Context:
    """What is known about an image beyond its file."""

    facts: Facts = field(default_factory=Facts)
    ruler_mm_per_pixel: float | None = None
    profile: DeviceProfile | None = None
    rejected_before: bool = False


_NO_CONTEXT = Context()


@dataclass(frozen=True)
class Result:
    size: Size
    outline: Outline
    concerns: frozenset[Concern]
    features: dict[str, float] = field(default_factory=dict)
    calibration: Calibration | None = None
    unchecked_estimate: Estimate | None = None

    @property
    def estimate(self) -> Estimate | None:
        return None if self.concerns & NOT_CLASSIFIED else self.unchecked_estimate

    @property
    def status(self) -> Status:
        return Status.NEEDS_REVIEW if self.concerns else Status.OK

    @property
    def reason(self) -> str:
        return in_words(self.concerns)


def read_photo(content: bytes) -> Photo:
    return decode(content, WORKING_SIDE)


def prepare(photo: Photo) -> Prepared:
    return Prepared(photo.size, resize(photo.pixels, fit(photo.size, WORKING_SIDE)), photo.mm_per_pixel)


def network_source(photo: Photo, working: Pixels) -> Pixels:
    """Whichever is smaller: an image that was enlarged to the working size would come back softer."""
    return min(photo.pixels, working, key=len)


def measure(
    prepared: Prepared, outline: Outline, context: Context = _NO_CONTEXT, estimate: Estimate | None = None
) -> Result:
    concerns = set(outline.concerns)
    features: dict[str, float] = {}
    calibration = choose_calibration(
        context.ruler_mm_per_pixel,
        context.facts.mm_per_pixel,
        prepared.dicom_mm_per_pixel,
        context.profile,
        prepared.size,
    )
    if context.profile and not calibration:
        concerns.add(Concern.PROFILE_MISMATCH)
    if Concern.NOT_SKIN not in concerns:
        concerns |= picture_concerns(to_network(prepared.working, _CHECK_SIZE)) | _unvalidated(context.facts)
        scale = max(prepared.size) / max(size_of(prepared.working))
        in_colour = Concern.GREYSCALE not in concerns
        mm_per_pixel = calibration.mm_per_pixel if calibration else None
        features = measure_lesion(prepared.working, outline.mask, scale, mm_per_pixel, in_colour)
        if not features:
            concerns.add(Concern.TOO_SMALL if outline.mask.any() else Concern.NO_LESION)
        elif is_cut_off(prepared.working, outline.mask):
            concerns.add(Concern.CUT_OFF)
    return Result(prepared.size, outline, frozenset(concerns), features, calibration, estimate)


def _unvalidated(facts: Facts) -> set[Concern]:
    applies = {Concern.NOT_DERMOSCOPIC: facts.image_type == "clinical", Concern.DARK_SKIN: facts.skin_type in (5, 6)}
    return {concern for concern, true in applies.items() if true}


class Pipeline:
    """The stages that depend on a model. Its weights load on first use, in the process that runs them."""

    def __init__(self, method: str | Path = DEFAULT, classifier: str | Path = DEFAULT) -> None:
        """Each is a name, or a folder from cutis train."""
        self.method = load_method(method)
        self.classifier = find_model(classifier, "classification")

    def inputs(self, photo: Photo, prepared: Prepared, classify: bool = False) -> Inputs:
        source = network_source(photo, prepared.working)
        wanted = {SEGMENTER: self.method.model, CLASSIFIER: self.classifier if classify else None}
        return {name: model.input_for(source) for name, model in wanted.items() if model}

    def segment(self, inputs: Sequence[Inputs]) -> list[Outputs]:
        """Runs whichever networks each image has an input for."""
        outputs: list[Outputs] = [{} for _ in inputs]
        for name, run in ((SEGMENTER, self.method.run), (CLASSIFIER, self.classifier.run)):
            if chosen := [index for index, one in enumerate(inputs) if name in one]:
                for index, found in zip(chosen, run([inputs[index][name] for index in chosen]), strict=True):
                    outputs[index] |= found
        return outputs

    def estimate(self, outputs: Outputs) -> Estimate | None:
        return estimate_classes(outputs["evidence"], self.classifier.card) if "evidence" in outputs else None

    def finish(self, prepared: Prepared, outputs: Outputs, context: Context = _NO_CONTEXT) -> Result:
        outline = self.method.outline(outputs, prepared.working)
        if Concern.NO_CONFIDENCE in outline.concerns:
            outline = replace(outline, concerns=outline.concerns | second_opinion(prepared.working))
        if context.rejected_before:
            outline = replace(outline, concerns=outline.concerns | {Concern.REJECTED_BEFORE})
        return measure(prepared, outline, context, self.estimate(outputs))

    def analyze(self, content: bytes, context: Context = _NO_CONTEXT, classify: bool = False) -> Result:
        """All three stages on one image file. Raises RejectedImageError if it cannot be read."""
        photo = read_photo(content)
        prepared = prepare(photo)
        [outputs] = self.segment([self.inputs(photo, prepared, classify)])
        return self.finish(prepared, outputs, context)
