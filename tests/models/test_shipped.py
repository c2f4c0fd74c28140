import pytest

from cutis.demo import draw_lesion
from cutis.evaluation.evaluate import Evaluation
from cutis.models.card import GRAPH_FILE, SHIPPED, Card
from cutis.models.library import Model
from cutis.models.runtime import OnnxRunner
from cutis.models.torch_runner import TorchRunner
from cutis.training.cookbook import ENSEMBLES, find_recipe
from cutis.training.recipes import Recipe

FOLDERS = pytest.mark.parametrize("folder", sorted(SHIPPED.iterdir()), ids=lambda path: path.name)


@FOLDERS
def test_torch_and_onnx_runtime_agree(folder):
    inputs = [draw_lesion(seed, Card.read(folder).input_size)[0] for seed in range(3)]
    for ours, theirs in zip(OnnxRunner(folder)(inputs), TorchRunner(folder, "cpu")(inputs), strict=True):
        assert ours.keys() == theirs.keys()
        for name in ours:
            assert abs(ours[name] - theirs[name]).max() < 0.02 * abs(theirs[name]).max()


@FOLDERS
def test_a_card_describes_the_weights_beside_it(folder):
    card = Card.read(folder)
    graph = (folder / GRAPH_FILE).read_bytes()
    Model(folder, card).check()
    for name, recipe in (card.recipe if card.members else {card.name: card.recipe}).items():
        assert Recipe.model_validate(recipe) == find_recipe(name, reduced=name == "hybrid")
    assert tuple(member.name for member in card.members) == ENSEMBLES.get(card.name, ())
    assert card.scores
    assert card.limits
    assert b"site-packages" not in graph


def test_the_shipped_weights_are_small():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 40_000_000


def test_the_segmenters_validation_scores_are_those_of_its_card(data, pipeline):
    scores = Evaluation(data / "isic2017/validation").of_methods(["default"])[0]["default"]
    stated = pipeline.method.model.card.scores["ISIC 2017 validation"]
    assert scores["jaccard"]["value"] == pytest.approx(stated["jaccard"]["value"], abs=0.002)
    assert scores["jaccard"]["value"] > 0.78
    assert scores["needs_review"]["value"] <= 0.2
    assert scores["mean_confidence"]["value"] == pytest.approx(scores["jaccard"]["value"], abs=0.04)
