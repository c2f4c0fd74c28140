import os
from functools import cache
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from cutis.demo import draw_lesion
from cutis.pipeline import Pipeline
from cutis.training import run
from cutis.training.cookbook import ENSEMBLES, find_recipe
from tests.helpers import encoded, write_files

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Tests run side by side, and torch's threads spin while they wait: two trainings at once would each take minutes.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session", autouse=True)
def _own_home(tmp_path_factory):
    """So that no test reads or installs the developer's own models."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUTIS_HOME", str(tmp_path_factory.mktemp("own-home")))
        yield


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """A small data set. Its lesions' size stands for their class."""
    files, labels = {}, ["image,dx,diagnosis"]
    for seed in range(36):
        pixels, mask = draw_lesion(seed, (128, 96), radius=0.2 + 0.08 * (seed % 3))
        split = "train" if seed < 27 else "validation"
        files[f"{split}/images/{seed}.jpg"] = encoded(pixels)
        files[f"{split}/masks/{seed}_segmentation.png"] = encoded(mask, "PNG")
        labels.append(f"{seed},{('mel,MEL', 'bcc,BCC', 'akiec,SCC')[seed % 3]}")
    return write_files(tmp_path_factory.mktemp("drawn"), files | {"labels.csv": "\n".join(labels).encode()})


@pytest.fixture(scope="session")
def trained(drawn, tmp_path_factory):
    """Trains a paper's recipe at a tiny size, once, and gives its folder."""
    root = tmp_path_factory.mktemp("trained")

    @cache
    def folder(name):
        recipes = {member: tiny_recipe(member) for member in ENSEMBLES.get(name, [name])}
        if name in ENSEMBLES:
            run.train_ensemble(name, recipes, run.Data(drawn), root / name, lambda *_: None)
        else:
            run.train(name, recipes[name], run.Data(drawn), root / name, lambda *_: None)
        return root / name

    return folder


def tiny_recipe(name):
    recipe = find_recipe(name, reduced=True)
    small = {"pretrained": False, "encoder": "test_resnet", "width": 6, "depth": 3, "batch_size": 6, "steps": 60}
    rate = 0.1 if recipe.optimiser == "sgd" else 0.01
    return recipe.changed(**small, input_size=(64, 64), learning_rate=rate, encoder_rate=1)


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real images in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def pipeline():
    return Pipeline()
