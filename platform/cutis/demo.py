"""Drawn lesions, so that Cutis can be tried and tested without anyone's photographs. They are not real skin."""

import csv
import datetime
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from cutis.arrays import Mask, Pixels, Size
from cutis.training.artefacts import hair, smooth_noise

_MM_ACROSS = 16
_VISITS = 2


def draw_lesion(
    seed: int, size: Size = (768, 576), radius: float = 0.24, irregularity: float = 0.5, visit: int = 0
) -> tuple[Pixels, Mask]:
    """A picture and its true mask. `radius` is a share of the shorter side; a later `visit` changes hair and grain."""
    random = np.random.default_rng(seed)
    shape = size[1], size[0]
    rows, columns = np.mgrid[: size[1], : size[0]].astype(np.float32)
    centre = np.array(size) / 2 + random.normal(0, 0.025, 2) * min(size)
    x, y = (columns - centre[0]) / min(size), (rows - centre[1]) / min(size)
    angle = np.arctan2(y, x)
    waves = sum(random.normal(0, 0.3 / k) * np.cos(k * angle + random.uniform(0, 7)) for k in range(3, 10))
    edge = radius * (1 + 0.12 * np.cos(2 * angle + random.uniform(0, 7)) + 0.7 * irregularity * waves)
    depth = ((edge - np.hypot(x, y)) / max(radius, 1e-6))[..., None] + 0.025 * smooth_noise(shape, 40, random)

    blotches = np.exp(0.45 * irregularity * smooth_noise(shape, 8, random) + 0.12 * smooth_noise(shape, 45, random))
    network = 1 + 0.35 * np.exp(-3 * smooth_noise(shape, 130, random) ** 2)
    pigment = np.clip(depth / 0.1 + 0.4, 0, 1) * (0.5 + 0.55 * np.clip(depth, 0, 0.8)) * blotches * network
    skin = np.array([0.82, 0.67, 0.6]) * random.uniform(0.9, 1.05) + random.normal(0, 0.012, 3)
    flush = 0.012 * smooth_noise(shape, 12, random) + 0.008 * smooth_noise(shape, 90, random)
    light = 1 - 0.2 * (x**2 + y**2)[..., None]
    image = skin * light * np.exp(-pigment * [0.62, 1.02, 1.3] - flush * [0.6, 1.3, 1.1])

    today = np.random.default_rng([seed, visit])
    image = image.astype(np.float32) + 0.012 * cv2.GaussianBlur(
        today.standard_normal((*shape, 3), np.float32), (0, 0), 0.7
    )
    image = hair(image, today)
    return (np.clip(image, 0, 1) * 255).astype(np.uint8), depth[..., 0] > 0


def write_study(folder: Path, lesions: int = 6) -> Path:
    """Two visits of each lesion in `folder/images`. Returns the metadata sheet beside that."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(1, lesions + 1):
        irregular = number % 2 == 0
        for visit in range(_VISITS):
            growth = 1.35**visit if irregular else 1
            pixels, _ = draw_lesion(
                number, radius=(0.17 + 0.015 * (number % 5)) * growth, irregularity=1 if irregular else 0.2, visit=visit
            )
            name = f"lesion-{number}-visit-{visit + 1}.jpg"
            Image.fromarray(pixels).save(folder / "images" / name, quality=92)
            date = datetime.date(2025, 1, 13) + datetime.timedelta(days=number + 182 * visit)
            drawn_as = "irregular" if irregular else "regular"
            rows.append((name, f"DEMO-{number}", f"L{number}", date, round(_MM_ACROSS / pixels.shape[1], 5), drawn_as))
    sheet = folder / "metadata.csv"
    with sheet.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("file", "patient", "lesion", "date", "mm_per_pixel", "drawn_as"), *rows])
    return sheet
