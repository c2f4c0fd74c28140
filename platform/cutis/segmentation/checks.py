"""Checks on a picture and its outline that hold however the outline was made."""

import cv2
import numpy as np

from cutis.arrays import Mask, Pixels
from cutis.concerns import Concern
from cutis.features.geometry import frame_contact

_CUT_OFF_SHARE = 0.05
_CORNERS = ([2, 2, -3, -3], [2, -3, 2, -3])
_UNLIT = 40
_RIM_PIXELS = 8
"""On the working grid. The light fades towards the rim, so an outline ends short of it."""
_DARKEST_HIGHLIGHTS = 70
_MOST_CLIPPED = 0.4
_LEAST_SHARPNESS = 0.53
_ROUNDING_VARIANCE = 0.1
_GRAIN = np.array([1, -2, 1]) / np.sqrt(6)
"""Across and then down, it keeps white noise at its full strength, and little of a scene."""
_NOISE_SHARE = 0.9
"""White noise leaves 0.77 of its variance in the finest detail, and a little more once it is resized and compressed."""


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
    # A sensor's noise and rounding are fine detail too, and would make the most blurred pictures look sharp.
    noise = _NOISE_SHARE * cv2.norm(cv2.sepFilter2D(middle, -1, _GRAIN, _GRAIN), cv2.NORM_L2SQR)
    fine = max(0, cv2.norm(middle, once, cv2.NORM_L2SQR) - max(noise, _ROUNDING_VARIANCE * middle.size))
    return float(np.sqrt(fine) / max(cv2.norm(once, twice), 1e-6))


def is_cut_off(pixels: Pixels, mask: Mask) -> bool:
    """Whether the frame, or a round field's rim, makes up over a twentieth of the outline, taking that as a disc's."""
    contact = max(frame_contact(mask), _rim_contact(pixels, mask))
    return bool(contact > _CUT_OFF_SHARE * 2 * np.sqrt(np.pi * np.count_nonzero(mask)))


def _rim_contact(pixels: Pixels, mask: Mask) -> int:
    """The length of outline that runs along or through the darkness which a dermatoscope leaves in the corners."""
    if pixels[_CORNERS].max(-1).min() >= _UNLIT:
        return 0
    _, parts = cv2.connectedComponents(cv2.inRange(pixels, np.zeros(3), np.full(3, _UNLIT - 1.0)))
    unlit = np.logical_or.reduce([parts == part for part in set(parts[_CORNERS]) - {0}])
    rim = cv2.dilate(unlit.view(np.uint8), np.ones((2 * _RIM_PIXELS + 1,) * 2, np.uint8))
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return int(np.count_nonzero(np.logical_and(rim, cv2.drawContours(np.zeros_like(rim), contours, -1, (1,)))))
