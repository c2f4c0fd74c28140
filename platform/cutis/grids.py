"""Moving pictures and masks between the original's grid, the working copy's and the network's."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cutis.arrays import Mask, Pixels, Size

WORKING_SIDE = 512
"""The longest side of the copy on which everything is measured. Changing it changes the feature definitions."""


def size_of(array: NDArray[np.generic]) -> Size:
    return array.shape[1], array.shape[0]


def fit(size: Size, longest_side: int) -> Size:
    scale = longest_side / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resize(pixels: Pixels, size: Size) -> Pixels:
    # Down to half the size, bilinear sampling still reads every pixel, and it is quicker than averaging.
    far = 2 * size[0] < pixels.shape[1] or 2 * size[1] < pixels.shape[0]
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if far else cv2.INTER_LINEAR))


def resize_mask(mask: Mask, size: Size) -> Mask:
    """Through grey levels, so that the outline stays in place and an enlarged one has no large steps."""
    return resize(mask.astype(np.uint8) * np.uint8(255), size) > 127


def is_portrait(size: Size) -> bool:
    return size[1] > size[0]


def to_network(pixels: Pixels, input_size: Size) -> Pixels:
    """Networks take landscape images, so a portrait is transposed rather than squashed."""
    return resize(pixels.swapaxes(0, 1) if is_portrait(size_of(pixels)) else pixels, input_size)


def from_network(output: NDArray[np.float32], size: Size) -> NDArray[np.float32]:
    """A network's map on a grid of `size`, undoing `to_network`."""
    upright = np.ascontiguousarray(output.T) if is_portrait(size) else output
    return np.asarray(cv2.resize(upright, size, interpolation=cv2.INTER_LINEAR), np.float32)
