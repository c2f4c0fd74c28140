"""Scores for rankings and class probabilities, and their intervals."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

_RESAMPLES = 1000
_CALIBRATION_BINS = 15


def auc(is_positive: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a positive outscores a negative; NaN if either is absent."""
    positive = np.asarray(is_positive, bool)
    count = int(positive.sum())
    if count in (0, len(positive)):
        return float("nan")
    return float((stats.rankdata(scores)[positive].sum() - count * (count + 1) / 2) / (count * (len(positive) - count)))


def balanced_accuracy(truth: NDArray[np.intp], predicted: NDArray[np.intp]) -> float:
    return float(np.mean([np.mean(predicted[truth == index] == index) for index in np.unique(truth)]))


def calibration_error(truth: NDArray[np.intp], probabilities: NDArray[np.float64]) -> float:
    """The gap between the top probability and how often it is right, averaged over 15 equal bins by their size."""
    top = probabilities.max(1)
    gaps = top - (probabilities.argmax(1) == truth)
    return float(
        abs(np.bincount((top * _CALIBRATION_BINS).astype(int).clip(max=_CALIBRATION_BINS - 1), gaps)).sum() / len(top)
    )


def with_interval(
    statistic: Callable[[NDArray[np.intp]], float], count: int, is_distance: bool = False
) -> dict[str, float | None]:
    """A statistic of the chosen rows, on all `count` of them and with its 95% percentile bootstrap interval.

    Resampling's own noise adds to a distance, so that excess is taken off, or the interval could miss the value.
    """
    value = statistic(np.arange(count))
    if np.isnan(value):
        return dict.fromkeys(("value", "low", "high"))
    draws = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    low, middle, high = np.nanpercentile([statistic(rows) for rows in draws], [2.5, 50, 97.5])
    if is_distance:
        low, high = max(0, low - middle + value), high - middle + value
    return {"value": round(value, 4), "low": round(float(low), 4), "high": round(float(high), 4)}
