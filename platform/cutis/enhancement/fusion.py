"""Paper 5's preparation: a fused colour image without hair, and the field inside the vignette."""

import cv2
import numpy as np

from cutis.arrays import Floats, Mask, Pixels

_VIGNETTE_LEVEL = 80
_SQUARE = np.ones((5, 5), np.uint8)


def without_hair(pixels: Pixels) -> Pixels:
    """The 5x5 maximum filter."""
    return np.asarray(cv2.dilate(pixels, _SQUARE), np.uint8)


def chroma_fusion(pixels: Pixels) -> Floats:
    """The paper's image: equalised a*, equalised b* and their mean, with no lightness."""
    _, a, b = (cv2.equalizeHist(plane) for plane in cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB)))
    return np.asarray(cv2.merge([a, b, cv2.addWeighted(a, 0.5, b, 0.5, 0)]), np.float32)


def lab_fusion(pixels: Pixels) -> Floats:
    """All of CIELAB, in OpenCV's 8-bit scale, where lightness counts most. So chroma is doubled."""
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB), np.float32) * np.array([1, 2, 2], np.float32)


def field_of_view(pixels: Pixels) -> Mask:
    """The hull of the largest blob above grey level 80, less a margin where there is a vignette."""
    bright = (cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) > _VIGNETTE_LEVEL).view(np.uint8)
    contours, _ = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    field = np.zeros_like(bright)
    if contours:
        cv2.fillConvexPoly(field, cv2.convexHull(max(contours, key=cv2.contourArea)), (1,))
    field = np.asarray(cv2.erode(field, _SQUARE, iterations=4), np.uint8)
    # Dark skin, or a dark picture, is not a vignette.
    return field.view(bool) if field.mean() > 0.2 else np.ones(field.shape, bool)
