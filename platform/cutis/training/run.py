"""`cutis train`: from a folder of examples to a model folder."""

from collections.abc import Callable
from pathlib import Path

from cutis.evaluation.datasets import read_examples
from cutis.models.card import Card
from cutis.models.networks import Classifier, Segmenter
from cutis.models.runtime import OnnxRunner
from cutis.training.calibration import add_novelty, calibrate_classes, calibrate_outlines
from cutis.training.export import export
from cutis.training.loop import Step, fit
from cutis.training.objectives import Sample
from cutis.training.recipes import Recipe

# Validation sets for segmentation are small, so a tenth of the training images join them. Those are more like the
# training set than a user's images will be, so in calibration they count half.
_FOLD = slice(5, None, 10)


def train(
    name: str, recipe: Recipe, data: Path, out: Path, *, source: str, licence: str, report: Callable[[Step], None]
) -> Card:
    """`data` holds `train/` and `validation/`. A run that finds its checkpoint in `out` goes on from there."""
    training, validation = read_examples(data / "train"), read_examples(data / "validation")
    fold = []
    if recipe.task == "segmentation":
        fold = training[_FOLD]
        del training[_FOLD]
    held_out = validation + fold
    samples, checks = ([Sample.load(one, recipe.input_size) for one in part] for part in (training, held_out))
    out.mkdir(parents=True, exist_ok=True)
    network = fit(recipe, samples, checks, out / "checkpoint.pt", report)

    assert isinstance(network, Segmenter | Classifier)
    sha256 = export(
        add_novelty(network, samples, recipe) if isinstance(network, Segmenter) else network, recipe.input_size, out
    )
    calibrate = calibrate_outlines if isinstance(network, Segmenter) else calibrate_classes
    card = Card(
        name=name,
        task=recipe.task,
        encoder=recipe.encoder,
        input_size=recipe.input_size,
        sha256=sha256,
        data=f"{source}: {len(training):,} images for training and {len(held_out):,} for calibration.",
        licence=licence,
        recipe=recipe.model_dump(mode="json"),
        calibration=calibrate(OnnxRunner(out), held_out + (validation if fold else []), recipe.input_size),
    )
    card.write(out)
    return card
