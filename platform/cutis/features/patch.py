"""The lesion and the skin around it in the lesion's own frame, with what is not skin marked."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from cutis.arrays import Floats, Mask, Pixels
from cutis.features.geometry import Geometry, transformed

RADIUS = 48
"""A lesion in its patch has the area of a disc of this radius."""
_SKIN_RING = (0.12 * RADIUS, 0.5 * RADIUS)
_LEAST_SKIN = 60
_HAIR_CONTRAST = 9
_BLACK_FIELD = 18


@dataclass(frozen=True)
class Patch:
    affine: NDArray[np.float64]
    """From the working copy to the patch, whose middle pixel is the centroid."""
    rgb: Floats
    lab: Floats
    cover: Floats
    """The share of each pixel that is lesion."""
    usable: Mask
    """Inside the frame, and neither hair, glare nor the dermatoscope's dark surround."""
    skin: Mask | None
    """The usable ring around the lesion, if the picture shows enough of one."""

    @classmethod
    def of(cls, working: Pixels, mask: Mask, geometry: Geometry) -> "Patch":
        affine, side = geometry.to_own_frame(RADIUS, margin=_SKIN_RING[1])
        scale = float(np.hypot(*affine[0, :2]))
        # Against aliasing, and so that a patch is equally sharp whether it was reduced or enlarged.
        sigma = 0.6 / scale
        rgb = cv2.warpAffine(
            cv2.GaussianBlur(working, (0, 0), sigma), affine, (side, side), borderMode=cv2.BORDER_REPLICATE
        ).astype(np.float32) / np.float32(255)
        lab = to_lab(rgb)
        outline = np.zeros((side, side), np.uint8)
        border = (transformed(geometry.border, affine) * 16).round().astype(np.int32)
        cv2.fillPoly(outline, [border], (255,), cv2.LINE_AA, shift=4)
        distance = cv2.distanceTransform((outline < 128).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        in_frame = cv2.warpAffine(np.ones(mask.shape, np.uint8), affine, (side, side), flags=cv2.INTER_NEAREST) > 0
        lightness = np.ascontiguousarray(lab[..., 0])
        outside = distance > _SKIN_RING[0]
        # In an underexposed picture the skin itself is that dark.
        dark_surround = (lightness < min(_BLACK_FIELD, 0.4 * lightness.max())) & (distance > 0)
        usable = in_frame & ~_grown(dark_surround | _hair(lightness, outside, scale) | _glare(lightness))
        skin = usable & outside & (distance < _SKIN_RING[1])
        cover = outline.astype(np.float32) / np.float32(255)
        return cls(affine, rgb, lab, cover, usable, skin if np.count_nonzero(skin) >= _LEAST_SKIN else None)

    @cached_property
    def lesion(self) -> Mask:
        return self.usable & (self.cover > 0.5)

    @cached_property
    def skin_rgb(self) -> Floats | None:
        return None if self.skin is None else np.median(pixels_in(self.rgb, self.skin), axis=0)

    @cached_property
    def skin_lab(self) -> Floats | None:
        return None if self.skin_rgb is None else to_lab(self.skin_rgb[None, None])[0, 0]


def around_centre(planes: Floats, rays: int) -> Floats:
    """A square of odd side, sampled along rays from its middle: (ray, radius, ...), clockwise from horizontal."""
    half = len(planes) // 2
    flags = cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
    return np.asarray(cv2.warpPolar(planes, (half, rays), (half, half), half, flags), np.float32)


def pixels_in(planes: Floats, region: Mask) -> Floats:
    """As `planes[region]`, without its slow indexing by a mask."""
    return np.compress(region.ravel(), planes.reshape(region.size, -1), axis=0)


def to_lab(rgb: Floats) -> Floats:
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab), np.float32)


def _disc(diameter: float) -> NDArray[np.uint8]:
    side = 2 * round(diameter / 2) + 1
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)), np.uint8)


def _grown(marks: Mask) -> Mask:
    return cv2.dilate(marks.view(np.uint8), _disc(2)) > 0


def _hair(lightness: Floats, outside: Mask, scale: float) -> Mask:
    """Thin dark lines that also run over the surrounding skin, which a pigment network does not."""
    thin = cv2.morphologyEx(lightness, cv2.MORPH_BLACKHAT, _disc(min(12, max(6, 5 * scale)))) > _HAIR_CONTRAST
    count, numbered = cv2.connectedComponents(thin.view(np.uint8))
    labels = np.asarray(numbered, np.int32)
    return np.asarray(thin & (np.bincount(labels[outside], minlength=count) >= 4)[labels])


def _glare(lightness: Floats) -> Mask:
    """Small, bright, and much brighter than what is next to it."""
    return np.asarray((lightness > 80) & (cv2.morphologyEx(lightness, cv2.MORPH_TOPHAT, np.ones((9, 9))) > 15))
