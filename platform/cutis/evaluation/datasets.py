"""Data sets as they are published: images, masks or LabelMe files named after them, and tables of labels."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cutis import pipeline
from cutis.arrays import Mask, Size
from cutis.errors import CutisError, RejectedImageError
from cutis.evaluation.labels import Labels, read_labels
from cutis.intake.entries import Entry
from cutis.intake.masks import read_mask
from cutis.intake.names import IMAGE_SUFFIXES, split_suffix
from cutis.intake.pairing import named_as_mask, pair_masks
from cutis.intake.paths import collect
from cutis.intake.photos import Photo

# ISIC's superpixels and attribute maps, and PH2's colour regions.
_NOT_PHOTOGRAPHS = re.compile(r"_superpixels\.|_attribute_|_roi/", re.IGNORECASE)
_SPLIT_FOLDERS = {
    name: re.compile(rf"(?<![a-z])({spellings})(set|data|images)?(?![a-z])", re.IGNORECASE)
    for name, spellings in (
        ("train", "train|training"),
        ("validation", "val|valid|validation"),
        ("test", "test|testing"),
    )
}
_VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Example:
    image: Entry
    mask: Entry | None
    labels: Labels

    @property
    def split(self) -> str | None:
        place = f"{self.labels['split']}/" if self.labels.get("split") else self.image.name
        for folder in reversed(place.split("/")[:-1]):
            if len(named := [name for name, pattern in _SPLIT_FOLDERS.items() if pattern.search(folder)]) == 1:
                return named[0]
        if self.labels.get("split"):
            raise CutisError(
                f"The split of {self.image.name} is {self.labels['split']}, not train, validation or test."
            )
        return None

    @property
    def group(self) -> str:
        """Images of one group are too alike to lie on both sides of a split."""
        return (self.labels.get("patient") or self.labels.get("lesion") or self.image.name).casefold()

    def read_photo(self) -> Photo:
        try:
            return pipeline.read_photo(self.image.read())
        except RejectedImageError as error:
            raise CutisError(f"{self.image.name}: {error}") from error

    def read_mask(self, size: Size) -> Mask:
        """`size` is the image's. A classifier's examples need no mask, and then get an empty one."""
        try:
            return read_mask(self.mask.read(), size) if self.mask else np.zeros(size[::-1], bool)
        except RejectedImageError as error:
            raise CutisError(f"The mask of {self.image.name}: {error}") from error


def read_examples(data: Path, classes: tuple[str, ...] | None = None) -> list[Example]:
    """In name order, from a folder or a zip. With `classes`, those of these classes; otherwise all, with masks."""
    with collect([data]) as entries:
        by_name = {entry.name: entry for entry in entries if not _NOT_PHOTOGRAPHS.search(entry.name)}
        labels = read_labels(entries, data.resolve().parent / "labels.csv")
    masks = set(filter(named_as_mask, by_name))
    images = [name for name in by_name if name not in masks and split_suffix(name)[1].lower() in IMAGE_SUFFIXES]
    if not images:
        raise CutisError(f"There are no images in {data}.")
    if shared := [stem for stem, uses in Counter(map(_stem, images)).items() if uses > 1 and stem in labels]:
        raise CutisError(f"Several images are named {shared[0]}, so its labels could be anyone's. Rename them.")
    pairs = pair_masks(images, masks)
    examples = [
        Example(by_name[name], by_name.get(pairs.get(name, "")), labels.get(_stem(name), {})) for name in images
    ]
    return _of_classes(examples, classes) if classes else _with_masks(examples)


def _stem(name: str) -> str:
    return split_suffix(name.rpartition("/")[2])[0].casefold()


def _with_masks(examples: list[Example]) -> list[Example]:
    # In a clinic's research export. A model must not learn from outlines that no person has seen.
    trusted = [one for one in examples if one.labels.get("review") != "unreviewed"]
    if not trusted:
        raise CutisError("None of these outlines has been approved or corrected by a person.")
    if missing := [one.image.name for one in trusted if not one.mask]:
        raise CutisError(
            f"{len(missing)} of {len(trusted)} images have no mask, or several. The first is {missing[0]}."
        )
    return trusted


def _of_classes(examples: list[Example], classes: tuple[str, ...]) -> list[Example]:
    chosen = [one for one in examples if _class_of(one.labels, classes)]
    if not chosen:
        raise CutisError(f"No image is labelled as one of {', '.join(classes)}. Give a table with `image` and `dx`.")
    return chosen


def _class_of(labels: Labels, classes: tuple[str, ...]) -> str | None:
    return next((name for key in ("dx", "diagnosis") if (name := _short(labels.get(key, ""))) in classes), None)


def _short(diagnosis: str) -> str:
    return diagnosis.casefold().replace("squamous cell carcinoma", "scc")


def class_index(labels: Labels, classes: tuple[str, ...]) -> int:
    return classes.index(_class_of(labels, classes) or "")


def training_and_validation(examples: list[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """The data's own split if it has one, or else a fifth of its patients or lesions. Test images are left out."""
    tested = {one.group for one in examples if one.split == "test"}
    usable = [one for one in examples if one.group not in tested]
    held_out = {one.group for one in usable if one.split == "validation"}
    if not held_out:
        groups = sorted({one.group for one in usable}, key=lambda key: hashlib.sha256(f"{seed}{key}".encode()).digest())
        held_out = set(groups[: max(1, round(_VALIDATION_SHARE * len(groups)))])
    training = [one for one in usable if one.group not in held_out]
    if not training:
        raise CutisError("There is nothing to train on: it takes images of at least two patients or lesions.")
    return training, [one for one in usable if one.group in held_out]
