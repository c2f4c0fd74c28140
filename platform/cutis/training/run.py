"""`cutis train`: from a folder of examples to a model folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from cutis.errors import CutisError
from cutis.evaluation.datasets import Example, class_index, read_examples, training_and_validation
from cutis.hashes import file_sha256
from cutis.models.building import Ensemble
from cutis.models.card import GRAPH_FILE, WEIGHTS_FILE, Card, ClassCalibration
from cutis.models.design import Design, Member
from cutis.models.library import Model
from cutis.models.networks import Segmenter
from cutis.training.calibration import add_novelty, calibrate_classes, calibrate_outlines
from cutis.training.curves import write_curves
from cutis.training.export import export
from cutis.training.loop import Check, Report, fit
from cutis.training.objectives import Sample
from cutis.training.recipes import Recipe

# Validation sets for segmentation are small, so a tenth of the training groups join them. Those are more like the
# training set than a user's images will be, so in calibration they count half.
_FOLD = slice(5, None, 10)


@dataclass(frozen=True)
class Data:
    path: Path
    source: str = "Not stated"
    licence: str = "Not stated"

    def split(self, recipe: Recipe) -> tuple[list[Example], list[Example], list[Example]]:
        """For training, for validation, and the fold that joins the latter."""
        segments = recipe.task == "segmentation"
        examples = read_examples(self.path, None if segments else recipe.classes)
        training, validation = training_and_validation(examples, recipe.seed)
        seen = {class_index(one.labels, recipe.classes) for one in training if not segments}
        if not segments and (unseen := [name for index, name in enumerate(recipe.classes) if index not in seen]):
            raise CutisError(f"No training image is labelled {' or '.join(unseen)}, so the model could never say that.")
        fold = set(list(dict.fromkeys(one.group for one in training))[_FOLD]) if segments else set()
        return [one for one in training if one.group not in fold], validation, [o for o in training if o.group in fold]


def train(name: str, recipe: Recipe, data: Data, out: Path, report: Report) -> Card:
    """A run that finds its checkpoint in `out` goes on from there."""
    return _train(name, recipe, data, out, report)[0]


def _train(name: str, recipe: Recipe, data: Data, out: Path, report: Report) -> tuple[Card, float]:
    """With the held-out score of the weights that were kept."""
    training, validation, fold = data.split(recipe)
    held_out = validation + fold
    samples, unseen = ([Sample.load(one, recipe) for one in part] for part in (training, held_out))
    out.mkdir(parents=True, exist_ok=True)
    network, checks = fit(recipe, samples, unseen, out / "checkpoint.pt", report)
    write_curves(checks, recipe.task, out)

    calibrated = recipe.refinement == "calibrated"
    if calibrated and isinstance(network, Segmenter):
        network = add_novelty(network, samples, recipe)
    card = _export(name, recipe, network, out).model_copy(
        update={
            "data": f"{data.source}: {len(training):,} images for training and {len(held_out):,} held out.",
            "licence": data.licence,
            "recipe": recipe.model_dump(mode="json"),
            "budget": _budget(recipe, checks[-1]),
        }
    )
    if calibrated and recipe.task == "segmentation":
        card.calibration = calibrate_outlines(Model(out, card), held_out + (validation if fold else []))
    elif calibrated:
        card.calibration = calibrate_classes(Model(out, card), held_out)
    card.write(out)
    return card, max(check.score for check in checks) if recipe.patience else checks[-1].score


def train_ensemble(name: str, recipes: Mapping[str, Recipe], data: Data, out: Path, report: Report) -> Card:
    """Each member gets its own folder in `out`, and a weight in proportion to its held-out score."""
    trained = [_train(member, recipe, data, out / member, report) for member, recipe in recipes.items()]
    scores = np.array([score for _, score in trained]) + 1e-6
    cards = [card for card, _ in trained]
    members = [
        Member(name=card.name, weight=round(weight, 4), **_design(card))
        for card, weight in zip(cards, scores / scores.sum(), strict=True)
    ]
    ensemble = Ensemble(members)
    for network, member in zip(ensemble.members, members, strict=True):
        network.load_state_dict(load_file(out / member.name / WEIGHTS_FILE))
    first = cards[0]
    design = Design(
        task=first.task,
        architecture="ensemble",
        encoder="",
        input_size=max(card.input_size for card in cards),
        refinement="morphology" if first.task == "segmentation" else first.refinement,
        classes=first.classes,
    )
    card = _export(name, design, ensemble, out).model_copy(
        update={
            "members": members,
            "data": first.data,
            "licence": first.licence,
            "recipe": {card.name: card.recipe for card in cards},
            "budget": " ".join(f"{card.name}: {card.budget}" for card in cards),
        }
    )
    if design.refinement == "calibrated":
        card.calibration = calibrate_classes(Model(out, card), data.split(recipes[first.name])[1])
    card.write(out)
    return card


def _export(name: str, design: Design, network: nn.Module, out: Path) -> Card:
    as_they_are = ClassCalibration(temperature=1, offsets=[0] * len(design.classes))
    export(network, design.input_size, out)
    return Card(
        name=name,
        sha256=file_sha256(out / GRAPH_FILE),
        weights_sha256=file_sha256(out / WEIGHTS_FILE),
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        data="",
        licence="",
        recipe={},
        calibration=as_they_are if design.task == "classification" else None,
        **_design(design),
    )


def _design(design: Design) -> dict[str, Any]:
    return design.model_dump(include=set(Design.model_fields))


def _budget(recipe: Recipe, last: Check) -> str:
    cost = torch.cuda.get_device_name() if torch.cuda.is_available() else f"{last.cpu_seconds / 60:.0f} CPU minutes"
    return f"{last.step:,} steps of {recipe.batch_size} at {recipe.input_size[0]} × {recipe.input_size[1]}, {cost}."
