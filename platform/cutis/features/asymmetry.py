"""Asymmetry of outline, colour and structure about the most symmetric pair of perpendicular axes."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from cutis.arrays import Floats
from cutis.features.patch import RADIUS, Patch, around_centre

RAYS = 128
"""Mirroring about any of this many axes, spread over half a turn, maps the rays onto each other."""

# An axis whose outline, colour and structure differ by this much scores 1, and so counts as asymmetric.
_LIMITS = np.array([0.085, 8.8, 0.42])
_SOFTNESS = 0.02
_TEXTURE_SIGMA, _COLOUR_SIGMA, _STRUCTURE_SIGMA = 0.04 * RADIUS, 0.05 * RADIUS, 0.12 * RADIUS


@dataclass(frozen=True)
class Asymmetry:
    angle: float
    """Of the first axis, the more symmetric of the two, in radians clockwise from the patch's horizontal."""
    by_axis: NDArray[np.float64]
    """The scores of the first and the second axis."""
    index: float
    parts: NDArray[np.float64]
    """Outline, colour and structure, each in its own unit."""

    @property
    def asymmetric_axes(self) -> int:
        return int(np.count_nonzero(self.by_axis > 1))


def find_asymmetry(patch: Patch) -> Asymmetry:
    weight = patch.cover * patch.usable
    lightness = np.ascontiguousarray(patch.lab[..., 0])
    smooth = _blur(lightness * weight, _TEXTURE_SIGMA) / (_blur(weight, _TEXTURE_SIGMA) + np.float32(1e-6))
    # What is compared is smooth, so half the resolution loses nothing.
    weighted = cv2.pyrDown(cv2.merge([plane * weight for plane in (*cv2.split(patch.lab), abs(lightness - smooth))]))
    weight = np.asarray(cv2.pyrDown(weight), np.float32)
    colour = around_centre(_local_mean(weighted[..., :3], weight, _COLOUR_SIGMA / 2), RAYS)
    structure = around_centre(_local_mean(weighted[..., 3:], weight, _STRUCTURE_SIGMA / 2), RAYS)[..., None]
    outline = around_centre(patch.cover, RAYS)
    cover = np.ascontiguousarray(outline[:, ::2])

    uncovered = 1 - _mirrored_product(outline, outline) / ((outline * outline).sum(0) @ np.arange(outline.shape[1]))
    overlap = np.maximum(_mirrored_product(cover, cover), 1)
    differences = [_mirrored_difference(planes, cover) / overlap for planes in (colour, structure)]
    parts = np.array([uncovered, *np.sqrt(np.maximum(differences, 0))]).clip(0)
    scores = np.sqrt(((parts / _LIMITS[:, None]) ** 2).mean(0)).reshape(2, -1)
    pairs = scores.mean(0)
    best = int(pairs.argmin())
    # Two pairs can tie, with different parts; blending the near-best ones keeps the parts from jumping between them.
    blend = np.exp((pairs[best] - pairs) / _SOFTNESS)
    blended = parts.reshape(3, 2, -1).mean(1) @ (blend / blend.sum())
    angle = np.pi * best / RAYS + np.pi / 2 * scores[:, best].argmin()
    return Asymmetry(float(angle), np.sort(scores[:, best]), float(pairs[best]), blended)


def _blur(planes: ArrayLike, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(np.ascontiguousarray(planes), (0, 0), sigma), np.float32)


def _local_mean(weighted: ArrayLike, weight: Floats, sigma: float) -> Floats:
    """A blur of only the weighted pixels, so that hair and the skin outside leave no trace."""
    total = np.atleast_3d(_blur(weighted, sigma))
    # Under a thick hair there is nothing near to average, and the lesion's own mean stands in.
    overall = np.array(cv2.sumElems(total)[: total.shape[2]], np.float32) / max(float(weight.sum()), 1)
    return np.asarray((total + 1e-3 * overall) / (_blur(weight, sigma)[..., None] + 1e-3), np.float32)


def _mirrored_product(first: Floats, second: Floats) -> NDArray[np.float64]:
    """For each axis, the integral of `first` times the mirror image of `second`: a circular convolution over rays."""
    one = np.fft.rfft(first.reshape(RAYS, -1).astype(float), axis=0)
    other = one if second is first else np.fft.rfft(second.reshape(RAYS, -1).astype(float), axis=0)
    radii = np.arange(first.shape[1]).repeat(one.shape[1] // first.shape[1])
    # Not `@`: OpenBLAS wakes its threads for small complex products, and they spin on long after.
    return np.fft.irfft((one * other * radii).sum(-1), axis=0)


def _mirrored_difference(planes: Floats, cover: Floats) -> NDArray[np.float64]:
    """For each axis, the integral of the squared difference between mirrored points that both lie in the lesion."""
    covered = planes * cover[..., None]
    return 2 * (
        _mirrored_product(np.einsum("ijk,ijk->ij", covered, planes), cover) - _mirrored_product(covered, covered)
    )
