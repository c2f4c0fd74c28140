"""Distance-regularised level set evolution (Li, Xu, Gui and Fox, 2010), with paper 5's constants."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from cutis.arrays import Floats, Mask

ITERATIONS = 1000
_STEP_HEIGHT, _LENGTH_WEIGHT, _DIRAC_WIDTH, _SIGMA = 3, 5, 1.5, 1.5
# Stable while their product is under a quarter.
_REGULARISATION, _TIME_STEP = 0.02, 8
_ROUND = 8
_SETTLED_SHARE = 0.01
_MARGIN = 6


def edge_indicator(image: Floats) -> Floats:
    """Equation 3, with the squared gradient summed over the channels."""
    across, down = _gradient(np.asarray(cv2.GaussianBlur(image, (0, 0), _SIGMA), np.float32))
    return np.asarray(1 / (1 + np.atleast_3d(across * across + down * down).sum(2)), np.float32)


def evolve_plainly(start: Mask, edges: Floats, area_weight: float) -> Mask:
    """Every pixel, for all of the paper's iterations. The yardstick for `evolve`."""
    return next(islice(_steps(_binary_step(start), edges, area_weight), ITERATIONS - 1, None)) < 0


def evolve(start: Mask, edges: Floats, area_weight: float) -> Mask:
    """Only in a box around the contour, which follows it, and only until the contour settles."""
    level = _binary_step(start)
    for _ in range(ITERATIONS // _ROUND):
        left, top, width, height = cv2.boundingRect((level < 0).view(np.uint8))
        if not width:
            break
        box = np.s_[max(0, top - _MARGIN) : top + height + _MARGIN, max(0, left - _MARGIN) : left + width + _MARGIN]
        before = level[box] < 0
        level[box] = next(islice(_steps(level[box], edges[box], area_weight), _ROUND - 1, None))
        if np.count_nonzero(before != (level[box] < 0)) < _SETTLED_SHARE * np.count_nonzero(before):
            break
    return level < 0


def _binary_step(start: Mask) -> Floats:
    return np.where(start, np.float32(-_STEP_HEIGHT), np.float32(_STEP_HEIGHT))


def _steps(level: Floats, edges: Floats, area_weight: float) -> Iterator[Floats]:
    edges_across, edges_down = _gradient(edges)
    while True:
        across, down = _gradient(level)
        slope = np.sqrt(across * across + down * down) + np.float32(1e-6)
        # The double-well potential's p'(s) / s - 1: slopes settle at 1 near the contour and at 0 far from it.
        angle = np.float32(2 * np.pi) * slope
        excess = np.where(slope <= 1, np.sin(angle) / angle - 1, -1 / slope)
        regular = _divergence(excess * across, excess * down) + cv2.Laplacian(level, -1)
        across /= slope
        down /= slope
        length = edges_across * across + edges_down * down + edges * _divergence(across, down)
        dirac = (1 + np.cos(np.float32(np.pi / _DIRAC_WIDTH) * level)) * (abs(level) <= _DIRAC_WIDTH) / 2 / _DIRAC_WIDTH
        level = level + _TIME_STEP * (
            _REGULARISATION * regular + dirac * (_LENGTH_WEIGHT * length + area_weight * edges)
        )
        yield level


def _derivative(image: Floats, across: bool) -> Floats:
    """Central differences. The mirrored border is the Neumann condition."""
    return np.asarray(cv2.Sobel(image, -1, int(across), int(not across), ksize=1, scale=0.5), np.float32)


def _gradient(image: Floats) -> tuple[Floats, Floats]:
    return _derivative(image, True), _derivative(image, False)


def _divergence(across: Floats, down: Floats) -> Floats:
    return _derivative(across, True) + _derivative(down, False)
