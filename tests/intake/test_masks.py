import json

import numpy as np
import pytest

from cutis.demo import draw_lesion
from cutis.errors import RejectedImageError
from cutis.intake.masks import read_mask
from cutis.intake.pairing import pair_masks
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


@pytest.mark.parametrize("gain", [1, 1.5])
@pytest.mark.parametrize("radius", [0.05, 0.24])
def test_a_photograph_is_not_taken_for_a_mask(gain, radius):
    pixels = (draw_lesion(2, SIZE, radius)[0] * gain).clip(0, 255).astype(np.uint8)
    with pytest.raises(RejectedImageError, match="many shades"):
        read_mask(encoded(pixels))


@pytest.mark.parametrize(
    ("shape", "area"),
    [
        ({"points": [[10, 10], [110, 10], [10, 110]]}, 5000),
        ({"shape_type": "rectangle", "points": [[109, 59], [10, 10]]}, 5000),
        ({"shape_type": "circle", "points": [[150, 150], [150, 250]]}, 31416),
        ({"shape_type": "line", "points": [[0, 0], [99, 99]]}, 0),
    ],
)
def test_labelme_shapes_are_filled(shape, area):
    content = json.dumps({"shapes": [shape], "imageWidth": 400, "imageHeight": 300}).encode("utf-8-sig")
    assert read_mask(content, SIZE).sum() == pytest.approx(area, rel=0.04)


def test_each_folders_masks_stay_with_its_images():
    images, masks = ["1/images/a.jpg", "2/images/a.jpg"], ["2/masks/a.png", "1/masks/a.png"]
    assert pair_masks(images, masks) == dict(zip(images, masks[::-1], strict=True))


def test_masks_pair_by_name_and_never_by_guess():
    masks = ["a_segmentation.png", "B_mask.PNG", "c.png", "one/d_lesion.bmp", "e.png", "f.jpg_segmentation.png"]
    images = ["a.jpg", "b.jpg", "deep/c.jpg", "one/d.jpg", "two/d.jpg", "one/e.jpg", "two/e.jpg", "f.jpg", "f.png"]
    pairs = pair_masks(images, masks)
    assert pairs == {
        "a.jpg": "a_segmentation.png",
        "b.jpg": "B_mask.PNG",
        "deep/c.jpg": "c.png",
        "one/d.jpg": "one/d_lesion.bmp",
        "f.jpg": "f.jpg_segmentation.png",
    }
