"""A model is a folder: this card, half-precision safetensors, and an ONNX graph that runs them on the CPU."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from cutis.errors import CutisError
from cutis.models.classes import CLASSES
from cutis.models.design import Design, Member

CARD_FILE = "card.json"
GRAPH_FILE = "model.onnx"
WEIGHTS_FILE = "weights.safetensors"
FILES = (CARD_FILE, GRAPH_FILE, WEIGHTS_FILE)
SHIPPED = Path(__file__).parent / "shipped"


class OutlineCalibration(BaseModel):
    threshold: float
    """The logit above which a pixel is lesion."""
    intercept: float
    weights: dict[str, float]
    """With the intercept, a logistic model of the outline's Jaccard from its cues."""
    review_below: float
    """The confidence under which an outline goes to a person."""
    unfamiliar_above: float
    """The novelty beyond which an image is unlike the training images."""


class ClassCalibration(BaseModel):
    temperature: float
    offsets: list[float]
    """Added to the logits before the temperature divides them."""


class Card(Design):
    model_config = ConfigDict(extra="ignore")

    name: str
    members: list[Member] = []
    parameters: int | None = None
    budget: str | None = None
    """What its training cost."""
    sha256: str
    """Of the ONNX graph. Every result names it, through `label`."""
    weights_sha256: str | None = None
    """None if the graph holds its own copy of the weights."""
    data: str
    licence: str
    limits: list[str] = []
    recipe: dict[str, JsonValue]
    calibration: OutlineCalibration | ClassCalibration | None
    scores: dict[str, dict[str, Any]] = {}
    """By data set, as `cutis evaluate --record` writes them."""

    @property
    def label(self) -> str:
        return f"{self.name}:{self.sha256[:12]}"

    def require_all_classes(self) -> None:
        if self.task == "classification" and self.classes != tuple(CLASSES):
            raise CutisError(
                f"{self.name} knows only {', '.join(self.classes)}, so it would call every mole a cancer. "
                "It can be scored with cutis evaluate, and nothing else."
            )

    @classmethod
    def read(cls, folder: Path) -> "Card":
        try:
            return cls.model_validate_json((folder / CARD_FILE).read_bytes())
        except (OSError, ValidationError) as error:
            raise CutisError(f"{folder} is not a model folder: it needs the {CARD_FILE} of cutis train.") from error

    def write(self, folder: Path) -> None:
        (folder / CARD_FILE).write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")
