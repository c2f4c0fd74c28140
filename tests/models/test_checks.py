import cv2
import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageDraw

from cutis.concerns import Concern, Status
from cutis.demo import draw_lesion
from cutis.intake.facts import Facts
from cutis.pipeline import Context
from cutis.segmentation.outline import given_outline
from cutis.segmentation.overlap import jaccard
from tests.helpers import encoded

PIXELS, MASK = draw_lesion(4)


def document():
    page = Image.new("RGB", (620, 877), (245, 241, 232))
    for line in range(30):
        ImageDraw.Draw(page).text((50, 50 + 25 * line), "Referral letter, second page of two. " * 2, fill=(20, 20, 40))
    return page


def two_lesions():
    return np.hstack([draw_lesion(4, (384, 576), radius=0.27)[0], draw_lesion(4, (384, 576), radius=0.25)[0][:, ::-1]])


def grainy(pixels):
    return (pixels + np.random.default_rng(0).normal(0, 3, (*MASK.shape, 1))).clip(0, 255).astype(np.uint8)


def through_a_dermatoscope(centre):
    field = cv2.circle(np.zeros(MASK.shape, np.float32), (centre, 288), 330, 1, -1)
    return (PIXELS * cv2.blur(field, (9, 9))[..., None]).astype(np.uint8)


def test_a_round_field_cuts_off_only_a_lesion_that_reaches_its_rim(pipeline):
    whole, cut = (pipeline.analyze(encoded(through_a_dermatoscope(centre))) for centre in (384, 120))
    assert Concern.CUT_OFF not in whole.concerns
    assert Concern.CUT_OFF in cut.concerns


@pytest.mark.parametrize("picture", [PIXELS, grainy(PIXELS)], ids=["clean", "grainy"])
def test_a_clear_lesion_is_outlined_without_concerns(pipeline, picture):
    result = pipeline.analyze(encoded(picture))
    assert (result.status, result.reason) == (Status.OK, "")
    assert result.outline.confidence > 0.75


def test_a_portrait_gets_the_outline_of_its_landscape(pipeline):
    upright, turned = (pipeline.analyze(encoded(one, "PNG")) for one in (PIXELS, PIXELS.swapaxes(0, 1).copy()))
    assert jaccard(upright.outline.mask, turned.outline.mask.T) > 0.99


@pytest.mark.parametrize(
    ("picture", "concern"),
    [
        (cv2.GaussianBlur(PIXELS, (0, 0), 6), Concern.BLURRED),
        (grainy(cv2.GaussianBlur(PIXELS, (0, 0), 6)), Concern.BLURRED),
        (PIXELS // 5, Concern.TOO_DARK),
        (cv2.convertScaleAbs(PIXELS, alpha=2.2), Concern.TOO_BRIGHT),
        (PIXELS[:, 330:], Concern.CUT_OFF),
        (two_lesions(), Concern.SEVERAL_LESIONS),
        (PIXELS[..., 1], Concern.GREYSCALE),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_poor_picture_needs_review_and_says_why(pipeline, picture, concern):
    result = pipeline.analyze(encoded(picture))
    assert concern in result.concerns
    assert result.status == Status.NEEDS_REVIEW
    assert ("colour_count" in result.features) == (concern != Concern.GREYSCALE)


@pytest.mark.parametrize(
    "picture",
    [
        skimage.data.chelsea(),
        skimage.data.coffee(),
        skimage.data.astronaut(),
        skimage.data.page(),
        document(),
        draw_lesion(5, radius=0)[0],
        np.full((300, 400, 3), 128, np.uint8),
        np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8),
    ],
    ids=["cat", "coffee", "astronaut", "page", "letter", "bare skin", "blank", "noise"],
)
def test_a_picture_without_a_lesion_is_neither_measured_nor_classified(pipeline, picture):
    result = pipeline.analyze(encoded(picture), classify=True)
    assert result.concerns & {Concern.NOT_SKIN, Concern.NO_LESION}
    assert (result.status, result.features, result.estimate) == (Status.NEEDS_REVIEW, {}, None)


@pytest.mark.parametrize("facts", [Facts(image_type="clinical"), Facts(skin_type=5), Facts(skin_type=6)])
def test_what_was_not_validated_is_marked(pipeline, facts):
    result = pipeline.analyze(encoded(PIXELS), Context(facts))
    assert result.status == Status.NEEDS_REVIEW
    assert "outside what was validated" in result.reason


def test_a_given_mask_that_is_not_one_solid_region_says_so():
    y, x = np.ogrid[-100:100, -100:100]
    assert given_outline((np.hypot(x, y) < 80) & (np.hypot(x, y) > 50)).concerns == {Concern.HOLES_FILLED}
    specks = (x % 20 < 8) & (y % 20 < 8)
    assert Concern.SEVERAL_LESIONS in given_outline(specks | (np.hypot(x, y) < 30)).concerns
