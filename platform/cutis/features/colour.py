"""The six clinical colours, judged against the surrounding skin, and CIELAB statistics."""

import numpy as np
from numpy.typing import NDArray

from cutis.arrays import Floats
from cutis.features.catalogue import COLOURS
from cutis.features.patch import Patch, to_lab

_REFERENCE_SKIN = np.array([0.84, 0.69, 0.62], np.float32)
# CIELAB, once the picture is balanced so that its skin is the reference. The last is skin itself: no colour.
_PROTOTYPES = np.array(
    [(88, 3, 3), (56, 42, 16), (60, 18, 26), (34, 18, 22), (47, 4, -3), (11, 5, 4), (76, 11, 13)], np.float32
)
_PRESENT_SHARE = 0.05
NO_COLOUR = len(COLOURS)


def colour_labels(patch: Patch) -> NDArray[np.intp] | None:
    """For each pixel of `patch.lesion`, its index in COLOURS or NO_COLOUR; None if there is no skin to judge by."""
    if patch.skin is None:
        return None
    # sRGB is close to a power law, so scaling its channels equals scaling the light: a von Kries balance.
    gains = _REFERENCE_SKIN / np.maximum(np.median(patch.rgb[patch.skin], axis=0), 0.02)
    balanced = to_lab(np.minimum(patch.rgb[patch.lesion] * gains, 1).astype(np.float32)[None])[0]
    return np.asarray(((_PROTOTYPES**2).sum(1) - 2 * balanced @ _PROTOTYPES.T).argmin(1), np.intp)


def colour_features(patch: Patch, skin: Floats | None) -> dict[str, float]:
    lab = patch.lab[patch.lesion].astype(float)
    mean, spread = lab.mean(0), lab.std(0)
    values: dict[str, float] = {}
    for channel, name in enumerate(("lightness", "a", "b")):
        values |= {f"{name}_mean": mean[channel], f"{name}_sd": spread[channel]}
    if (labels := colour_labels(patch)) is not None:
        shares = np.bincount(labels, minlength=NO_COLOUR + 1)[:NO_COLOUR] / len(labels)
        values |= {f"share_{name}": share for name, share in zip(COLOURS, shares, strict=True)}
        values["colour_count"] = max(1, int(np.count_nonzero(shares >= _PRESENT_SHARE)))
        values["skin_contrast"] = float(np.linalg.norm(mean - skin))
    return values
