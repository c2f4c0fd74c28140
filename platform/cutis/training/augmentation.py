"""Random views of a training image."""

import cv2
import numpy as np

from cutis.arrays import Floats, Mask, Pixels, Size
from cutis.training import artefacts
from cutis.training.recipes import Augmentation


def random_view(
    pixels: Pixels, mask: Mask, size: Size, settings: Augmentation, random: np.random.Generator
) -> tuple[Pixels, Floats]:
    """One augmented image of `size`, and the share of each of its pixels that is lesion."""
    if random.random() < settings.bare_skin and (corner := _bare_corner(mask, random)):
        pixels, mask = pixels[corner], mask[corner]
    image, target = _move(pixels, mask, size, settings, random)
    image = _recolour(image, settings.colour, random)
    for artefact, chance in artefacts.CHANCES.items():
        if random.random() < chance * settings.artefacts:
            image = artefact(image, random)
    return (np.clip(image, 0, 1) * 255 + 0.5).astype(np.uint8), target


def _bare_corner(mask: Mask, random: np.random.Generator) -> tuple[slice, slice] | None:
    share = random.uniform(0.3, 0.45)
    height, width = (round(side * share) for side in mask.shape)
    rows = slice(height) if random.random() < 0.5 else slice(-height, None)
    columns = slice(width) if random.random() < 0.5 else slice(-width, None)
    return None if mask[rows, columns].any() else (rows, columns)


def _move(
    pixels: Pixels, mask: Mask, size: Size, settings: Augmentation, random: np.random.Generator
) -> tuple[Floats, Floats]:
    zoom = np.exp(random.uniform(*np.log(settings.zoom)))
    # Turning a rectangle freely cuts its corners, so half of the views stay nearly level.
    angle = random.uniform(0, 2 * np.pi) if random.random() < 0.5 else random.normal(0, 0.1)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    stretch = zoom * np.exp(random.normal(0, 0.07, 2)) * random.choice([-1, 1], 2)
    linear = turn * stretch
    shift = np.array(size) / 2 * (1 + random.normal(0, 0.1, 2)) - linear @ (np.array(size) / 2)
    transform = np.column_stack([linear, shift])

    image = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    target = cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    moved = cv2.warpAffine(image, transform, size, borderMode=cv2.BORDER_REFLECT).astype(np.float32) / 255
    mirrored = cv2.warpAffine(target, transform, size, borderMode=cv2.BORDER_REFLECT)
    single = cv2.warpAffine(target, transform, size)
    if zoom < 1 and mask.mean() < 0.35 and mask.any():
        # Mirroring fills the margin with skin, and with copies of the lesion: paint those over.
        copies = np.clip(2 * cv2.blur(cv2.dilate(mirrored - single, np.ones((9, 9))), (9, 9)), 0, 1) * (1 - single)
        skin = np.median(image[::4, ::4][target[::4, ::4] < 0.5], axis=0).astype(np.float32) / 255
        return np.asarray(moved + copies[..., None] * (skin - moved), np.float32), np.asarray(single, np.float32)
    return np.asarray(moved, np.float32), np.asarray(mirrored, np.float32)


def _recolour(image: Floats, strength: float, random: np.random.Generator) -> Floats:
    contrast, saturation, brightness = np.exp(random.normal(0, strength, 3) * [1.3, 1.3, 0.8])
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * np.exp(random.normal(0, strength / 3, (3, 1)))
    mixing *= brightness
    offset = (1 - contrast) * mixing @ np.array(cv2.mean(image)[:3])
    return np.asarray(cv2.transform(image, np.column_stack([contrast * mixing, offset])), np.float32)
