from pathlib import Path

import numpy as np
import pytest

from cutis.demo import draw_lesion
from cutis.errors import RejectedImageError
from cutis.intake.entries import Entry
from cutis.intake.masks import pair_masks, read_mask
from tests.helpers import SIZE, encoded

PIXELS, MASK = draw_lesion(2, SIZE)
ONES = MASK.astype(np.uint8)


@pytest.mark.parametrize(
    "content",
    [
        encoded(MASK, "PNG"),
        encoded(ONES, "PNG"),
        encoded(ONES * 255, "JPEG"),
        encoded(ONES.astype(np.uint16) * 65535, "PNG"),
        encoded(ONES[..., None] * np.uint8([128, 0, 0]), "PNG"),
        encoded(ONES[..., None] * np.uint8([0, 0, 0, 255]), "PNG"),
    ],
    ids=["1-bit", "0 and 1", "JPEG", "16-bit", "red", "black on transparent"],
)
def test_masks_read_alike(content):
    assert (read_mask(content) == MASK).all()


def test_a_photograph_is_not_taken_for_a_mask():
    with pytest.raises(RejectedImageError, match="many shades"):
        read_mask(encoded(PIXELS))


def test_masks_pair_by_name_and_never_by_guess():
    masks = ["a_segmentation.png", "B_mask.PNG", "c.png", "one/d_lesion.bmp", "e.png", "f.jpg_segmentation.png"]
    images = ["a.jpg", "b.jpg", "deep/c.jpg", "one/d.jpg", "two/d.jpg", "one/e.jpg", "two/e.jpg", "f.jpg", "f.png"]
    pairs = pair_masks(images, [Entry(name, Path(name)) for name in masks])
    assert {name: mask.name for name, mask in pairs.items()} == {
        "a.jpg": "a_segmentation.png",
        "b.jpg": "B_mask.PNG",
        "deep/c.jpg": "c.png",
        "one/d.jpg": "one/d_lesion.bmp",
        "f.jpg": "f.jpg_segmentation.png",
    }
