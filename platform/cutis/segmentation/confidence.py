"""An outline's expected Jaccard, from cues that cost almost nothing once the network has run."""

import cv2
import numpy as np

from cutis.arrays import Floats, Mask, Pixels
from cutis.features.geometry import frame_contact
from cutis.models.card import OutlineCalibration


def cues(logits: Floats, lesion: Mask, pixels: Pixels, novelty: float) -> dict[str, float]:
    """All three arrays share one coarse grid, `logits` are 0 at the threshold, and `lesion` is not empty."""
    area = np.count_nonzero(lesion)
    # The network is overconfident; a third of its logits spreads the doubt over the band where it really errs.
    soft = 1 / (1 + np.exp(-logits / 3))
    soft *= logits > -7
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    around = cv2.dilate(lesion.view(np.uint8), np.ones((9, 9), np.uint8)).view(bool) & ~lesion
    skin = float(np.median(grey[around])) if around.any() else float(grey.mean())
    found = {
        "soft_jaccard": soft[lesion].sum() / (area + soft[~lesion].sum()),
        "band": area / np.count_nonzero(lesion | (logits > -3)),
        "core": np.count_nonzero(logits[lesion] > 3) / area,
        "size": np.log(area / lesion.size),
        "contrast": np.log(0.02 + abs(skin - grey[lesion].mean()) / (skin + 1)),
        "at_frame": frame_contact(lesion) / (2 * sum(lesion.shape)),
        "novelty": np.log(min(max(novelty, 0.1), 3)),
    }
    return {name: float(value) for name, value in found.items()}


def expected_jaccard(found: dict[str, float], calibration: OutlineCalibration) -> float:
    logit = calibration.intercept + sum(weight * found[name] for name, weight in calibration.weights.items())
    return round(float(1 / (1 + np.exp(-logit))), 4)
