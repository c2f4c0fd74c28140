import cv2
import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy.special import ellipe

from cutis.features.geometry import Geometry
from cutis.features.shape import shape_features


def frame(degrees=0):
    y, x = np.mgrid[:512, :512] - 255.3
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return x * cos + y * sin, y * cos - x * sin


def shape(mask, scale=1):
    return shape_features(Geometry.of(mask), scale)


@pytest.mark.parametrize("radius", [20, 40, 100, 240])
def test_a_disc(radius):
    found = shape(np.hypot(*frame()) <= radius)
    area, perimeter = np.pi * radius**2, 2 * np.pi * radius
    expected = dict.fromkeys(["smoothness", "axis_ratio", "solidity", "fractal_dimension", "border_irregularity"], 1)
    expected |= dict.fromkeys(["diameter_px", "mean_diameter_px", "equivalent_diameter_px"], 2 * radius)
    expected |= {"area_px": area, "perimeter_px": perimeter, "circularity": np.pi, "e_factor": 2 / np.sqrt(np.pi)}
    expected |= {"area_perimeter_ratio_px": area / perimeter, "area_perimeter_product_px3": area * perimeter}
    assert found.pop("axis_difference_px") < 0.3
    assert found == approx(expected, rel=0.015)


@pytest.mark.parametrize("degrees", [0, 17, 45, 100])
def test_an_ellipse(degrees):
    x, y = frame(degrees)
    found = shape(np.hypot(x / 160, y / 80) <= 1)
    expected = {"axis_ratio": 2, "diameter_px": 320, "equivalent_diameter_px": 160, "axis_difference_px": 160}
    expected |= {"perimeter_px": 4 * 160 * ellipe(0.75), "border_irregularity": 1}
    assert {name: found[name] for name in expected} == approx(expected, rel=0.01)


@pytest.mark.parametrize("degrees", [0, 10, 45])
def test_a_square(degrees):
    found = shape(np.maximum(*map(abs, frame(degrees))) < 100)
    expected = {"perimeter_px": 800, "diameter_px": 200 * np.sqrt(2), "e_factor": 1, "smoothness": np.pi / 4}
    assert {name: found[name] for name in expected} == approx(expected, rel=0.03)


def test_a_koch_snowflake():
    corners = 200 * np.exp(2j * np.pi * np.arange(4) / 3)
    for _ in range(5):
        start, third = corners[:-1], np.diff(corners) / 3
        tip = start + third + third * np.exp(-1j * np.pi / 3)
        corners = np.append(np.column_stack([start, start + third, tip, start + 2 * third]), corners[0])
    mask = np.zeros((512, 512), np.uint8)
    cv2.fillPoly(mask, [(np.column_stack([corners.real, corners.imag]) + 256).round().astype(np.int32)], 1)
    found = shape(mask > 0)
    assert found["fractal_dimension"] == approx(np.log(4) / np.log(3), abs=0.03)
    assert found["solidity"] == approx(0.8, abs=0.03)


def test_sizes_are_in_the_originals_pixels():
    found = shape(np.hypot(*frame()) <= 100, scale=8)
    assert (found["diameter_px"], found["area_px"]) == approx((1600, np.pi * 800**2), rel=0.005)
