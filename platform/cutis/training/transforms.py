"""The papers' augmentations. A recipe gives each a chance."""

from collections.abc import Callable, Mapping

import cv2
import numpy as np

from cutis.arrays import Floats, Pixels
from cutis.grids import size_of
from cutis.segmentation.views import inpaint
from cutis.training.recipes import Transform

Random = np.random.Generator
Warp = Callable[[np.ndarray, Random], np.ndarray]
"""Moves the places from which pixels are read: complex numbers, with the image's sides at -1 and 1."""


def _rotate(most_degrees: float) -> Warp:
    return lambda places, random: places * np.exp(1j * np.radians(random.uniform(-most_degrees, most_degrees)))


def _shift(places: np.ndarray, random: Random) -> np.ndarray:
    return np.asarray(places + complex(*random.uniform(-0.2, 0.2, 2)))


def _scale(places: np.ndarray, random: Random) -> np.ndarray:
    return np.asarray(places * random.uniform(0.8, 1.2))


def _affine(places: np.ndarray, random: Random) -> np.ndarray:
    return _shift(_scale(places + random.uniform(-0.2, 0.2) * places.imag, random), random)


def _grid_distortion(places: np.ndarray, random: Random) -> np.ndarray:
    knots = np.linspace(-1, 1, 6)
    across, down = (np.interp(part, knots, random.uniform(-0.06, 0.06, 6)) for part in (places.real, places.imag))
    return np.asarray(places + across + 1j * down)


_WARPS: dict[Transform, Warp] = {
    "mirror": lambda places, _: -places.conj(),
    "flip": lambda places, _: places.conj(),
    "rotate": _rotate(180),
    "tilt": _rotate(10),
    "shift": _shift,
    "scale": _scale,
    "affine": _affine,
    "centre_crop": lambda places, _: 0.8 * places,
    "grid_distortion": _grid_distortion,
    "optical_distortion": lambda places, random: places * (1 + random.uniform(-0.15, 0.15) * abs(places) ** 2),
}


def _jitter(pixels: Pixels, random: Random) -> Pixels:
    """Hue, saturation and brightness."""
    hsv = cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + random.uniform(-10, 10)) % 360
    hsv[..., 1:] = np.minimum(hsv[..., 1:] * random.uniform(0.8, 1.2, 2), 1)
    return np.asarray(cv2.convertScaleAbs(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), alpha=255), np.uint8)


def transformed(
    pixels: Pixels, target: Floats, chances: Mapping[Transform, float], random: Random
) -> tuple[Pixels, Floats]:
    chosen = [name for name, chance in chances.items() if random.random() < chance]
    if warps := [_WARPS[name] for name in chosen if name in _WARPS]:
        width, height = size_of(pixels)
        places = np.linspace(-1, 1, width) + 1j * np.linspace(-1, 1, height)[:, None]
        for warp in warps:
            places = warp(places, random)
        source = np.stack([(places.real + 1) * (width - 1) / 2, (places.imag + 1) * (height - 1) / 2], -1)
        pixels, target = _read_at(pixels, source), _read_at(target, source)
    if "inpaint" in chosen:
        pixels = inpaint(pixels, *random.uniform(0, 0.85, 2))
    return _jitter(pixels, random) if "jitter" in chosen else pixels, target


def _read_at(image: np.ndarray, source: np.ndarray) -> np.ndarray:
    across, down = cv2.split(source.astype(np.float32))
    return cv2.remap(image, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
