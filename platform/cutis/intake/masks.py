"""Masks that people and other programs drew: finding an image's mask by name, and reading it."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from PIL import ImageOps

from cutis.arrays import Mask
from cutis.errors import RejectedImageError
from cutis.intake.entries import Entry
from cutis.intake.names import IMAGE_SUFFIXES, split_suffix
from cutis.intake.photos import open_image

_MASK_ENDING = re.compile(r"[_ -](segmentation|mask|lesion)$")
_MOST_GREY = 0.1
_JPEG_NOISE = 0.15


def read_mask(content: bytes) -> Mask:
    """Upright, from any black-and-white picture: 0 and 1, 0 and 255, a colour on black, transparent, or JPEG."""
    with open_image(content) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "1":
            return np.asarray(image) > 0
        if image.mode in ("L", "I", "F", "I;16", "I;16B"):
            values = np.asarray(image)
        else:
            layers = np.asarray(image.convert("RGBA"))
            opacity = layers[..., 3]
            values = opacity if opacity.min() == 0 else layers[..., :3].max(2)
    peak = values.max()
    sample = values[::4, ::4]
    if np.mean((sample > _JPEG_NOISE * peak) & (sample < (1 - _JPEG_NOISE) * peak)) > _MOST_GREY:
        raise RejectedImageError("The file is a picture with many shades, not a black-and-white mask.")
    return np.asarray(values > peak / 2)


def pair_masks(names: Iterable[str], masks: Iterable[Entry]) -> dict[str, Entry]:
    """Each image's mask: named after it, with or without `_segmentation`, `_mask` or `_lesion`.

    Folders must agree too, unless the bare name is unique among both the images and the masks.
    """
    by_key: defaultdict[str, list[Entry]] = defaultdict(list)
    for mask in masks:
        stem, suffix = split_suffix(mask.name.casefold())
        if suffix in IMAGE_SUFFIXES:
            for key in {stem, _MASK_ENDING.sub("", stem)}:
                by_key[f"/{key}"].append(mask)
                by_key[key.rpartition("/")[2]].append(mask)
    keys = {name: _keys(name) for name in names}
    claims: defaultdict[str, int] = defaultdict(int)
    for name, candidates in keys.items():
        for key in set(candidates):
            claims[key] += split_suffix(name)[1].lower() in (*IMAGE_SUFFIXES, "")
    pairs = {}
    for name, candidates in keys.items():
        if sure := [key for key in candidates if len(by_key.get(key, ())) == 1 and claims[key] <= 1]:
            pairs[name] = by_key[sure[0]][0]
    return pairs


def _keys(name: str) -> list[str]:
    stem, _ = split_suffix(name.casefold())
    return [f"/{name.casefold()}", f"/{stem}", stem.rpartition("/")[2]]
