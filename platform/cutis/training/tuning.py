"""What an ant does: train with its choice of settings, and score the result on held-out images."""

import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from cutis.segmentation.overlap import overlap_scores
from cutis.training.colony import Choice
from cutis.training.loop import fit, predict
from cutis.training.objectives import Sample, enlarge
from cutis.training.recipes import Recipe
from cutis.training.run import Data

_WEIGHTS = {"dice": 0.4, "jaccard": 0.4, "accuracy": 0.2}
"""Equation 2's. The paper says only that the first two count most."""
_PARTS = ("training", "held_out")


def write_samples(recipe: Recipe, data: Data, file: Path) -> None:
    """All that an ant needs of the data, so that it can run on a machine without it."""
    training, validation, fold = data.split(recipe)
    arrays = {}
    for part, examples in zip(_PARTS, (training, validation + fold), strict=True):
        samples = [Sample.load(example, recipe) for example in examples]
        arrays[f"{part}.pixels"] = np.stack([sample.pixels for sample in samples])
        arrays[f"{part}.masks"] = np.stack([sample.mask for sample in samples])
    save_file(arrays, file)


@dataclass(frozen=True)
class Trial:
    recipe: Recipe
    samples: Path
    images: int
    """How many each ant trains on, repeats included: equal steps would favour large batches."""

    def recipe_for(self, choice: Choice) -> Recipe:
        steps = math.ceil(self.images / choice.get("batch_size", self.recipe.batch_size))
        return self.recipe.changed(**choice, steps=steps, check_every=steps, patience=None)

    def __call__(self, choice: Choice) -> float:
        return fitness(self.recipe_for(choice), self.samples)


def fitness(recipe: Recipe, samples: Path) -> float:
    arrays = load_file(samples)
    training, held_out = (
        [
            Sample(pixels, mask, {})
            for pixels, mask in zip(arrays[f"{part}.pixels"], arrays[f"{part}.masks"], strict=True)
        ]
        for part in _PARTS
    )
    with tempfile.TemporaryDirectory() as scratch:
        network, _ = fit(recipe, training, held_out[:1], Path(scratch, "checkpoint.pt"), lambda *_: None)
    references = arrays["held_out.masks"]
    masks = (enlarge(predict(network.eval(), held_out), torch.from_numpy(references)) > 0).numpy()
    scores = [overlap_scores(mask, reference) for mask, reference in zip(masks, references, strict=True)]
    return float(np.mean([sum(weight * (one[name] or 0) for name, weight in _WEIGHTS.items()) for one in scores]))
