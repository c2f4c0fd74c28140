"""What is fitted after the weights: novelty on the training images, and the rest on images held out from them."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import optimize, special

from cutis import pipeline
from cutis.arrays import Floats, Mask, Pixels
from cutis.classification.estimate import class_probabilities
from cutis.errors import CutisError
from cutis.evaluation.datasets import Example, class_index
from cutis.evaluation.metrics import balanced_accuracy, calibration_error
from cutis.grids import resize_mask, size_of
from cutis.models.card import ClassCalibration, OutlineCalibration
from cutis.models.library import Model
from cutis.models.networks import Segmenter, WithNovelty
from cutis.models.runtime import Outputs
from cutis.segmentation.network import outline_cues, thresholded
from cutis.segmentation.overlap import jaccard
from cutis.training.objectives import Sample
from cutis.training.recipes import Recipe

_SHRINKAGE = 0.01
_THRESHOLDS = np.arange(-2, 1.01, 0.25)
_REVIEWED_SHARE = 0.07
"""With the other checks, about a fifth of dermoscopic images then go to a person."""
_UNFAMILIAR_SHARE = 0.02
_RIDGE = 0.5
_MOST_CALIBRATION_ERROR = 0.04


@dataclass(frozen=True)
class _Seen:
    working: Pixels
    reference: Mask
    outputs: Outputs


@torch.no_grad()
def add_novelty(segmenter: Segmenter, training: list[Sample], recipe: Recipe) -> WithNovelty:
    """What the segmenter trained on is familiar: each image, and one augmented view of it."""
    network = WithNovelty(segmenter, recipe.pretrained).eval()
    random = np.random.default_rng(recipe.seed)
    views = [one.view(recipe, False, random)[0] for one in training]
    pixels = torch.from_numpy(np.stack([one.pixels for one in training] + views))
    embeddings = torch.cat([network.embed(batch) for batch in pixels.split(16)]).double()
    variances, directions = torch.linalg.eigh(torch.cov(embeddings.T))
    whitening = directions / (variances + _SHRINKAGE * variances.mean()).sqrt()
    network.centre.copy_(embeddings.mean(0))
    network.whitening.copy_(whitening / ((embeddings - network.centre) @ whitening).square().mean().sqrt())
    return network


def calibrate_outlines(model: Model, held_out: list[Example]) -> OutlineCalibration:
    seen = [_see(model, example) for example in held_out]

    def outlines(threshold: float) -> list[Mask]:
        return [thresholded(one.outputs, one.working, threshold).mask for one in seen]

    def overlaps(masks: list[Mask]) -> list[float]:
        return [jaccard(mask, one.reference) for mask, one in zip(masks, seen, strict=True)]

    threshold = float(max(_THRESHOLDS, key=lambda value: np.mean(overlaps(outlines(value)))))
    masks = outlines(threshold)
    found = [outline_cues(one.outputs, one.working, mask, threshold) for one, mask in zip(seen, masks, strict=True)]
    names = list(next(filter(None, found), {}))
    cues = np.array([list(one.values()) for one in found if one]).reshape(-1, len(names) or 1)
    targets = np.array([overlap for overlap, one in zip(overlaps(masks), found, strict=True) if one])
    intercept, weights = _fit_logistic(cues, targets)
    return OutlineCalibration(
        threshold=threshold,
        intercept=intercept,
        weights=dict(zip(names, weights.tolist(), strict=False)),
        review_below=float(np.quantile(special.expit(intercept + cues @ weights), _REVIEWED_SHARE)),
        unfamiliar_above=float(np.quantile([one.outputs["novelty"] for one in seen], 1 - _UNFAMILIAR_SHARE)),
    )


def _see(model: Model, example: Example) -> _Seen:
    photo = example.read_photo()
    working = pipeline.prepare(photo).working
    [outputs] = model.run([model.input_for(pipeline.network_source(photo, working))])
    return _Seen(working, resize_mask(example.read_mask(photo.size), size_of(working)), outputs)


def _fit_logistic(cues: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """Cross-entropy against fractions, so that the prediction is their mean."""
    if len(targets) < 2:
        raise CutisError("The network outlines nothing in the held-out images. Train it for more steps.")
    centre, spread = cues.mean(0), cues.std(0) + 1e-6
    standard = (cues - centre) / spread

    def cost(parameters: np.ndarray) -> float:
        logits = parameters[0] + standard @ parameters[1:]
        return float((np.logaddexp(0, logits) - targets * logits).sum() + _RIDGE * parameters[1:] @ parameters[1:])

    best = optimize.minimize(cost, np.zeros(1 + cues.shape[1])).x
    return float(best[0] - best[1:] @ (centre / spread)), best[1:] / spread


def calibrate_classes(model: Model, held_out: list[Example]) -> ClassCalibration:
    """Leaning towards rare classes finds more of them but overstates them: lean while probabilities stay honest."""
    logits: Floats = np.array([_see(model, one).outputs["evidence"].mean((1, 2)) for one in held_out])
    truth = np.array([class_index(example.labels, model.card.classes) for example in held_out])
    rarity = -np.log((np.bincount(truth, minlength=len(model.card.classes)) + 1) / len(truth))

    def fitted(lean: float) -> ClassCalibration:
        candidates = (
            ClassCalibration(temperature=t, offsets=(lean * rarity).tolist()) for t in np.arange(0.4, 2, 0.05)
        )
        return min(
            candidates, key=lambda one: -np.log(class_probabilities(logits, one)[np.arange(len(truth)), truth]).mean()
        )

    def merit(calibration: ClassCalibration) -> tuple[bool, float]:
        probabilities = class_probabilities(logits, calibration)
        honest = calibration_error(truth, probabilities) <= _MOST_CALIBRATION_ERROR
        return honest, balanced_accuracy(truth, probabilities.argmax(1))

    return max(map(fitted, np.arange(-0.3, 0.61, 0.1)), key=merit)
