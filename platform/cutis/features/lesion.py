"""All measurements of one lesion."""

import numpy as np

from cutis.arrays import Mask, Pixels
from cutis.features.asymmetry import find_asymmetry
from cutis.features.border import abrupt_eighths
from cutis.features.catalogue import FEATURES, LOWER_BOUNDS
from cutis.features.colour import colour_features
from cutis.features.geometry import Geometry, frame_contact
from cutis.features.patch import Patch
from cutis.features.shape import shape_features

LEAST_AREA = 50
"""In the mask's pixels. Below it, shape is the grid's rather than the lesion's."""
_LEAST_USABLE = 200
_ALL_FRAME = 0.9


def measure_lesion(
    pixels: Pixels, mask: Mask, scale: float = 1, mm_per_pixel: float | None = None, in_colour: bool = True
) -> dict[str, float]:
    """The features of a one-part `mask` on `pixels`. One that the picture cannot give is left out, never made up.

    `scale` is the original's pixels for each of these, and `mm_per_pixel` refers to the original's.
    """
    if np.count_nonzero(mask) < LEAST_AREA:
        return {}
    geometry = Geometry.of(mask)
    values = shape_features(geometry, scale)
    if mm_per_pixel:
        values["diameter_mm"] = values["diameter_px"] * mm_per_pixel
        values["area_mm2"] = values["area_px"] * mm_per_pixel**2
    patch = Patch.of(pixels, mask, geometry)
    if frame_contact(mask) > _ALL_FRAME * 2 * sum(mask.shape):
        # The shape would be the frame's own.
        values = {name: values[name] for name in LOWER_BOUNDS if name in values}
    elif np.count_nonzero(patch.lesion) >= _LEAST_USABLE:
        values |= _appearance(patch, geometry, in_colour)
    # Rounded here, so that what is stored, searched, shown and exported is one number.
    return {name: round(float(value), FEATURES[name].decimals) for name, value in values.items()}


def _appearance(patch: Patch, geometry: Geometry, in_colour: bool) -> dict[str, float]:
    asymmetry = find_asymmetry(patch)
    outline, colour, structure = asymmetry.parts
    angle = (asymmetry.angle + geometry.angle) % np.pi
    values = {
        "asymmetry": asymmetry.index,
        "asymmetry_axes": asymmetry.asymmetric_axes,
        "asymmetry_outline": outline,
        "asymmetry_structure": structure,
        "axis_angle_deg": np.degrees(angle),
    }
    if patch.skin_lab is not None:
        eighths = abrupt_eighths(patch, patch.skin_lab, angle - geometry.angle)
        values["abrupt_eighths"] = eighths.sum()
        values |= {f"abrupt_eighth_{number}": abrupt for number, abrupt in enumerate(eighths, 1)}
    if in_colour:
        values |= colour_features(patch) | {"asymmetry_colour": colour}
    return values
