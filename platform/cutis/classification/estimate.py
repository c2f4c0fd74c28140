"""Calibrated class probabilities, and where in the picture the network found its evidence."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cutis.arrays import Floats
from cutis.models.card import ClassCalibration
from cutis.models.classes import PROBABILITY_COLUMNS


@dataclass(frozen=True)
class Estimate:
    probabilities: dict[str, float]
    """By PROBABILITY_COLUMNS."""
    heat_map: Floats
    """On the network's coarsest grid, 0 to 1: the evidence for the likeliest class over the others."""


def class_probabilities(logits: Floats, calibration: ClassCalibration) -> NDArray[np.float64]:
    """For one image's logits, or for rows of them."""
    scaled = (logits + np.array(calibration.offsets)) / calibration.temperature
    odds = np.exp(scaled - scaled.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


def estimate_classes(evidence: Floats, calibration: ClassCalibration) -> Estimate:
    probabilities = class_probabilities(evidence.mean((1, 2)), calibration)
    heat = np.maximum(evidence[probabilities.argmax()] - evidence.mean(0), 0)
    return Estimate(
        {column: round(float(p), 6) for column, p in zip(PROBABILITY_COLUMNS, probabilities, strict=True)},
        heat / max(heat.max(), 1e-6),
    )
