import json

import pytest
import torch
from PIL import Image

from cutis.demo import draw_lesion
from cutis.errors import CutisError
from cutis.evaluation.datasets import read_examples
from cutis.models.building import build
from cutis.models.card import ClassCalibration
from cutis.models.classes import THREE_CANCERS
from cutis.training import loop
from cutis.training.cookbook import ENSEMBLES, RECIPES, find_recipe
from cutis.training.objectives import Sample
from cutis.training.run import Data, train, train_ensemble
from tests.conftest import tiny_recipe
from tests.helpers import cutis, encoded, write_files

SMALL = {"encoder": "mobilenetv3_small_050", "pretrained": False, "input_size": (96, 64), "early_size": (64, 64)}


def small(name, **changes):
    return RECIPES[name].changed(**SMALL | {"batch_size": 6, "learning_rate": 4e-3} | changes)


def quietly(*_):
    pass


def samples_of(drawn, recipe):
    return [Sample.load(example, recipe) for example in read_examples(drawn / "validation")]


def test_a_trained_segmenter_learns_and_serves_as_a_method(drawn, tmp_path):
    train("segmenter", small("segmenter", steps=150), Data(drawn), tmp_path, quietly)
    cutis("evaluate", drawn / "validation", "--method", tmp_path, "--record", "drawn")
    scores = json.loads((tmp_path / "card.json").read_text())["scores"]["drawn"]
    assert scores["jaccard"]["value"] > 0.7
    assert scores["by"]["diagnosis"]["MEL"]["images"] == 3
    assert (tmp_path / "curves.csv").read_text().splitlines()[1].startswith("150,")


def test_a_trained_classifier_can_be_scored(drawn, tmp_path):
    changes = {"steps": 4, "encoder": "test_resnet", "classes": THREE_CANCERS}
    recipes = {name: small(name, **changes) for name in ENSEMBLES["classifier"]}
    card = train_ensemble("classifier", recipes, Data(drawn), tmp_path, quietly)
    assert card.calibration != ClassCalibration(temperature=1, offsets=[0, 0, 0])
    assert "balanced accuracy" in cutis("evaluate", drawn / "validation", "--classifier", tmp_path)


def test_a_classifier_is_not_trained_on_cancers_alone(drawn, tmp_path):
    with pytest.raises(CutisError, match="No training image is labelled nv or bkl"):
        train("mobilenet", small("mobilenet"), Data(drawn), tmp_path, quietly)


def test_a_resumed_run_equals_an_unbroken_one(drawn, tmp_path):
    recipe = small("segmenter", steps=5, check_every=2)
    samples = samples_of(drawn, recipe)

    def interrupt(step, *_):
        if step == 3:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        loop.fit(recipe, samples, samples, tmp_path / "broken.pt", interrupt)
    (resumed, _), (unbroken, _) = (
        loop.fit(recipe, samples, samples, tmp_path / n, quietly) for n in ("broken.pt", "whole.pt")
    )
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict())
    for other in ((recipe.changed(steps=6), samples), (recipe, samples[1:])):
        with pytest.raises(CutisError, match="other settings or data"):
            loop.fit(*other, samples, tmp_path / "whole.pt", quietly)


def test_training_stops_early_and_keeps_its_best_weights(drawn, tmp_path):
    recipe = tiny_recipe("resunet").changed(steps=500, check_every=3, patience=2, schedule="constant")
    samples = samples_of(drawn, recipe)
    network, checks = loop.fit(recipe, samples, samples, tmp_path / "run.pt", quietly)
    assert checks[-1].step < 500
    kept = loop.objective_of(recipe).score(loop.predict(network, samples), samples)
    assert kept == pytest.approx(checks[-3].score) == max(check.score for check in checks)


@pytest.mark.parametrize(
    ("name", "millions"),
    [
        ("deeplabv3plus", 26.7),
        ("resunet", 43.6),
        ("unet", 31),
        ("segnet", 29.4),
        ("vgg16-3", 14.7),
        ("inception-v3", 21.8),
    ],
)
def test_the_papers_networks_run_at_their_full_size(name, millions):
    recipe = find_recipe(name)
    with torch.device("meta"):
        network = build(recipe).eval()
        [output] = network(torch.zeros(1, *recipe.input_size, 3))
    assert output.shape[:-2] == ((1, len(recipe.classes)) if recipe.task == "classification" else (1,))
    assert sum(part.numel() for part in network.parameters()) / 1e6 == pytest.approx(millions, abs=0.1)


def test_a_wrong_setting_is_named(drawn):
    assert "batch_sise" in cutis("train", "resunet", "--data", drawn, "--set", "batch_sise=4", fails=True)


def test_a_photograph_is_turned_upright_to_meet_its_mask(tmp_path):
    pixels, mask = draw_lesion(0, (128, 96))
    exif = Image.Exif()
    exif[0x0112] = 3
    upside_down = encoded(pixels[::-1, ::-1].copy(), "PNG", exif=exif)
    write_files(tmp_path, {"images/a.png": upside_down, "masks/a_segmentation.png": encoded(mask, "PNG")})
    assert (Sample.load(read_examples(tmp_path)[0], small("segmenter", input_size=(128, 96))).pixels == pixels).all()
