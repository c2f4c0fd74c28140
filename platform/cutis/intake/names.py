"""Names as Cutis keeps them: relative, with forward slashes, and unable to leave the folder they are written to."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from cutis.intake.limits import MAX_NAME_BYTES

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".heif", ".dcm"}
)
_MASK_ENDING = "_segmentation.png"
_LITTER = frozenset({"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "@eadir", "dicomdir"})
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")
_DRIVE = re.compile(r"^[A-Za-z]:(?=/)")
# File systems allow 255 bytes a part; the rest is room for `_segmentation.png` and a number.
_MAX_PART_BYTES = 225


def clean_name(name: str) -> str:
    text = unicodedata.normalize("NFC", _UNPRINTABLE.sub("\ufffd", name)).replace("\\", "/")
    parts = [_tail(part, _MAX_PART_BYTES) for part in _DRIVE.sub("", text).split("/") if part.strip(". ")]
    cleaned = _tail("/".join(parts), MAX_NAME_BYTES) or "unnamed"
    # Shortening can uncover a new `..` or drive.
    return cleaned if cleaned == name else clean_name(cleaned)


def _tail(text: str, size: int) -> str:
    return text.encode()[-size:].decode(errors="ignore")


def column_key(title: str) -> str:
    """`Patient ID`, `patient_id` and `PatientID` are one column."""
    return re.sub(r"[\W_]+", "", title.casefold())


def is_litter(name: str) -> bool:
    """Whether an operating system or an office program made the file, rather than a person."""
    return any(part.startswith((".", "~$")) or part.casefold() in _LITTER for part in name.split("/"))


class UniqueNames:
    """Numbers a name that has been given out already."""

    def __init__(self, ignore_case: bool = False) -> None:
        self._ignore_case = ignore_case
        self._uses: Counter[str] = Counter()

    def take(self, stem: str, ending: str) -> str:
        name = stem + ending
        wanted = self._key(name)
        while self._uses[self._key(name)]:
            self._uses[wanted] += 1
            name = f"{stem} ({self._uses[wanted]}){ending}"
        self._uses[self._key(name)] = 1
        return name

    def _key(self, name: str) -> str:
        return name.casefold() if self._ignore_case else name


def split_suffix(name: str) -> tuple[str, str]:
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix), suffix


def mask_names(names: Iterable[str]) -> dict[str, str]:
    """Each file's mask, `STEM_segmentation.png`. Stems that collide, in any letter case, keep their extension.

    A note or sheet beside a photograph (`a.json` and `a.jpg`) does not cost the photograph its plain name.
    """
    split = {name: split_suffix(name) for name in sorted(names)}
    files = Counter(stem.casefold() for stem, _ in split.values())
    images = Counter(stem.casefold() for stem, suffix in split.values() if suffix.lower() in IMAGE_SUFFIXES)
    unique = UniqueNames(ignore_case=True)
    masks = {}
    for name, (stem, suffix) in split.items():
        rivals = images if suffix.lower() in IMAGE_SUFFIXES else files
        masks[name] = unique.take(name if rivals[stem.casefold()] > 1 else stem, _MASK_ENDING)
    return masks


def heat_map_name(mask_name: str) -> str:
    return f"{mask_name.removesuffix(_MASK_ENDING)}_heat_map.jpg"
