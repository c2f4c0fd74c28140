"""Paper 4's five views of an image, and the mean of a network's answers to them."""

from collections.abc import Sequence

import cv2
import numpy as np

from cutis.arrays import Floats, Pixels
from cutis.grids import size_of

VIEWS = 5
_TILT_DEGREES = 10
_PATCH_SHARE = 0.15
_PATCH_CORNERS = ((0.25, 0.25), (0.6, 0.6))
"""Fixed, like the tilt, so that an image always gives the same outline."""


def inpaint(pixels: Pixels, left: float, top: float) -> Pixels:
    """Fills a patch from its surroundings. Its corner is given in shares of the image."""
    width, height = size_of(pixels)
    hole = np.zeros((height, width), np.uint8)
    rows = slice(round(top * height), round((top + _PATCH_SHARE) * height))
    hole[rows, round(left * width) : round((left + _PATCH_SHARE) * width)] = 1
    return np.asarray(cv2.inpaint(pixels, hole, 3, cv2.INPAINT_TELEA), np.uint8)


def _tilt(image: np.ndarray, degrees: float) -> np.ndarray:
    width, height = size_of(image)
    turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    return cv2.warpAffine(image, turn, (width, height), borderMode=cv2.BORDER_REFLECT)


def five_views(pixels: Pixels) -> list[Pixels]:
    flipped = [np.ascontiguousarray(np.flip(pixels, axis)) for axis in (1, 0)]
    return [*flipped, *(inpaint(pixels, *corner) for corner in _PATCH_CORNERS), _tilt(pixels, _TILT_DEGREES)]


def merge_views(maps: Sequence[Floats]) -> Floats:
    """`maps` answer `five_views`, in its order. Flips and the tilt are undone first."""
    mirrored, upside_down, first, second, tilted = maps
    upright = [mirrored[:, ::-1], upside_down[::-1], first, second, _tilt(tilted, -_TILT_DEGREES)]
    return np.asarray(np.mean(upright, axis=0), np.float32)
