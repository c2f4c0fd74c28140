"""What dermatoscopes, phones and clinics add to a picture of skin, drawn at random onto training images."""

from collections.abc import Callable

import cv2
import numpy as np

from cutis.arrays import Floats

Artefact = Callable[[Floats, np.random.Generator], Floats]


def smooth_noise(shape: tuple[int, ...], cells: int, random: np.random.Generator) -> Floats:
    """A field of about unit variance, (height, width, 1), that changes over a `cells`-th of the image."""
    coarse = random.standard_normal((cells, cells), np.float32)
    return np.asarray(cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC), np.float32)[..., None]


def _paint(image: Floats, stencil: np.ndarray, colour: np.ndarray, opacity: float) -> Floats:
    cover = stencil[..., None].astype(np.float32) * np.float32(opacity / 255)
    return np.asarray(image + cover * (colour.astype(np.float32) - image), np.float32)


def _somewhere(image: Floats, random: np.random.Generator) -> np.ndarray:
    return random.random(2) * image.shape[1::-1]


def hair(image: Floats, random: np.random.Generator) -> Floats:
    stencil = np.zeros(image.shape[:2], np.uint8)
    along = np.linspace(0, 1, 16)[:, None]
    for _ in range(random.integers(2, 25)):
        start = _somewhere(image, random)
        reach, bend = random.normal(0, 0.3 * image.shape[1], (2, 2))
        curve = start + along * reach + along**2 * bend
        cv2.polylines(stencil, [curve.astype(np.int32)], False, (255,), 1, cv2.LINE_AA)
    shade = random.uniform(0.03, 0.35) if random.random() < 0.85 else 0.85
    return _paint(image, stencil, shade * np.array([1.0, 0.85, 0.75]), random.uniform(0.3, 0.9))


def ruler(image: Floats, random: np.random.Generator) -> Floats:
    stencil = np.zeros(image.shape[:2], np.uint8)
    angle = random.uniform(0, 2 * np.pi)
    step = np.array([np.cos(angle), np.sin(angle)]) * random.uniform(3, 12)
    tick = np.array([-np.sin(angle), np.cos(angle)]) * random.uniform(4, 12)
    start = _somewhere(image, random)
    for index in range(random.integers(8, 25)):
        foot = start + index * step
        line = np.array([foot, foot + tick * (1.6 if index % 5 == 0 else 1)], np.int32)
        cv2.polylines(stencil, [line], False, (255,), 1, cv2.LINE_AA)
    return _paint(image, stencil, np.full(3, 0.1), random.uniform(0.4, 1))


def ink(image: Floats, random: np.random.Generator) -> Floats:
    """Pen marks, which surgeons put around a lesion and so mostly away from the centre."""
    stencil = np.zeros(image.shape[:2], np.uint8)
    half = np.array(image.shape[1::-1]) / 2
    axes = (half * random.uniform(0.55, 1, 2)).astype(int).tolist()
    width = int(random.integers(2, 8))
    for start in random.uniform(0, 360, random.integers(1, 7)):
        cv2.ellipse(stencil, half.astype(int).tolist(), axes, 0, start, start + random.exponential(25), (255,), width)
    colour = np.array([random.uniform(0.05, 0.4), random.uniform(0.05, 0.2), random.uniform(0.2, 0.6)])
    return _paint(image, cv2.blur(stencil, (3, 3)), colour, random.uniform(0.4, 0.9))


def bubbles(image: Floats, random: np.random.Generator) -> Floats:
    """Rings of air in the contact fluid, and filled specks of glare."""
    stencil = np.zeros(image.shape[:2], np.uint8)
    for _ in range(random.integers(3, 30)):
        radius = int(random.exponential(3))
        centre = _somewhere(image, random).astype(int).tolist()
        cv2.circle(stencil, centre, radius, (255,), 1 if radius > 2 else -1, cv2.LINE_AA)
    return _paint(image, stencil, np.ones(3), random.uniform(0.3, 0.9))


def dark_corners(image: Floats, random: np.random.Generator) -> Floats:
    height, width = image.shape[:2]
    rows, columns = np.ogrid[:height, :width]
    radius = np.hypot(rows - height / 2, columns - width / 2) / np.hypot(height / 2, width / 2)
    stencil = 255 * np.clip((radius - random.uniform(0.7, 0.95)) / random.uniform(0.02, 0.25), 0, 1)
    return _paint(image, stencil, np.full(3, 0.02), random.uniform(0.6, 1))


def darker_skin(image: Floats, random: np.random.Generator) -> Floats:
    """Melanin absorbs blue most and red least."""
    passed: Floats = np.exp(-random.uniform(0.2, 0.7) * np.array([1, 1.35, 1.6])).astype(np.float32)
    return image * passed


def room_light(image: Floats, random: np.random.Generator) -> Floats:
    """Without a contact plate the skin has shadows, relief, blotches and a sheen."""
    shadows = smooth_noise(image.shape, 3, random) * random.uniform(0.03, 0.18)
    relief = smooth_noise(image.shape, int(random.integers(20, 100)), random) * random.uniform(0, 0.06)
    redness = smooth_noise(image.shape, int(random.integers(5, 16)), random) * random.uniform(0, 0.05)
    sheen = random.uniform(0, 0.25)
    veiled = image + sheen * (image.mean((0, 1)) - image)
    return np.asarray(veiled * (1 + shadows + relief + redness * np.array([0.2, 1, 0.9], np.float32)), np.float32)


def blur(image: Floats, random: np.random.Generator) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), random.uniform(0.5, 1.6)), np.float32)


def grain(image: Floats, random: np.random.Generator) -> Floats:
    return image + random.standard_normal((*image.shape[:2], 1), np.float32) * random.uniform(0.005, 0.025)


CHANCES: dict[Artefact, float] = {
    darker_skin: 0.1,
    hair: 0.15,
    ruler: 0.07,
    ink: 0.12,
    bubbles: 0.1,
    room_light: 0.3,
    dark_corners: 0.1,
    blur: 0.15,
    grain: 0.15,
}
