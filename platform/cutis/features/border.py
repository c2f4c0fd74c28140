"""Where the pigment ends abruptly: the B of the ABCD rule."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cutis.arrays import Floats
from cutis.features.asymmetry import RAYS
from cutis.features.patch import RADIUS, Patch, around_centre

_STEP = round(0.125 * RADIUS)
_SEARCH = 0.25 * RADIUS
_SHARE_OF_CONTRAST = 0.5
_LEAST_FALL = 12
_PIGMENTED = 80
"""The percentile that stands for the lesion's contrast. A generous outline would pull the median down to skin."""


def abrupt_eighths(patch: Patch, skin: Floats, first_axis: float) -> NDArray[np.bool_]:
    """For each eighth, clockwise from `first_axis`: whether half of the lesion's contrast with `skin` is lost within
    a sixteenth of its diameter. The steepest fall near the outline counts, so a generous outline does not hide it.
    """
    offset = patch.lab - skin
    pigment = np.sqrt(np.einsum("ijk,ijk->ij", offset, offset))
    needed = max(_LEAST_FALL, _SHARE_OF_CONTRAST * float(np.percentile(pigment[patch.lesion], _PIGMENTED)))
    planes = cv2.merge([cv2.GaussianBlur(pigment, (0, 0), 1), patch.cover, patch.usable.astype(np.float32)])
    along, cover, usable = np.moveaxis(around_centre(np.asarray(planes, np.float32), RAYS), 2, 0)

    radii = np.arange(along.shape[1])
    edge = ((cover > 0.5) * radii).max(1, keepdims=True)
    clear = (usable[:, :-_STEP] > 0.5) & (usable[:, _STEP:] > 0.5)
    near = abs(radii[:-_STEP] + _STEP / 2 - edge) <= _SEARCH
    falls = ((along[:, :-_STEP] - along[:, _STEP:]) * (clear & near)).max(1)
    # Each eighth includes the rays at both of its ends, so that a mirror image has the same eighths.
    starts = round(first_axis / (2 * np.pi) * RAYS) + RAYS // 8 * np.arange(8)
    eighths = falls.take(starts[:, None] + np.arange(RAYS // 8 + 1), mode="wrap")
    return np.asarray(np.median(eighths, axis=1) > needed)
