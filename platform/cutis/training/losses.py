"""Segmentation losses. Each takes logits and lesion shares of one shape, (n, height, width)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from cutis.training.recipes import Loss

_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
"""Wang, Simoncelli and Bovik's, from fine to coarse."""


def soft_jaccard(predicted: Tensor, masks: Tensor) -> Tensor:
    # A few pixels' worth on both sides gives bare skin, whose mask is empty, a gradient.
    slack = 10
    overlap = (predicted * masks).sum((1, 2))
    return ((overlap + slack) / ((predicted + masks).sum((1, 2)) - overlap + slack)).mean()


def _dice(logits: Tensor, masks: Tensor) -> Tensor:
    predicted = logits.sigmoid()
    return 1 - ((2 * (predicted * masks).sum((1, 2)) + 1) / ((predicted + masks).sum((1, 2)) + 1)).mean()


def _focal(logits: Tensor, masks: Tensor) -> Tensor:
    entropy = functional.binary_cross_entropy_with_logits(logits, masks, reduction="none")
    return ((logits.sigmoid() - masks).square() * entropy).mean()


def _ms_ssim(logits: Tensor, masks: Tensor) -> Tensor:
    pair = torch.stack([logits.sigmoid(), masks], 1)
    similarity = torch.ones_like(pair[:, 0, 0, 0])
    for scale, weight in enumerate(_SCALE_WEIGHTS, 1):
        first, second = pair.unbind(1)
        moments = _smooth(torch.stack([first, second, first * second, first**2 + second**2], 1))
        one, other, product, squares = moments.unbind(1)
        term = (2 * (product - one * other) + 0.03**2) / (squares - one**2 - other**2 + 0.03**2)
        if scale == len(_SCALE_WEIGHTS):
            term = term * (2 * one * other + 0.01**2) / (one**2 + other**2 + 0.01**2)
        similarity = similarity * term.mean((1, 2)).clamp(min=1e-3) ** weight
        pair = functional.avg_pool2d(pair, 2, ceil_mode=True)
    return 1 - similarity.mean()


def _smooth(maps: Tensor) -> Tensor:
    """A Gaussian of 1.5 pixels, as a matrix for each side, so that it also fits the smallest scale."""

    def window(length: int) -> Tensor:
        places = torch.arange(length, device=maps.device)
        return (-((places[:, None] - places) ** 2) / (2 * 1.5**2)).clamp(min=-30).softmax(1)

    return window(maps.shape[2]) @ maps @ window(maps.shape[3]).T


LOSSES: dict[Loss, Callable[[Tensor, Tensor], Tensor]] = {
    "cross_entropy": functional.binary_cross_entropy_with_logits,
    "jaccard": lambda logits, masks: 1 - soft_jaccard(logits.sigmoid(), masks),
    "dice": _dice,
    "focal": _focal,
    "ms_ssim": _ms_ssim,
}
