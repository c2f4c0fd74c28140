"""Size and shape, from the outline alone. docs/features.md gives the source of each formula."""

import cv2
import numpy as np

from cutis.features.geometry import Geometry, Points, longest_chord, transformed

_BOX_COUNTING_RADIUS = 96
_BOX_SIDES = (24, 36, 48, 72)


def shape_features(geometry: Geometry, scale: float = 1) -> dict[str, float]:
    """`scale` is the original's pixels for each pixel of the mask."""
    steps = np.diff(geometry.border, axis=0, append=geometry.border[:1]) * scale
    area = geometry.area * scale**2
    perimeter = float(np.linalg.norm(steps, axis=1).sum())
    major, minor = geometry.major_axis * scale, geometry.minor_axis * scale
    start, end = longest_chord(geometry.border)
    border = geometry.border.astype(np.float32)
    return {
        "area_px": area,
        "perimeter_px": perimeter,
        "diameter_px": float(np.linalg.norm(end - start)) * scale,
        "mean_diameter_px": (np.sqrt(4 * area / np.pi) + (major + minor) / 2) / 2,
        "equivalent_diameter_px": 4 * area / (np.pi * major),
        "axis_difference_px": major - minor,
        "area_perimeter_ratio_px": area / perimeter,
        "area_perimeter_product_px3": area * perimeter,
        "smoothness": min(1, 4 * np.pi * area / perimeter**2),
        "axis_ratio": major / minor,
        "circularity": 4 * np.pi * area / (major * perimeter),
        "e_factor": _least_pixel_sides(steps) / (4 * np.sqrt(area)),
        "solidity": min(1, cv2.contourArea(border) / cv2.contourArea(cv2.convexHull(border))),
        "fractal_dimension": _box_counting_dimension(geometry),
        "border_irregularity": perimeter / _ellipse_perimeter(area, major / minor),
    }


def _least_pixel_sides(steps: Points) -> float:
    """Pixel sides add up to |dx| + |dy|, which changes as the camera turns; the least over all turns does not."""
    angles = np.linspace(0, np.pi, 90, endpoint=False)
    along = abs(steps @ np.array([np.cos(angles), np.sin(angles)])).sum(0)
    return float(along.reshape(2, -1).sum(0).min())


def _ellipse_perimeter(area: float, axis_ratio: float) -> float:
    """Ramanujan's first approximation."""
    b = np.sqrt(area / (np.pi * axis_ratio))
    a = b * axis_ratio
    return float(np.pi * (3 * (a + b) - np.sqrt((3 * a + b) * (a + 3 * b))))


def _box_counting_dimension(geometry: Geometry) -> float:
    """The count of boxes is averaged over every offset of the grid: that is the area swept by a box, over its own."""
    affine, side = geometry.to_own_frame(_BOX_COUNTING_RADIUS, margin=max(_BOX_SIDES) / 2 + 4)
    drawing = np.zeros((side, side), np.uint8)
    cv2.polylines(
        drawing, [transformed(geometry.fine_border, affine).round().astype(np.int32)], True, (1,), 1, cv2.LINE_4
    )
    counts = [cv2.countNonZero(cv2.dilate(drawing, np.ones((box, box), np.uint8))) / box**2 for box in _BOX_SIDES]
    return float(-np.polyfit(np.log(_BOX_SIDES), np.log(counts), 1)[0])
