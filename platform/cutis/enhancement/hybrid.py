"""Paper 1's chain: green channel, top and bottom hats, Wiener, z-score, CLAHE and anisotropic diffusion."""

import cv2
import numpy as np

from cutis.arrays import Floats, Pixels

_HAT_SHARE = 1 / 32
"""The structuring element's width over the image's. The paper gives none."""
_LOW_DEVIATION = 20
"""In grey levels. The paper gives no threshold for CLAHE."""
_LEVELS_PER_DEVIATION = 28
"""Z-scores travel as bytes, like every network's input: this keeps 4.5 deviations on each side."""


def enhance(pixels: Pixels) -> Pixels:
    """A grey image in all three channels."""
    denoised = wiener(hats(np.ascontiguousarray(pixels[..., 1])).astype(np.float32))
    levels = _as_levels(z_score(denoised))
    if denoised.std() < _LOW_DEVIATION:
        levels = np.asarray(cv2.createCLAHE(2.0, (8, 8)).apply(levels), np.uint8)
    diffused = cv2.convertScaleAbs(diffuse(levels.astype(np.float32)))
    return np.asarray(cv2.cvtColor(diffused, cv2.COLOR_GRAY2RGB), np.uint8)


def _as_levels(scores: Floats) -> Pixels:
    return np.asarray(np.clip(128.5 + _LEVELS_PER_DEVIATION * scores, 0, 255), np.uint8)


def hats(grey: Pixels) -> Pixels:
    """The image plus its top hat, less its bottom hat (equations 1 and 2)."""
    width = max(3, round(_HAT_SHARE * max(grey.shape)) | 1)
    element = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
    top, bottom = (cv2.morphologyEx(grey, hat, element) for hat in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT))
    return np.clip(grey.astype(np.int16) + top - bottom, 0, 255).astype(np.uint8)


def wiener(grey: Floats, noise: float | None = None) -> Floats:
    """Equations 3 and 4 on 5x5 windows. Most windows are background, so their median variance is the noise's."""
    mean = cv2.blur(grey, (5, 5))
    variance = np.maximum(cv2.blur(grey * grey, (5, 5)) - mean * mean, 1e-6)
    if noise is None:
        noise = float(np.median(variance[::4, ::4]))
    return np.asarray(mean + np.clip(1 - noise / variance, 0, 1) * (grey - mean), np.float32)


def z_score(grey: Floats) -> Floats:
    return np.asarray((grey - grey.mean()) / max(float(grey.std()), 1e-3), np.float32)


def diffuse(grey: Floats, iterations: int = 5, edge: float = 15, rate: float = 0.2) -> Floats:
    """Perona and Malik's diffusion, which smooths differences well under `edge` and keeps larger ones."""
    smoothed = grey.copy()
    for _ in range(iterations):
        down, across = (step * rate / (1 + (step / edge) ** 2) for step in (np.diff(smoothed, axis=a) for a in (0, 1)))
        smoothed[:-1] += down
        smoothed[1:] -= down
        smoothed[:, :-1] += across
        smoothed[:, 1:] -= across
    return smoothed
