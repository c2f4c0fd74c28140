"""Every measurement, declared once. The table, the API, search, exports, the portal and the docs derive from this."""

from dataclasses import dataclass
from typing import Literal

FEATURE_VERSION = 1
"""Raise it when any definition or the working copy changes; `cutis admin remeasure` then updates stored images."""

LOWER_BOUNDS = ("area_px", "area_mm2", "diameter_px", "diameter_mm")
"""Of a lesion that the frame cuts off, these still hold as "at least"."""

Group = Literal["Asymmetry", "Border", "Colour", "Size", "Shape"]
COLOURS = {
    "white": "White",
    "red": "Red",
    "light_brown": "Light brown",
    "dark_brown": "Dark brown",
    "blue_grey": "Blue-grey",
    "black": "Black",
}


@dataclass(frozen=True)
class Feature:
    name: str
    label: str
    unit: str
    decimals: int
    group: Group
    definition: str


def _group(group: Group, *rows: tuple[str, str, str, int, str]) -> list[Feature]:
    return [Feature(name, label, unit, decimals, group, text) for name, label, unit, decimals, text in rows]


# fmt: off
FEATURES = {feature.name: feature for feature in [
    *_group(
        "Size",
        ("area_px", "Area", "px²", 0, "A, the pixels inside the outline."),
        ("perimeter_px", "Perimeter", "px", 1, "p, the length of the outline with its pixel steps smoothed away."),
        ("diameter_px", "Longest diameter", "px", 1, "The greatest distance between two points of the outline."),
        ("area_mm2", "Area", "mm²", 2, "The area in square millimetres. It needs a calibration."),
        ("diameter_mm", "Longest diameter", "mm", 2, "The longest diameter in millimetres. It needs a calibration."),
        ("mean_diameter_px", "Mean diameter", "px", 1,
         "The mean of √(4A/π) and (D + d)/2, where D and d are the axes of the ellipse with the same moments."),
        ("equivalent_diameter_px", "Equivalent minor axis", "px", 1,
         "4A/(πD), the minor axis of an ellipse with this area and major axis. It is not the lesion's diameter."),
        ("axis_difference_px", "Axis difference", "px", 1, "D − d."),
        ("area_perimeter_ratio_px", "Area to perimeter", "px", 2, "A/p."),
        ("area_perimeter_product_px3", "Area times perimeter", "px³", 0, "A·p."),
    ),
    *_group(
        "Shape",
        ("smoothness", "Smoothness", "", 4, "4πA/p²: 1 for a disc, less for a long or ragged outline."),
        ("axis_ratio", "Axis ratio", "", 4, "D/d: 1 for a disc."),
        ("circularity", "Circularity", "", 4, "4πA/(D·p): π for a disc."),
        ("e_factor", "Normalised E-factor", "", 4,
         "The outline's length in pixel sides over 4√A, with the grid turned to give the least: 1 for a square."),
        ("solidity", "Solidity", "", 4, "The area over that of the convex hull: 1 without dents."),
        ("fractal_dimension", "Fractal dimension", "", 4,
         "By box counting on the outline, with boxes of 12% to 38% of the lesion's size: 1 for a smooth one."),
    ),
    *_group(
        "Asymmetry",
        ("asymmetry", "Asymmetry", "", 4,
         "Outline, colour and structure together, as the mean over the two most symmetric perpendicular axes. "
         "0 is a perfect mirror image."),
        ("asymmetry_axes", "Asymmetric axes", "of 2", 0, "How many of those two axes score above 1."),
        ("asymmetry_outline", "Asymmetry of outline", "", 4,
         "The share of the lesion that its mirror image does not cover."),
        ("asymmetry_colour", "Asymmetry of colour", "ΔE", 3,
         "The root mean square CIELAB difference between mirrored points."),
        ("asymmetry_structure", "Asymmetry of structure", "L*", 3,
         "The root mean square difference between mirrored points in the strength of fine texture."),
        ("axis_angle_deg", "Angle of the first axis", "°", 1,
         "The more symmetric axis, clockwise from horizontal, 0 to 180. Both axes pass through the centroid."),
    ),
    *_group(
        "Border",
        ("border_irregularity", "Border irregularity", "", 4,
         "The perimeter over that of an ellipse with the same area and axis ratio: 1 for any ellipse."),
        ("abrupt_eighths", "Abrupt eighths", "of 8", 0,
         "In how many eighths of the border the pigment ends abruptly. Not validated against clinicians."),
        *((f"abrupt_eighth_{n}", f"Eighth {n} is abrupt", "", 0,
           f"1 if the pigment ends abruptly between {45 * n - 45}° and {45 * n}° clockwise from the first axis.")
          for n in range(1, 9)),
    ),
    *_group(
        "Colour",
        ("colour_count", "Colours", "of 6", 0,
         "How many clinical colours are present: a brown from 8% of the lesion, any other from 1%. At least 1."),
        *((f"share_{name}", label, "share", 4,
           f"The share of the lesion, without its rim, that is {label.lower()}, judged against the skin around it.")
          for name, label in COLOURS.items()),
        *((f"{name}_{statistic}", f"{label} {symbol}", "CIELAB", 2, f"The {words} of {symbol} inside the lesion.")
          for statistic, label, words in (("mean", "Mean", "mean"), ("sd", "Spread of", "standard deviation"))
          for name, symbol in (("lightness", "L*"), ("a", "a*"), ("b", "b*"))),
        ("skin_contrast", "Contrast with skin", "ΔE", 2,
         "The CIELAB distance between the lesion's mean colour and the median of the skin around it."),
    ),
]}
# fmt: on
