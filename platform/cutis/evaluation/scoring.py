"""`cutis evaluate`: runs the product's own batch path over a data set, to score what a user would get."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cutis.batch.pool import run_batch
from cutis.batch.steps import Item, Steps
from cutis.errors import CutisError
from cutis.evaluation.datasets import Example
from cutis.grids import fit, from_network, resize_mask, size_of

LOGIT_EDGES = np.linspace(-16, 16, 129)
_ROC_SIDE = 128


@dataclass
class Run:
    """One method's results."""

    name: str
    rows: list[dict[str, Any]] = field(default_factory=list)
    """Cells of results.csv with the overlap scores, and the data's labels."""
    pixels: np.ndarray = field(default_factory=lambda: np.zeros((2, len(LOGIT_EDGES) - 1)))
    """Background and lesion pixels by logit, each image counting the same. Zero for a method without a map."""


def score_examples(
    name: str, steps: Steps, examples: list[Example], jobs: int | None, progress: Callable[[int, int], None]
) -> Run:
    items = [Item(one.image, reference=None if steps.classify else one.mask) for one in examples]
    run = Run(name)
    for example, outcome in zip(examples, run_batch(steps, items, jobs), strict=True):
        if problem := outcome.reference_problem or (outcome.mask_png is None and outcome.cells["reason"]):
            raise CutisError(f"{example.image.name}: {problem}")
        labels = {key: example.labels.get(key) for key in ("dx", "diagnosis", "clinic")}
        row: dict[str, Any] = {"method": name, "file": example.image.name, **outcome.cells, **labels}
        run.rows.append(row)
        if "logits" in outcome.outputs and not steps.classify:
            size = row["width_px"], row["height_px"]
            reference = resize_mask(example.read_mask(size), fit(size, _ROC_SIDE))
            logits = from_network(outcome.outputs["logits"], size_of(reference)).clip(LOGIT_EDGES[0], LOGIT_EDGES[-1])
            run.pixels += [np.histogram(logits[part], LOGIT_EDGES)[0] / part.size for part in (~reference, reference)]
        progress(len(run.rows), len(examples))
    return run
