"""Checks on a picture and its outline that hold however the outline was made."""

import cv2
import numpy as np

from cutis.arrays import Mask, Pixels
from cutis.concerns import Concern
from cutis.features.geometry import frame_contact

_CUT_OFF_SHARE = 0.05
_DARKEST_HIGHLIGHTS = 70
_MOST_CLIPPED = 0.4
_LEAST_SHARPNESS = 0.56
_ROUNDING_VARIANCE = 0.1


def picture_concerns(small: Pixels) -> set[Concern]:
    """`small` is some 256 pixels wide, so that the verdict does not depend on the camera's resolution."""
    concerns = set()
    grey = np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), np.uint8)
    sample = grey[::2, ::2]
    if np.mean(sample > _DARKEST_HIGHLIGHTS) < 0.05:
        concerns.add(Concern.TOO_DARK)
    elif np.mean(sample > 245) > _MOST_CLIPPED:
        concerns.add(Concern.TOO_BRIGHT)
    elif sharpness(grey) < _LEAST_SHARPNESS:
        concerns.add(Concern.BLURRED)
    red, green, blue = cv2.split(small)
    if max(cv2.norm(red, green, cv2.NORM_INF), cv2.norm(blue, green, cv2.NORM_INF)) <= 3:
        concerns.add(Concern.GREYSCALE)
    return concerns


def sharpness(grey: Pixels) -> float:
    """The finest detail's strength over that of detail twice as coarse, in the middle, where lenses are sharp."""
    height, width = grey.shape
    middle = grey[height // 6 : -height // 6, width // 6 : -width // 6].astype(np.float32)
    once = cv2.GaussianBlur(middle, (0, 0), 1)
    twice = cv2.GaussianBlur(once, (0, 0), 2)
    # Rounding to whole grey levels is fine detail too, and would make the most blurred pictures look sharp.
    fine = max(0, cv2.norm(middle, once, cv2.NORM_L2SQR) - _ROUNDING_VARIANCE * middle.size)
    return float(np.sqrt(fine) / max(cv2.norm(once, twice), 1e-6))


def is_cut_off(mask: Mask) -> bool:
    """Whether the frame makes up more than a twentieth of the outline, taking that as a disc's."""
    return bool(frame_contact(mask) > _CUT_OFF_SHARE * 2 * np.sqrt(np.pi * np.count_nonzero(mask)))
