"""Pictures for people: previews, and what each of A, B, C and D measured, drawn on the photograph."""

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np

from cutis.arrays import Floats, Mask, Pixels, Size
from cutis.features.catalogue import COLOURS
from cutis.features.colour import NO_COLOUR, colour_labels
from cutis.features.geometry import Geometry, Points, longest_chord
from cutis.features.lesion import LEAST_AREA
from cutis.features.patch import Patch
from cutis.grids import fit, from_network, resize, size_of

View = Literal["outline", "asymmetry", "border", "colour", "diameter"]
Features = dict[str, float]

PREVIEW_SIDE = 1024
SWATCHES = dict(
    zip(
        COLOURS, [(255, 255, 255), (228, 26, 58), (232, 170, 92), (112, 58, 20), (84, 140, 214), (0, 0, 0)], strict=True
    )
)
_CYAN, _ORANGE, _SHADOW = (0, 229, 255), (255, 145, 0), (16, 24, 32)


def encode_jpeg(pixels: Pixels, quality: int = 88) -> bytes:
    """From bare pixels, so it carries no EXIF, GPS or DICOM identity."""
    return cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[
        1
    ].tobytes()


def needs_preview(size: Size) -> bool:
    """A smaller original decodes as quickly as its preview would."""
    return max(size) > PREVIEW_SIDE


def preview_picture(pixels: Pixels) -> bytes:
    return encode_jpeg(resize(pixels, fit(size_of(pixels), min(PREVIEW_SIDE, max(size_of(pixels))))))


def regions_picture(pixels: Pixels, regions: Mask) -> bytes:
    """Every lesion that was found, for a person to pick from."""
    drawing = _Drawing(resize(pixels, fit(size_of(pixels), PREVIEW_SIDE)), pixels, regions, {})
    for contour in cv2.findContours(regions.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        drawing.line(contour[:, 0].astype(float), _ORANGE, closed=True)
    return encode_jpeg(drawing.canvas)


def heat_map_picture(pixels: Pixels, heat_map: Floats) -> bytes:
    heat = from_network(heat_map, size_of(pixels))
    colours = cv2.applyColorMap((heat * 255).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
    return encode_jpeg((0.5 * pixels + 0.5 * colours).astype(np.uint8))


def explanation_picture(view: View, pixels: Pixels, mask: Mask, features: Features, longest_side: int) -> bytes:
    """`pixels` may have any size; `mask` is on the working grid, and `features` are its stored measurements."""
    drawing = _Drawing(resize(pixels, fit(size_of(pixels), longest_side)), pixels, mask, features)
    if np.count_nonzero(mask) >= LEAST_AREA:
        geometry = Geometry.of(mask)
        _VIEWS[view](drawing, geometry)
    return encode_jpeg(drawing.canvas)


class _Drawing:
    def __init__(self, canvas: Pixels, pixels: Pixels, mask: Mask, features: Features) -> None:
        self.canvas, self.pixels, self.mask, self.features = canvas.copy(), pixels, mask, features
        self.scale = canvas.shape[1] / mask.shape[1]

    def line(self, points: Points, colour: tuple[int, int, int], closed: bool = False, weight: int = 1) -> None:
        sixteenths = [(((points + 0.5) * self.scale - 0.5) * 16).round().astype(np.int32)]
        width = weight * max(2, round(self.scale))
        for ink, thickness in ((_SHADOW, width + 2), (colour, width)):
            cv2.polylines(self.canvas, sixteenths, closed, ink, thickness, cv2.LINE_AA, shift=4)

    def outline(self, geometry: Geometry) -> None:
        self.line(geometry.border, _CYAN, closed=True)

    def asymmetry(self, geometry: Geometry) -> None:
        self.outline(geometry)
        if "asymmetry" not in self.features:
            return
        for axis in (0, 1):
            direction = _direction(np.radians(self.features["axis_angle_deg"] + 90 * axis))
            along = (geometry.border - geometry.centre) @ direction
            ends = geometry.centre + np.outer([along.min() - 10, along.max() + 10], direction)
            asymmetric = self.features["asymmetry_axes"] >= 2 - axis
            self.line(ends, _ORANGE if asymmetric else _CYAN, weight=1 + asymmetric)

    def border(self, geometry: Geometry) -> None:
        self.outline(geometry)
        if "abrupt_eighths" not in self.features:
            return
        offsets = geometry.border - geometry.centre
        angles = np.arctan2(offsets[:, 1], offsets[:, 0]) - np.radians(self.features["axis_angle_deg"])
        eighths = (angles % (2 * np.pi) // (np.pi / 4)).astype(int) % 8
        for run in np.split(np.arange(len(eighths)), np.flatnonzero(np.diff(eighths)) + 1):
            if self.features[f"abrupt_eighth_{eighths[run[0]] + 1}"]:
                self.line(geometry.border[run], _ORANGE, weight=2)
        for start in np.flatnonzero(eighths != np.roll(eighths, 1)):
            outward = offsets[start] / np.linalg.norm(offsets[start])
            self.line(geometry.border[start] + np.outer([-6, 10], outward), _CYAN)

    def colour(self, geometry: Geometry) -> None:
        patch = Patch.of(resize(self.pixels, size_of(self.mask)), self.mask, geometry)
        if "colour_count" in self.features and (labelled := colour_labels(patch)):
            region, labels = labelled
            painted = np.full(patch.cover.shape, NO_COLOUR, np.uint8)
            painted[region] = labels
            on_canvas = cv2.warpAffine(
                painted,
                patch.affine / [self.scale, self.scale, 1],
                size_of(self.canvas),
                flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,
                borderValue=(NO_COLOUR,),
            )
            for index, swatch in enumerate(SWATCHES.values()):
                self.canvas[on_canvas == index] = swatch
        self.outline(geometry)

    def diameter(self, geometry: Geometry) -> None:
        self.outline(geometry)
        self.line(longest_chord(geometry.border), _ORANGE, weight=2)


def _direction(angle: float) -> Points:
    return np.array([np.cos(angle), np.sin(angle)])


_VIEWS: dict[View, Callable[[_Drawing, Geometry], None]] = {
    "outline": _Drawing.outline,
    "asymmetry": _Drawing.asymmetry,
    "border": _Drawing.border,
    "colour": _Drawing.colour,
    "diameter": _Drawing.diameter,
}
