"""Millimetres come only from a declared calibration, and each measurement says which."""

import math
from dataclasses import dataclass
from typing import Literal

from cutis.arrays import Size
from cutis.errors import CutisError
from cutis.intake.facts import plausible_scale

Source = Literal["ruler", "sheet", "dicom", "device"]
Point = tuple[float, float]
_SHORTEST_RULER = 10


@dataclass(frozen=True)
class Calibration:
    mm_per_pixel: float
    source: Source


@dataclass(frozen=True)
class DeviceProfile:
    size: Size
    mm_per_pixel: float

    def fits(self, size: Size) -> bool:
        """A cropped or rescaled image may have any scale. One that is merely turned keeps it."""
        return sorted(size) == sorted(self.size)


def choose_calibration(
    ruler: float | None, sheet: float | None, dicom: float | None, profile: DeviceProfile | None, size: Size
) -> Calibration | None:
    """The one that is most particular to this image."""
    device = profile.mm_per_pixel if profile and profile.fits(size) else None
    scales: dict[Source, float | None] = {"ruler": ruler, "sheet": sheet, "dicom": dicom, "device": device}
    return next((Calibration(scale, source) for source, scale in scales.items() if scale), None)


def ruler_scale(start: Point, end: Point, millimetres: float, size: Size) -> float:
    """Millimetres a pixel, from two points in the upright original's pixels."""
    if not all(0 <= x <= size[0] and 0 <= y <= size[1] for x, y in (start, end)):
        raise CutisError(f"Both points must lie in the image, which is {size[0]} × {size[1]} pixels.")
    pixels = math.dist(start, end)
    if pixels < _SHORTEST_RULER:
        raise CutisError(f"Choose two marks at least {_SHORTEST_RULER} pixels apart.")
    if not plausible_scale(millimetres / pixels):
        raise CutisError(f"That would make the picture {size[0] * millimetres / pixels:.4g} mm wide. Check the length.")
    return millimetres / pixels
