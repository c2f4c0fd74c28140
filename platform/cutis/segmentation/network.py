"""From a segmentation network's outputs to an outline."""

from dataclasses import replace

import numpy as np

from cutis.arrays import Mask, Pixels
from cutis.concerns import Concern
from cutis.grids import from_network, size_of
from cutis.models.card import OutlineCalibration
from cutis.models.runtime import Outputs
from cutis.segmentation.confidence import cues, expected_jaccard
from cutis.segmentation.novelty import novelty_concerns
from cutis.segmentation.outline import Outline, given_outline

_EVERY_FOURTH = slice(2, None, 4)


def network_outline(outputs: Outputs, working: Pixels, calibration: OutlineCalibration) -> Outline:
    outline = thresholded(outputs, working, calibration.threshold)
    concerns = novelty_concerns(outputs, calibration)
    if Concern.NOT_SKIN in concerns:
        return replace(outline, confidence=0, concerns=frozenset(concerns))
    concerns |= outline.concerns
    found = outline_cues(outputs, working, outline.mask, calibration.threshold)
    confidence = expected_jaccard(found, calibration) if found else 0
    if outline.mask.any() and confidence < calibration.review_below:
        concerns.add(Concern.LOW_CONFIDENCE)
    return replace(outline, confidence=confidence, concerns=frozenset(concerns))


def thresholded(outputs: Outputs, working: Pixels, threshold: float) -> Outline:
    return given_outline(from_network(outputs["logits"], size_of(working)) > threshold)


def outline_cues(outputs: Outputs, working: Pixels, mask: Mask, threshold: float) -> dict[str, float] | None:
    """None for an outline so small that it leaves no trace on the cues' grid."""
    lesion = np.ascontiguousarray(mask[_EVERY_FOURTH, _EVERY_FOURTH])
    if not lesion.any():
        return None
    logits = from_network(outputs["logits"], size_of(lesion)) - np.float32(threshold)
    return cues(logits, lesion, working[_EVERY_FOURTH, _EVERY_FOURTH], float(outputs["novelty"]))
