"""`cutis evaluate`: runs the product's own batch path over a data set and scores what a user would get."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutis.batch.pool import run_batch
from cutis.batch.steps import Item, Steps
from cutis.concerns import Status
from cutis.errors import CutisError
from cutis.evaluation.datasets import Example, class_index
from cutis.evaluation.metrics import FAILED_JACCARD, auc, balanced_accuracy, calibration_error, jaccard, with_interval
from cutis.exports.masks import decode_mask
from cutis.intake.entries import Entry
from cutis.models.classes import CLASSES, PROBABILITY_COLUMNS

Scores = dict[str, Any]
_SIZE_BANDS = ((0.05, "under 5% of the image"), (0.25, "5% to 25%"), (np.inf, "over 25%"))


@dataclass(frozen=True)
class Scored:
    example: Example
    cells: dict[str, object]
    jaccard: float
    lesion_share: float

    @property
    def groups(self) -> dict[str, str | None]:
        return {
            "diagnosis": self.example.labels.get("diagnosis"),
            "lesion size": next(words for limit, words in _SIZE_BANDS if self.lesion_share < limit),
            "source": self.example.labels.get("clinic"),
        }


def score_examples(
    steps: Steps, examples: list[Example], jobs: int | None, progress: Callable[[int, int], None]
) -> list[Scored]:
    items = [Item(Entry(example.image.name, example.image)) for example in examples]
    scored: list[Scored] = []
    for example, outcome in zip(examples, run_batch(steps, items, jobs), strict=True):
        if outcome.mask_png is None:
            raise CutisError(f"{example.image}: {outcome.cells['reason']}")
        reference, mask = example.read_mask(), decode_mask(outcome.mask_png)
        if reference.shape != mask.shape:
            raise CutisError(f"{example.mask} is not the size of its image.")
        scored.append(Scored(example, outcome.cells, jaccard(mask, reference), float(reference.mean())))
        progress(len(scored), len(examples))
    return scored


def segmentation_scores(scored: list[Scored]) -> Scores:
    overlap = np.array([row.jaccard for row in scored])
    confidence = np.array([row.cells["confidence"] for row in scored], float)
    flagged = np.array([row.cells["status"] != Status.OK for row in scored])
    failed = overlap < FAILED_JACCARD
    return {
        "images": len(scored),
        "jaccard": _mean(overlap),
        "thresholded_jaccard": _mean(overlap * ~failed),
        "dice": _mean(2 * overlap / (1 + overlap)),
        "failure_auc": with_interval(lambda rows: auc(failed[rows], -confidence[rows]), len(scored)),
        "mean_confidence": _mean(confidence),
        "needs_review": _mean(flagged),
        "failures_flagged": _mean(flagged[failed]) if failed.any() else None,
        "by": _by_group(scored, lambda rows: {"images": len(rows), "jaccard": _mean(overlap[rows])}),
    }


def classification_scores(scored: list[Scored]) -> Scores:
    """Over the images that were classified: the pipeline declines those in which it finds no lesion."""
    kept = [row for row in scored if PROBABILITY_COLUMNS[0] in row.cells]
    if not kept:
        raise CutisError("None of the images was classified.")
    truth = np.array([class_index(row.example.labels) for row in kept])
    probabilities = np.array([[row.cells[column] for column in PROBABILITY_COLUMNS] for row in kept], float)
    predicted = probabilities.argmax(1)
    melanoma = list(CLASSES).index("mel")
    return {
        "images": len(kept),
        "not_classified": len(scored) - len(kept),
        "balanced_accuracy": with_interval(lambda rows: balanced_accuracy(truth[rows], predicted[rows]), len(kept)),
        "accuracy": _mean(truth == predicted),
        "melanoma_auc": with_interval(
            lambda rows: auc(truth[rows] == melanoma, probabilities[rows, melanoma]), len(kept)
        ),
        "calibration_error": with_interval(lambda rows: calibration_error(truth[rows], probabilities[rows]), len(kept)),
        "by": _by_group(kept, lambda rows: {"images": len(rows), "accuracy": _mean((truth == predicted)[rows])}),
    }


def _mean(values: NDArray[Any]) -> dict[str, float | None]:
    return with_interval(lambda rows: float(values[rows].mean()), len(values))


def _by_group(scored: list[Scored], score: Callable[[list[int]], Scores]) -> Scores:
    members: dict[str, dict[str, list[int]]] = {}
    for index, row in enumerate(scored):
        for kind, group in row.groups.items():
            if group:
                members.setdefault(kind, {}).setdefault(group, []).append(index)
    return {kind: {group: score(groups[group]) for group in sorted(groups)} for kind, groups in members.items()}
