"""The one thing that every way of segmenting produces."""

from dataclasses import dataclass

import cv2
import numpy as np

from cutis.arrays import Mask
from cutis.concerns import Concern

_RIVAL_SHARE = 0.2
_HOLE_SHARE = 0.1


@dataclass(frozen=True)
class Outline:
    mask: Mask
    """On the working copy's grid."""
    confidence: float | None = None
    concerns: frozenset[Concern] = frozenset()
    regions: Mask | None = None
    """Where there may be several lesions, all of them, for a person to pick from."""


def largest_part(mask: Mask) -> tuple[Mask, bool]:
    """The largest connected part with its holes filled, and whether the others add up to a second lesion."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = np.zeros(mask.shape, np.uint8)
    if not contours:
        return filled.astype(bool), False
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    cv2.drawContours(filled, [contours[int(areas.argmax())]], 0, (1,), cv2.FILLED)
    return filled.view(bool), bool(areas.sum() > (1 + _RIVAL_SHARE) * areas.max())


def given_outline(mask: Mask) -> Outline:
    """A mask that a person or another program drew. It has no confidence."""
    lesion, has_rival = largest_part(mask)
    holed = np.count_nonzero(lesion & ~mask) > _HOLE_SHARE * np.count_nonzero(lesion)
    applies = {Concern.SEVERAL_LESIONS: has_rival, Concern.HOLES_FILLED: holed}
    return Outline(
        lesion, None, frozenset(concern for concern, true in applies.items() if true), mask if has_rival else None
    )
