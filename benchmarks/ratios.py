"""A shared machine's speed drifts, so the two sides of a ratio are timed in turn, and the median ratio counts."""

from collections.abc import Iterable
from statistics import median

ROUNDS = 3


def spread(ratios: Iterable[float]) -> str:
    ordered = sorted(ratios)
    return f"{median(ordered):.2f} ({ordered[0]:.2f} to {ordered[-1]:.2f})"
