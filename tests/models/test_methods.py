"""What every method promises, whatever is behind it."""

import pickle
import shutil

import numpy as np
import pytest
import skimage.data
import torch

from cutis import pipeline
from cutis.concerns import Concern, Status
from cutis.demo import draw_lesion
from cutis.errors import CutisError
from cutis.grids import resize_mask, size_of
from cutis.models.card import SHIPPED, WEIGHTS_FILE, Card
from cutis.models.library import WITHOUT_WEIGHTS, Model
from cutis.models.runtime import OnnxRunner
from cutis.models.torch_runner import TorchRunner
from cutis.pipeline import Pipeline
from cutis.segmentation.overlap import jaccard
from tests.helpers import cutis, encoded, lesion_jpeg, rows_of, write_files

TRAINED = ("deeplabv3plus", "resunet", "ensemble")


@pytest.mark.parametrize("name", ["default", "hybrid", *TRAINED, *WITHOUT_WEIGHTS])
def test_the_contract(name, trained):
    analyser = pickle.loads(pickle.dumps(Pipeline(trained(name) if name in TRAINED else name)))
    pixels, truth = draw_lesion(50, (400, 300), radius=0.3)
    for turns in (0, 1):
        result = analyser.analyze(encoded(np.rot90(pixels, turns).copy()), classify=True)
        mask = result.outline.mask
        assert (mask.dtype, mask.shape) == (bool, ((384, 512), (512, 384))[turns])
        assert jaccard(mask, resize_mask(np.rot90(truth, turns), size_of(mask))) > 0.6
        assert result.features["area_px"] > 0
        assert sum(result.estimate.probabilities.values()) == pytest.approx(1, abs=1e-4)
        calibrated = name == "default"
        assert (result.outline.confidence is not None) == calibrated == (Concern.NO_CONFIDENCE not in result.concerns)
        assert calibrated or result.status == Status.NEEDS_REVIEW

    photos = [pipeline.read_photo(lesion_jpeg(seed)) for seed in range(2)]
    inputs = [analyser.inputs(photo, pipeline.prepare(photo)) for photo in photos]
    assert bool(inputs[0]) == (name not in WITHOUT_WEIGHTS)
    np.testing.assert_equal(analyser.segment(inputs), [analyser.segment([one])[0] for one in inputs])

    noise = np.random.default_rng(0).integers(256, size=(33, 500, 3), dtype=np.uint8)
    for odd in (np.zeros((64, 64, 3), np.uint8), np.full((500, 33, 3), 200, np.uint8), noise):
        assert analyser.analyze(encoded(odd)).status == Status.NEEDS_REVIEW
    portrait = analyser.analyze(encoded(skimage.data.astronaut()), classify=True)
    assert (Concern.NOT_SKIN in portrait.concerns, portrait.features, portrait.estimate) == (True, {}, None)


@pytest.mark.parametrize("name", [*TRAINED, "ensemble-classifier-3"])
def test_torch_and_onnx_runtime_agree_on_the_papers_networks(name, trained):
    inputs = [draw_lesion(0, (64, 64))[0]]
    [ours], [theirs] = OnnxRunner(trained(name))(inputs), TorchRunner(trained(name), "cpu")(inputs)
    for key in theirs:
        assert abs(ours[key] - theirs[key]).mean() < 0.01 * abs(theirs[key]).max()


def test_the_weights_are_stored_once_and_damage_to_them_is_noticed(trained, tmp_path):
    model = Model.read(shutil.copytree(trained("resunet"), tmp_path / "copy"))
    model.check()
    inputs, weights = [draw_lesion(0, (64, 64))[0]], model.folder / WEIGHTS_FILE
    [before] = OnnxRunner(model.folder)(inputs)
    weights.write_bytes(weights.read_bytes()[:-2000] + bytes(2000))
    assert not np.array_equal(OnnxRunner(model.folder)(inputs)[0]["logits"], before["logits"])
    with pytest.raises(CutisError, match="not the file that its card describes"):
        model.check()


def test_an_ensemble_is_the_weighted_mean_of_its_members(trained):
    folder, inputs = trained("ensemble-classifier-3"), [draw_lesion(0, (64, 64))[0]]

    def shares(place):
        return torch.from_numpy(OnnxRunner(place)(inputs)[0]["evidence"]).mean((1, 2)).softmax(0)

    expected = sum(member.weight * shares(folder / member.name) for member in Card.read(folder).members)
    torch.testing.assert_close(shares(folder), expected, atol=1e-3, rtol=0)


def test_the_three_cancer_classifier_is_only_for_scoring(trained, drawn, tmp_path):
    chosen = "--classifier", trained("ensemble-classifier-3")
    assert "every mole a cancer" in cutis("analyze", drawn, *chosen, "--out", tmp_path, fails=True)
    assert "class scc: images 3, precision" in cutis(
        "evaluate", drawn, "--split=validation", *chosen, "--out", tmp_path
    )
    assert "confusion matrix" in (tmp_path / "report.html").read_text()


def test_a_method_without_weights_says_how_to_get_them_and_works_once_added(trained, tmp_path):
    with pytest.raises(CutisError, match="cutis train resunet --data"):
        Pipeline("resunet")
    write_files(tmp_path, {"a.jpg": lesion_jpeg()})
    cutis("models", "add", trained("resunet"), CUTIS_HOME=tmp_path / "home")
    cutis("analyze", tmp_path / "a.jpg", "--method=resunet", "--out", tmp_path / "out", CUTIS_HOME=tmp_path / "home")
    assert rows_of(tmp_path / "out")["a.jpg"]["model"] == Card.read(trained("resunet")).label


def test_a_batch_that_does_not_fit_the_gpu_is_halved():
    runner, inputs = TorchRunner(SHIPPED / "hybrid", "cpu"), [draw_lesion(n, (256, 192))[0] for n in range(3)]
    expected = [runner([one])[0] for one in inputs]

    def fit_one_image(_, arguments):
        if len(arguments[0]) > 1:
            raise torch.OutOfMemoryError

    runner.network.register_forward_pre_hook(fit_one_image)
    np.testing.assert_equal(runner(inputs), expected)
