"""The papers' ways from a map of lesion probabilities to a mask."""

from collections.abc import Callable

import cv2
import numpy as np

from cutis.arrays import Floats, Mask

_STRONG, _WEAK = 0.6, 0.3
_LEAST_PIXELS = 50
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def hysteresis(probability: Floats) -> Mask:
    """Paper 1. A marker must pass 0.6 as well as Otsu's threshold, which alone would find a lesion in bare skin."""
    level, _ = cv2.threshold((probability * 255).astype(np.uint8), 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    markers = (probability > level / 255) & (probability >= _STRONG)
    count, parts, statistics, _ = cv2.connectedComponentsWithStats((probability >= _WEAK).view(np.uint8))
    kept = (np.bincount(parts[markers], minlength=count) > 0) & (statistics[:, cv2.CC_STAT_AREA] >= _LEAST_PIXELS)
    contours, _ = cv2.findContours(
        kept[np.asarray(parts, np.int32)].view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    return np.asarray(cv2.drawContours(np.zeros(parts.shape, np.uint8), contours, -1, (1,), cv2.FILLED) > 0)


def morphology(probability: Floats) -> Mask:
    """Paper 4's six operations, in its order."""
    mask: np.ndarray = (probability > 0.5).view(np.uint8)
    for operation in ("OPEN", "ERODE", "DILATE", "CLOSE", "DILATE", "ERODE"):
        mask = cv2.morphologyEx(mask, getattr(cv2, f"MORPH_{operation}"), _DISC)
    return np.asarray(mask > 0)


REFINEMENTS: dict[str, Callable[[Floats], Mask]] = {
    "none": lambda probability: probability > 0.5,
    "hysteresis": hysteresis,
    "morphology": morphology,
}
