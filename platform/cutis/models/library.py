"""The models on this machine, by name: those that ship, and those trained or added under CUTIS_HOME."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cutis import folders
from cutis.arrays import Pixels
from cutis.errors import CutisError, UnavailableError
from cutis.hashes import file_sha256
from cutis.models import runtime
from cutis.models.card import CARD_FILE, FILES, GRAPH_FILE, SHIPPED, WEIGHTS_FILE, Card
from cutis.models.design import Task

DEFAULT = "default"
WITHOUT_WEIGHTS = ("hk-ls", "otsu", "kmeans", "level-set")
_UNSHIPPED: dict[Task, tuple[str, ...]] = {
    "segmentation": ("deeplabv3plus", "resunet", "ensemble"),
    "classification": ("ensemble-classifier", "ensemble-classifier-3"),
}
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,59}")


@dataclass(frozen=True)
class Model:
    folder: Path
    card: Card

    @classmethod
    def read(cls, folder: Path) -> "Model":
        return cls(folder, Card.read(folder))

    def input_for(self, pixels: Pixels) -> Pixels:
        return self.card.input_for(pixels)

    def run(self, inputs: Sequence[Pixels]) -> list[runtime.Outputs]:
        try:
            return runtime.load_runner(self.folder, self.card.sha256)(inputs)
        except Exception as error:
            # Inputs differ only in their values, so it is never an image's fault: the files, driver or memory are.
            raise UnavailableError(f"The model in {self.folder} does not run: {error}") from error

    def check(self) -> None:
        if missing := [name for name in FILES if not (self.folder / name).is_file()]:
            raise CutisError(f"{self.folder} lacks {missing[0]}.")
        for name, expected in ((GRAPH_FILE, self.card.sha256), (WEIGHTS_FILE, self.card.weights_sha256)):
            if expected and file_sha256(self.folder / name) != expected:
                raise CutisError(f"{self.folder / name} is not the file that its card describes.")

    def try_out(self) -> None:
        self.run([np.zeros((*self.card.input_size[::-1], 3), np.uint8)])


def shipped(task: Task) -> dict[str, Path]:
    if task == "classification":
        return {DEFAULT: SHIPPED / "classifier"}
    return {DEFAULT: SHIPPED / "segmenter", "hybrid": SHIPPED / "hybrid"}


def folder_for(name: str) -> Path:
    if not _NAME.fullmatch(name) or name in (DEFAULT, *WITHOUT_WEIGHTS):
        raise CutisError(f"A model cannot be named {name}. Use small letters, digits, - and _, and no built-in name.")
    return folders.home() / "models" / name


def installed() -> dict[str, Model]:
    cards = sorted((folders.home() / "models").glob(f"*/{CARD_FILE}"))
    return {card.parent.name: Model.read(card.parent) for card in cards}


def install(source: Model, name: str) -> Model:
    source.check()
    source.try_out()
    target = folder_for(name)
    if target != source.folder.resolve():
        if (target / CARD_FILE).exists() and Card.read(target).sha256 != source.card.sha256:
            raise CutisError(f"{target} holds another model. Delete it, or choose another --name.")
        target.mkdir(parents=True, exist_ok=True)
        for file in FILES:
            shutil.copyfile(source.folder / file, target / file)
    source.card.model_copy(update={"name": name}).write(target)
    return Model.read(target)


def find_model(wanted: str | Path, task: Task) -> Model:
    """An installed model's name, a shipped one's, or a folder."""
    name = wanted if isinstance(wanted, str) else ""
    own = folders.home() / "models" / name / CARD_FILE
    folder = own.parent if _NAME.fullmatch(name) and os.access(own, os.R_OK) else shipped(task).get(name, Path(wanted))
    if not folder.is_dir() and name in _UNSHIPPED[task]:
        raise CutisError(
            f"{name} has no weights on this machine; they are too large to ship. Train it with "
            f"`cutis train {name} --data FOLDER` (add --reduced without a GPU), or add a trained folder with "
            "`cutis models add FOLDER`."
        )
    if not folder.is_dir():
        added = [key for key, model in installed().items() if model.card.task == task]
        names = dict.fromkeys([*shipped(task), *added, *_UNSHIPPED[task], *WITHOUT_WEIGHTS * (task == "segmentation")])
        noun = "method" if task == "segmentation" else "classifier"
        raise CutisError(f"There is no {noun} {wanted}. Choose {', '.join(names)}, or a folder from cutis train.")
    model = Model.read(folder)
    if model.card.task != task:
        raise CutisError(f"The model in {folder} is for {model.card.task}, not for {task}.")
    return model
