"""Asymmetry of outline, colour and structure about the most symmetric pair of perpendicular axes."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from cutis.arrays import Floats
from cutis.features.patch import RADIUS, Patch

RAYS = 128
"""Mirroring about any of this many axes, spread over half a turn, maps the rays onto each other."""

# An axis whose outline, colour and structure differ by this much scores 1, and so counts as asymmetric.
_LIMITS = np.array([0.085, 8.5, 0.62])
_SOFTNESS = 0.02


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
    texture = abs(lightness - _local_mean(lightness[..., None], weight, 2)[..., 0])
    colour = patch.around_centre(_local_mean(patch.lab, weight, 0.05 * RADIUS), RAYS)
    structure = patch.around_centre(_local_mean(texture[..., None], weight, 0.12 * RADIUS), RAYS)[..., None]
    cover = patch.around_centre(patch.cover, RAYS)

    overlap = _mirrored_product(cover, cover)
    area = (cover * cover).sum(0) @ np.arange(cover.shape[1])
    differences = [_mirrored_difference(planes, cover) / np.maximum(overlap, 1) for planes in (colour, structure)]
    parts = np.array([1 - overlap / area, *np.sqrt(np.maximum(differences, 0))]).clip(0)
    scores = np.sqrt(((parts / _LIMITS[:, None]) ** 2).mean(0)).reshape(2, -1)
    pairs = scores.mean(0)
    best = int(pairs.argmin())
    # Two pairs can tie, with different parts; blending the near-best ones keeps the parts from jumping between them.
    blend = np.exp((pairs[best] - pairs) / _SOFTNESS)
    blended = parts.reshape(3, 2, -1).mean(1) @ (blend / blend.sum())
    angle = np.pi * best / RAYS + np.pi / 2 * scores[:, best].argmin()
    return Asymmetry(float(angle), np.sort(scores[:, best]), float(pairs[best]), blended)


def _local_mean(planes: Floats, weight: Floats, sigma: float) -> Floats:
    """A blur that takes only weighted pixels, so that hair and the skin outside leave no trace."""
    total = cv2.GaussianBlur(planes * weight[..., None], (0, 0), sigma).reshape(planes.shape)
    share = cv2.GaussianBlur(weight, (0, 0), sigma)[..., None]
    overall = weight.ravel() @ planes.reshape(weight.size, -1) / max(float(weight.sum()), 1)
    return np.asarray((total + 1e-3 * overall) / (share + 1e-3), np.float32)


def _mirrored_product(first: Floats, second: Floats) -> NDArray[np.float64]:
    """For each axis, the integral of `first` times the mirror image of `second`: a circular convolution over rays."""
    spectrum = np.fft.rfft(first.astype(float), axis=0) * np.fft.rfft(second.astype(float), axis=0)
    by_radius = spectrum.reshape(*spectrum.shape[:2], -1).sum(2)
    return np.fft.irfft(by_radius @ np.arange(first.shape[1]), axis=0)


def _mirrored_difference(planes: Floats, cover: Floats) -> NDArray[np.float64]:
    """For each axis, the integral of the squared difference between mirrored points that both lie in the lesion."""
    covered = planes * cover[..., None]
    return 2 * (_mirrored_product((covered * planes).sum(2), cover) - _mirrored_product(covered, covered))
