"""Folders of images with reference masks: `images/NAME.jpg`, `masks/NAME_segmentation.png` and `labels.csv`."""

from dataclasses import dataclass
from pathlib import Path

from cutis.arrays import Mask
from cutis.errors import CutisError
from cutis.intake.cells import read_table
from cutis.intake.masks import read_mask
from cutis.models.classes import CLASSES


@dataclass(frozen=True)
class Example:
    image: Path
    mask: Path
    labels: dict[str, str]

    def read_mask(self) -> Mask:
        return read_mask(self.mask.read_bytes())


def read_examples(folder: Path) -> list[Example]:
    """The folder's examples in name order. `labels.csv` may lie in the folder or, shared by splits, above it."""
    images = sorted(path for path in folder.glob("images/*") if not path.name.startswith("."))
    if not images:
        raise CutisError(f"{folder} has no images/ folder with images in it.")
    labels = _read_labels(folder)
    examples = [
        Example(image, folder / "masks" / f"{image.stem}_segmentation.png", labels.get(image.stem, {}))
        for image in images
    ]
    if missing := [example.mask for example in examples if not example.mask.is_file()]:
        raise CutisError(f"{len(missing)} of {len(images)} images have no mask. The first missing one is {missing[0]}.")
    return examples


def _read_labels(folder: Path) -> dict[str, dict[str, str]]:
    for sheet in (folder / "labels.csv", folder.resolve().parent / "labels.csv"):
        if sheet.is_file():
            table = read_table(
                sheet.read_bytes(), lambda cells: "image" in map(str.casefold, cells), f"{sheet} has no column `image`."
            )
            keys = [title.casefold() for title in table.header]
            rows = (dict(zip(keys, cells, strict=True)) for _, cells in table.rows)
            return {row["image"]: row for row in rows}
    return {}


def class_index(labels: dict[str, str]) -> int:
    if labels.get("dx") not in CLASSES:
        raise CutisError(f"Each image needs a dx in labels.csv, one of {', '.join(CLASSES)}.")
    return list(CLASSES).index(labels["dx"])
