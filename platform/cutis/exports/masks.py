"""Masks as 1-bit PNG files: small on their own grid for storage, and full size for users."""

import cv2
import numpy as np

from cutis.arrays import Mask, Size
from cutis.grids import resize


def encode_mask(mask: Mask, size: Size | None = None) -> bytes:
    grey = mask.astype(np.uint8) * np.uint8(255)
    if size:
        grey = resize(grey, size)
        cv2.threshold(grey, 127, 255, cv2.THRESH_BINARY, dst=grey)
    return cv2.imencode(".png", grey, [cv2.IMWRITE_PNG_BILEVEL, 1])[1].tobytes()


def decode_mask(png: bytes) -> Mask:
    return np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)) > 0
