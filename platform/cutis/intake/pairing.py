"""Which files of a batch are reference masks, and whose."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from cutis.errors import RejectedImageError
from cutis.intake.masks import read_mask
from cutis.intake.names import IMAGE_SUFFIXES, split_suffix

UNPAIRED = (
    "This is a mask, but it belongs to no single image of the batch, or that image has another. "
    "Name it after its image, as NAME_segmentation.png."
)
IMAGE_REJECTED = "This is the mask of an image that was rejected."
ENDINGS = "[_ -](segmentation|mask|lesion)"
_ENDING = re.compile(f"{ENDINGS}$")
_MASK_FOLDER = re.compile(r"(^|/)masks/")
_ROLE_FOLDERS = re.compile(r"(?<![^/])(masks|images)/")


def named_as_mask(name: str) -> bool:
    stem, suffix = split_suffix(name.casefold())
    return suffix == ".json" or (suffix in IMAGE_SUFFIXES and bool(_ENDING.search(stem) or _MASK_FOLDER.search(stem)))


def holds_mask(content: bytes) -> bool:
    """`arm_lesion.jpg` is as often a close-up as a mask, so the name alone never decides."""
    try:
        read_mask(content, roughly=True)
    except RejectedImageError:
        return False
    return True


def _has_known_suffix(name: str) -> bool:
    return split_suffix(name)[1] in (*IMAGE_SUFFIXES, ".json")


def pair_masks(names: Iterable[str], masks: Iterable[str]) -> dict[str, str]:
    """Each image's mask: named after it, with or without `_segmentation`, `_mask` or `_lesion`.

    Folders other than `images` and `masks` must agree, unless the bare name is unique among both images and masks.
    """
    by_key: defaultdict[str, list[str]] = defaultdict(list)
    for mask in masks:
        if _has_known_suffix(mask.casefold()):
            stem, _ = split_suffix(_plain(mask))
            for key in {stem, _ENDING.sub("", stem)}:
                by_key[f"/{key}"].append(mask)
                by_key[key.rpartition("/")[2]].append(mask)
    keys = {name: _keys(name) for name in names if split_suffix(name)[1].lower() in (*IMAGE_SUFFIXES, "")}
    claims = Counter(key for candidates in keys.values() for key in set(candidates))
    pairs = {}
    for name, candidates in keys.items():
        if sure := [key for key in candidates if len(by_key.get(key, ())) == 1 and claims[key] == 1]:
            pairs[name] = by_key[sure[0]][0]
    takers = Counter(pairs.values())
    return {name: mask for name, mask in pairs.items() if takers[mask] == 1}


def _plain(name: str) -> str:
    return _ROLE_FOLDERS.sub("", name.casefold())


def _keys(name: str) -> list[str]:
    stem, _ = split_suffix(_plain(name))
    return [f"/{_plain(name)}", f"/{stem}", stem.rpartition("/")[2]]
