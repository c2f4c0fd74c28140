"""Shared by the benchmarks of the features: data sets as pictures with their experts' masks."""

from pathlib import Path

from cutis import pipeline
from cutis.arrays import Mask, Pixels
from cutis.evaluation.datasets import Example
from cutis.features.lesion import measure_lesion
from cutis.grids import resize_mask, size_of
from cutis.intake.photos import Photo
from cutis.segmentation.outline import largest_part

DEFAULT_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def load(example: Example) -> tuple[Pixels, Mask]:
    photo = example.read_photo()
    return photo.pixels, resize_mask(example.read_mask(photo.size), size_of(photo.pixels))


def measured(pixels: Pixels, mask: Mask) -> dict[str, float]:
    working = pipeline.prepare(Photo(pixels, size_of(pixels))).working
    lesion, _ = largest_part(resize_mask(mask, size_of(working)))
    return measure_lesion(working, lesion, len(pixels) / len(working))
