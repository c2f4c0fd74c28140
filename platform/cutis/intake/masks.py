"""Reading masks that people and other programs drew."""

import codecs

import numpy as np
from PIL import ImageOps

from cutis.arrays import Mask, Size
from cutis.errors import RejectedImageError
from cutis.grids import size_of
from cutis.intake.labelme import draw_labelme
from cutis.intake.photos import open_image

_MOST_GREY = 0.1
_JPEG_NOISE = 0.15
_FLAT_WITHIN = 0.01


class NotAMaskError(RejectedImageError):
    """The file is a photograph, whatever its name says."""


def read_mask(content: bytes, size: Size | None = None, roughly: bool = False) -> Mask:
    """Upright, from LabelMe JSON or any two-tone picture: 0 and 1, 0 and 255, a colour on black, transparent, or JPEG.

    `size` is the upright image's, which the mask must have. `roughly` lets a JPEG come back smaller.
    """
    text = content.removeprefix(codecs.BOM_UTF8)
    mask = np.asarray(draw_labelme(text)) > 0 if text[:100].lstrip().startswith(b"{") else _two_tone(content, roughly)
    if size and size_of(mask) != size:
        raise RejectedImageError("The mask is {} × {} pixels, but the image is {} × {}.".format(*size_of(mask), *size))
    return mask


def _two_tone(content: bytes, roughly: bool) -> Mask:
    with open_image(content) as image:
        if roughly:
            image.draft(None, (1024, 1024))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "1":
            return np.asarray(image) > 0
        if image.mode in ("L", "I", "F", "I;16", "I;16B"):
            values = tones = np.asarray(image)
        else:
            layers = np.asarray(image.convert("RGBA"))
            clear = layers[..., 3].min() == 0 and layers[..., 3].any()
            values = layers[..., 3] if clear else layers[..., :3].max(2)
            # Overexposed skin is flat in its brightest channel, but not in its darkest.
            tones = layers[..., :3].min(2)
    peak = float(values.max())
    sample = values[::4, ::4]
    lit = tones[::4, ::4][sample > peak / 2].astype(np.float32)
    shaded = lit.size > 0.25 * sample.size and np.median(abs(lit - np.median(lit))) > _FLAT_WITHIN * peak
    if shaded or np.mean((sample > _JPEG_NOISE * peak) & (sample < (1 - _JPEG_NOISE) * peak)) > _MOST_GREY:
        raise NotAMaskError("The file is a picture with many shades, not a black-and-white mask.")
    return np.asarray(values > peak / 2)
