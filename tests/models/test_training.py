import json

import pytest
import torch
from PIL import Image

from cutis.demo import draw_lesion
from cutis.errors import CutisError
from cutis.evaluation.datasets import read_examples
from cutis.models.card import ClassCalibration
from cutis.training import loop
from cutis.training.objectives import Sample
from cutis.training.recipes import RECIPES
from cutis.training.run import train
from tests.helpers import cutis, encoded, write_files

SMALL = {"encoder": "mobilenetv3_small_050", "pretrained": False, "input_size": (96, 64), "early_size": (64, 64)}


def small(name, **changes):
    return RECIPES[name].model_copy(update=SMALL | {"batch_size": 6, "learning_rate": 4e-3} | changes)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    files, labels = {}, ["image,dx,diagnosis"]
    for seed in range(32):
        pixels, mask = draw_lesion(seed, (128, 96), radius=0.2 + 0.15 * (seed % 2))
        split = "train" if seed < 24 else "validation"
        files[f"{split}/images/{seed}.jpg"] = encoded(pixels)
        files[f"{split}/masks/{seed}_segmentation.png"] = encoded(mask, "PNG")
        labels.append(f"{seed},{('nv', 'mel')[seed % 2]},{('small', 'large')[seed % 2]}")
    return write_files(tmp_path_factory.mktemp("drawn"), files | {"labels.csv": "\n".join(labels).encode()})


def trained(name, recipe, data, out):
    return train(name, recipe, data, out, source="Drawn", licence="None", report=lambda step: None)


def test_a_trained_segmenter_learns_and_serves_as_a_method(drawn, tmp_path):
    trained("segmenter", small("segmenter", steps=150), drawn, tmp_path)
    cutis("evaluate", drawn / "validation", "--method", tmp_path, "--record", "drawn", "--out", tmp_path / "scores")
    scores = json.loads((tmp_path / "card.json").read_text())["scores"]["drawn"]
    assert scores["jaccard"]["value"] > 0.7
    assert scores["by"]["diagnosis"]["large"]["images"] == 4
    assert len((tmp_path / "scores/images.csv").read_text().splitlines()) == 9


def test_a_trained_classifier_can_be_scored(drawn, tmp_path):
    card = trained("classifier", small("classifier", steps=4), drawn, tmp_path)
    assert isinstance(card.calibration, ClassCalibration)
    assert "balanced accuracy" in cutis("evaluate", drawn / "validation", "--classify", "--classifier", tmp_path)


def test_a_resumed_run_equals_an_unbroken_one(drawn, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_EVERY", 2)
    recipe = small("segmenter", steps=5)
    samples = [Sample.load(example, recipe.input_size) for example in read_examples(drawn / "validation")]

    def interrupt(step):
        if step.number == 3:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        loop.fit(recipe, samples, samples, tmp_path / "broken.pt", interrupt)
    resumed, unbroken = (
        loop.fit(recipe, samples, samples, tmp_path / name, lambda step: None) for name in ("broken.pt", "whole.pt")
    )
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict())
    with pytest.raises(CutisError, match="other settings"):
        loop.fit(small("segmenter", steps=6), samples, samples, tmp_path / "whole.pt", lambda step: None)


def test_a_photograph_is_turned_upright_to_meet_its_mask(tmp_path):
    pixels, mask = draw_lesion(0, (128, 96))
    exif = Image.Exif()
    exif[0x0112] = 3
    upside_down = encoded(pixels[::-1, ::-1].copy(), "PNG", exif=exif)
    write_files(tmp_path, {"images/a.png": upside_down, "masks/a_segmentation.png": encoded(mask, "PNG")})
    assert (Sample.load(read_examples(tmp_path)[0], (128, 96)).pixels == pixels).all()
