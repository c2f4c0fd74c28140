"""The six clinical colours, judged against the surrounding skin, and CIELAB statistics."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cutis.arrays import Mask
from cutis.features.catalogue import COLOURS
from cutis.features.patch import RADIUS, Patch, pixels_in, to_lab

NO_COLOUR = len(COLOURS)
_REFERENCE_SKIN = np.array([0.84, 0.69, 0.62], np.float32)
"""sRGB; L* 75, a* 11, b* 14."""
_RIM = 0.1 * RADIUS
# Clinicians note a small spot of the rarer colours, but not the brown through which every dark lesion fades to skin.
_PRESENT_SHARE = {name: 0.08 if name.endswith("brown") else 0.01 for name in COLOURS}


def colour_labels(patch: Patch) -> tuple[Mask, NDArray[np.intp]] | None:
    """The lesion without its rim, and for each of those pixels an index in COLOURS, or NO_COLOUR if it is like skin.

    None if the picture shows no skin to judge by.
    """
    if patch.skin_rgb is None:
        return None
    depth = cv2.distanceTransform((patch.cover > 0.5).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    core = patch.usable & (depth > _RIM)
    region = core if core.any() else patch.lesion
    # sRGB is close to a power law, so scaling its channels equals scaling the light: a von Kries balance.
    gains = _REFERENCE_SKIN / np.maximum(patch.skin_rgb, np.float32(0.02))
    lightness, a, b = to_lab(np.minimum(pixels_in(patch.rgb, region) * gains, np.float32(1))[None])[0].T
    pigmented = lightness < 67
    rules = {
        "black": lightness < 17,
        "white": (lightness > 80) | ((lightness > 73) & (np.hypot(a, b) < 16)),
        "red": (a > 28) & (b < a * np.tan(np.radians(19))),
        "blue_grey": pigmented & (a < 22) & (b < 3 + 0.15 * lightness),
        "dark_brown": lightness < 43,
        "light_brown": pigmented,
    }
    return region, np.select(list(rules.values()), [list(COLOURS).index(name) for name in rules], NO_COLOUR)


def colour_features(patch: Patch) -> dict[str, float]:
    mean, spread = (np.ravel(column) for column in cv2.meanStdDev(patch.lab, mask=patch.lesion.view(np.uint8)))
    values: dict[str, float] = {}
    for channel, name in enumerate(("lightness", "a", "b")):
        values |= {f"{name}_mean": mean[channel], f"{name}_sd": spread[channel]}
    if patch.skin_lab is not None and (labelled := colour_labels(patch)):
        _, labels = labelled
        shares = dict(zip(COLOURS, np.bincount(labels, minlength=NO_COLOUR) / len(labels), strict=False))
        values |= {f"share_{name}": share for name, share in shares.items()}
        values["colour_count"] = max(1, sum(int(share >= _PRESENT_SHARE[name]) for name, share in shares.items()))
        values["skin_contrast"] = float(np.linalg.norm(mean - patch.skin_lab))
    return values
