"""Calibrated class probabilities, and where in the picture the network found its evidence."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cutis.arrays import Floats
from cutis.models.card import Card, ClassCalibration


@dataclass(frozen=True)
class Estimate:
    probabilities: dict[str, float]
    """By `p_` and the class."""
    heat_map: Floats
    """On the network's coarsest grid, 0 to 1: the evidence for the likeliest class over the others."""


def class_probabilities(logits: Floats, calibration: ClassCalibration) -> NDArray[np.float64]:
    """For one image's logits, or for rows of them."""
    scaled = (logits + np.array(calibration.offsets)) / calibration.temperature
    odds = np.exp(scaled - scaled.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


def estimate_classes(evidence: Floats, card: Card) -> Estimate:
    assert isinstance(card.calibration, ClassCalibration)
    probabilities = class_probabilities(evidence.mean((1, 2)), card.calibration)
    heat = np.maximum(evidence[probabilities.argmax()] - evidence.mean(0), 0)
    return Estimate(
        {f"p_{name}": round(float(p), 6) for name, p in zip(card.classes, probabilities, strict=True)},
        heat / max(heat.max(), 1e-6),
    )
