import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import features as benchmark
from cutis.evaluation.datasets import read_examples
from cutis.evaluation.metrics import auc
from cutis.features.catalogue import FEATURES
from cutis.features.lesion import measure_lesion
from cutis.segmentation.outline import largest_part

SKIN = (214, 176, 158)
PAINTS = {
    "white": (235, 228, 225),
    "red": (200, 60, 85),
    "light_brown": (176, 124, 88),
    "dark_brown": (96, 58, 38),
    "blue_grey": (98, 108, 128),
    "black": (24, 18, 18),
}
Y, X = np.mgrid[-192:192, -256:256] + 0.5
DISC = np.hypot(X, Y) < 110


def painted(*regions):
    pixels = np.full((384, 512, 3), SKIN, np.uint8)
    for region, paint in regions:
        pixels[region] = PAINTS[paint]
    return pixels


@pytest.mark.parametrize("colour", PAINTS)
@pytest.mark.parametrize("light", [(1, 1, 1), (0.7, 0.7, 0.7), (0.8, 0.9, 1.05)])
def test_each_colour_is_named_under_any_light(colour, light):
    found = measure_lesion((painted((DISC, colour)) * np.array(light)).astype(np.uint8), DISC)
    assert (found["colour_count"], found[f"share_{colour}"]) == (1, 1)


def test_colours_are_counted_and_shared():
    found = measure_lesion(painted((DISC, "light_brown"), (DISC & (X > 0), "blue_grey"), (DISC & (Y > 0), "red")), DISC)
    assert found["colour_count"] == 3
    shares = found["share_light_brown"], found["share_blue_grey"], found["share_red"]
    assert shares == pytest.approx((0.25, 0.25, 0.5), abs=0.03)


def test_hair_glare_and_dark_corners_change_nothing():
    clean = painted((DISC, "light_brown"))
    cluttered = clean.copy()
    cluttered[np.hypot(X, Y) > 150] = 4
    for offset in (0, 40, 90):
        cv2.line(cluttered, (60 + offset, 30), (330 + offset, 370), (20, 15, 12), 3)
    for place in ((300, 150), (200, 230)):
        cv2.circle(cluttered, place, 6, (255, 255, 255), -1)
    found, expected = measure_lesion(cluttered, DISC), measure_lesion(clean, DISC)
    assert (found["colour_count"], found["asymmetry_axes"]) == (1, 0)
    assert found["lightness_mean"] == pytest.approx(expected["lightness_mean"], abs=1)
    assert found["skin_contrast"] == pytest.approx(expected["skin_contrast"], abs=1)


def test_axes_count_outline_and_colour():
    ellipse = np.hypot(X / 150, Y / 80) < 1
    assert measure_lesion(painted((ellipse, "dark_brown")), ellipse)["asymmetry"] < 0.15

    half_dark = measure_lesion(painted((ellipse, "light_brown"), (ellipse & (X > 0), "black")), ellipse)
    assert half_dark["asymmetry_axes"] == 1
    assert min(half_dark["axis_angle_deg"], 180 - half_dark["axis_angle_deg"]) < 3

    hook = ((abs(X) < 150) & (abs(Y + 70) < 35)) | ((abs(X + 115) < 35) & (abs(Y) < 105))
    assert measure_lesion(painted((hook, "dark_brown")), hook)["asymmetry_axes"] == 2


def test_texture_on_one_side_is_asymmetry_of_structure():
    plain = painted((DISC, "light_brown"))
    netted = plain + (25 * np.sin(X / 2.5) * np.sin(Y / 2.5) * (DISC & (X > 0)))[..., None]
    before, after = measure_lesion(plain, DISC), measure_lesion(netted.astype(np.uint8), DISC)
    assert after["asymmetry_structure"] > 0.3 > 3 * before["asymmetry_structure"]
    assert after["asymmetry_colour"] < 1.5


def test_eighths_are_abrupt_only_where_the_pigment_ends_sharply():
    sharp = painted((DISC, "dark_brown"))
    soft = cv2.GaussianBlur(sharp, (0, 0), 22)
    assert measure_lesion(sharp, DISC)["abrupt_eighths"] == 8
    assert measure_lesion(soft, DISC)["abrupt_eighths"] == 0
    found = measure_lesion(np.where((X > 0)[..., None], sharp, soft), DISC)
    middles = np.radians(found["axis_angle_deg"] + 22.5 + 45 * np.arange(8))
    assert [found[f"abrupt_eighth_{n}"] for n in range(1, 9)] == list(np.cos(middles) > 0)


def test_millimetres_need_a_calibration():
    pixels = painted((DISC, "dark_brown"))
    assert "diameter_mm" not in measure_lesion(pixels, DISC)
    found = measure_lesion(pixels, DISC, scale=2, mm_per_pixel=0.01)
    assert (found["diameter_mm"], found["area_mm2"]) == pytest.approx((4.4, np.pi * 2.2**2), rel=0.005)
    assert set(found) == set(FEATURES)


def test_what_a_mask_cannot_give_is_left_out():
    pixels = painted((DISC, "dark_brown"))
    assert measure_lesion(pixels, X > 999) == {}
    assert measure_lesion(pixels, (X == 0.5) & (Y == 0.5)) == {}
    whole_frame = measure_lesion(pixels, X < 999)
    assert whole_frame == {"area_px": 512 * 384, "diameter_px": pytest.approx(640, rel=0.03)}


@given(st.lists(st.tuples(*[st.integers(-20, 530)] * 4, st.integers(1, 60)), max_size=5), st.integers(0, 255))
def test_any_mask_gives_finite_numbers_or_none(strokes, brightness):
    drawing = np.zeros((384, 512), np.uint8)
    for x0, y0, x1, y1, width in strokes:
        cv2.line(drawing, (x0, y0), (x1, y1), 1, width)
    mask, _ = largest_part(drawing > 0)
    found = measure_lesion(np.minimum(painted((DISC, "red")), np.uint8(brightness)), mask)
    assert np.isfinite(list(found.values())).all()
    assert found.get("area_px", 0) in (0, mask.sum())


def test_real_lesions_keep_their_features_when_the_camera_moves(data):
    figures = benchmark.steadiness(read_examples(data / "isic2017/validation")[::3])
    for move in ("90°", "mirror", "double"):
        assert {name for name in benchmark.SCALE_FREE if figures[name][move] >= 0.03} == set()
        assert {name for name in benchmark.COUNTS if figures[name][move] < 0.9} == set()


@pytest.mark.parametrize("source", ["isic2017", "ham10000"])
def test_melanomas_are_more_asymmetric_and_colourful_than_nevi(data, source):
    rows, melanoma = benchmark.melanoma_against_nevus(read_examples(data / source / "validation"))
    assert auc(melanoma, np.nan_to_num(benchmark.column(rows, "asymmetry"))) > 0.65
    colours = benchmark.column(rows, "colour_count")
    assert np.nanmean(colours[melanoma]) > np.nanmean(colours[~melanoma])
