"""How well one image's outline agrees with its reference mask. A data set's figure is the mean over its images."""

import math

import cv2
import numpy as np

from cutis.arrays import Floats, Mask

FAILED_JACCARD = 0.65
"""The ISIC challenge counts an outline below this as a failure."""
OVERLAPS = {
    "jaccard": "Jaccard",
    "thresholded_jaccard": "Thresholded Jaccard",
    "dice": "Dice",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "mean_accuracy": "Mean accuracy",
    "mean_iou": "Mean IoU",
    "weighted_iou": "Weighted IoU",
    "bf_score": "BF score",
    "hausdorff_px": "Hausdorff distance, px",
    "hausdorff_share": "Hausdorff distance over the diagonal",
    "polygon_area": "Polygon area metric",
}
SCORES = (*OVERLAPS, "outline_area_px", "reference_area_px")
_POLYGON_AXES = ("accuracy", "sensitivity", "specificity", "mean_accuracy", "jaccard", "dice")
_BF_TOLERANCE = 0.0075


def jaccard(first: Mask, second: Mask) -> float:
    return _share(np.count_nonzero(first & second), np.count_nonzero(first | second))


def overlap_scores(mask: Mask, reference: Mask) -> dict[str, float | None]:
    """A share of nothing is 1, as there was nothing to get wrong. Only a distance to an empty mask is None."""
    hits, found, wanted = (int(np.count_nonzero(one)) for one in (mask & reference, mask, reference))
    background = mask.size - found - wanted + hits
    overlap, background_overlap = _share(hits, mask.size - background), _share(background, mask.size - hits)
    sensitivity, specificity = _share(hits, wanted), _share(background, mask.size - wanted)
    scores = {
        "jaccard": overlap,
        "thresholded_jaccard": overlap * (overlap >= FAILED_JACCARD),
        "dice": _share(2 * hits, found + wanted),
        "accuracy": (hits + background) / mask.size,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "mean_accuracy": (sensitivity + specificity) / 2,
        "mean_iou": (overlap + background_overlap) / 2,
        "weighted_iou": (wanted * overlap + (mask.size - wanted) * background_overlap) / mask.size,
        "bf_score": float(found == wanted),
        "outline_area_px": found,
        "reference_area_px": wanted,
    }
    scores["polygon_area"] = polygon_area([scores[name] for name in _POLYGON_AXES])
    if found and wanted:
        scores |= _border_scores(mask, reference)
    return {name: round(float(scores[name]), 6) if name in scores else None for name in SCORES}


def polygon_area(axes: list[float]) -> float:
    """Paper 3's equation 11, over the area that perfect scores would span."""
    return float(np.dot(axes, np.roll(axes, 1)) / len(axes))


def _border_scores(mask: Mask, reference: Mask) -> dict[str, float]:
    diagonal = math.hypot(*mask.shape)
    left, top, width, height = cv2.boundingRect((mask | reference).view(np.uint8))
    ours, theirs = (_border(one[top : top + height, left : left + width]) for one in (mask, reference))
    there, back = _distances(ours, theirs), _distances(theirs, ours)
    precision, recall = (float(np.mean(way <= _BF_TOLERANCE * diagonal)) for way in (there, back))
    farthest = round(float(max(there.max(), back.max())), 3)
    return {
        "bf_score": 2 * precision * recall / ((precision + recall) or 1),
        "hausdorff_px": farthest,
        "hausdorff_share": farthest / diagonal,
    }


def _border(mask: Mask) -> Mask:
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return np.asarray(mask & (cv2.erode(mask.astype(np.uint8), cross, borderValue=(0,)) == 0))


def _distances(start: Mask, goal: Mask) -> Floats:
    return np.asarray(
        cv2.distanceTransform((~goal).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[start], np.float32
    )


def _share(part: float | np.integer, whole: float | np.integer) -> float:
    return float(part / whole) if whole else 1.0
