"""Prepare, segment, measure. The command line runs the stages back to back; the platform runs them on its queues."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cutis.arrays import Pixels, Size
from cutis.classification.estimate import Estimate, estimate_classes
from cutis.concerns import NOT_CLASSIFIED, Concern, Status, in_words
from cutis.errors import CutisError, UnavailableError
from cutis.features.calibration import Calibration, DeviceProfile, choose_calibration
from cutis.features.lesion import measure_lesion
from cutis.grids import WORKING_SIDE, fit, resize, size_of, to_network
from cutis.intake.facts import Facts
from cutis.intake.photos import Photo, decode
from cutis.models.card import SHIPPED, Card, ClassCalibration, OutlineCalibration
from cutis.models.runtime import Outputs, load_runner
from cutis.segmentation.checks import is_cut_off, picture_concerns
from cutis.segmentation.network import network_outline
from cutis.segmentation.outline import Outline

METHODS = {"default": SHIPPED / "segmenter"}
CLASSIFIER = SHIPPED / "classifier"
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


_NO_CONTEXT = Context()


@dataclass(frozen=True)
class Result:
    size: Size
    outline: Outline
    concerns: frozenset[Concern]
    features: dict[str, float] = field(default_factory=dict)
    calibration: Calibration | None = None
    estimate: Estimate | None = None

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


def network_input(photo: Photo, prepared: Prepared, input_size: Size) -> Pixels:
    # From whichever is smaller: an image that was enlarged to the working size would come back softer.
    return to_network(min(photo.pixels, prepared.working, key=len), input_size)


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
        elif is_cut_off(outline.mask):
            concerns.add(Concern.CUT_OFF)
    kept = None if concerns & NOT_CLASSIFIED else estimate
    return Result(prepared.size, outline, frozenset(concerns), features, calibration, kept)


def _unvalidated(facts: Facts) -> set[Concern]:
    applies = {Concern.NOT_DERMOSCOPIC: facts.image_type == "clinical", Concern.DARK_SKIN: facts.skin_type in (5, 6)}
    return {concern for concern, true in applies.items() if true}


def _run(model: Path, inputs: Sequence[Pixels]) -> list[Outputs]:
    try:
        return load_runner(model)(inputs)
    except Exception as error:
        # Inputs differ only in their values, so it is never an image's fault: the files, the driver or memory are.
        raise UnavailableError(f"The model in {model} does not run: {error}") from error


class Pipeline:
    """The stages that depend on a model. Its weights load on first use, in the process that runs them."""

    def __init__(self, method: str = "default", classifier: Path = CLASSIFIER) -> None:
        self.segmenter_folder = METHODS.get(method, Path(method))
        if not self.segmenter_folder.is_dir():
            raise CutisError(f"There is no method {method}. Choose {', '.join(METHODS)}, or a folder from cutis train.")
        self.card = Card.read(self.segmenter_folder)
        if not isinstance(self.card.calibration, OutlineCalibration):
            raise CutisError(f"The model in {self.segmenter_folder} is not a segmenter.")
        self._calibration = self.card.calibration
        self.classifier_folder = classifier
        self.classifier_card = Card.read(classifier)
        if not isinstance(self.classifier_card.calibration, ClassCalibration):
            raise CutisError(f"The model in {classifier} is not a classifier.")
        self._class_calibration = self.classifier_card.calibration

    def segment(self, inputs: Sequence[Pixels], classify: bool = False) -> list[Outputs]:
        outputs = _run(self.segmenter_folder, inputs)
        if classify:
            fitted = [resize(pixels, self.classifier_card.input_size) for pixels in inputs]
            outputs = [a | b for a, b in zip(outputs, _run(self.classifier_folder, fitted), strict=True)]
        return outputs

    def estimate(self, outputs: Outputs) -> Estimate | None:
        return estimate_classes(outputs["evidence"], self._class_calibration) if "evidence" in outputs else None

    def finish(self, prepared: Prepared, outputs: Outputs, context: Context = _NO_CONTEXT) -> Result:
        outline = network_outline(outputs, prepared.working, self._calibration)
        return measure(prepared, outline, context, self.estimate(outputs))

    def analyze(self, content: bytes, context: Context = _NO_CONTEXT, classify: bool = False) -> Result:
        """All three stages on one image file. Raises RejectedImageError if it cannot be read."""
        photo = read_photo(content)
        prepared = prepare(photo)
        [outputs] = self.segment([network_input(photo, prepared, self.card.input_size)], classify)
        return self.finish(prepared, outputs, context)
