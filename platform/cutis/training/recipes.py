"""Every setting of a training run. A model's card keeps the recipe that made it."""

import math
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from cutis.arrays import Size
from cutis.errors import CutisError
from cutis.models.design import Design

Loss = Literal["cross_entropy", "jaccard", "dice", "focal", "ms_ssim"]
Transform = Literal[
    "mirror", "flip", "rotate", "tilt", "shift", "scale", "affine", "centre_crop", "grid_distortion",
    "optical_distortion", "inpaint", "jitter",
]  # fmt: skip


class Augmentation(BaseModel):
    model_config = ConfigDict(frozen=True)

    zoom: tuple[float, float]
    colour: float
    """The spread of log contrast, saturation and brightness."""
    artefacts: float
    """Scales the chance of each drawn artefact."""
    bare_skin: float = 0
    """The chance of a lesion-free corner in place of the image, so that the network can answer "nothing"."""


class Recipe(Design):
    model_config = ConfigDict(frozen=True)

    pretrained: bool = True
    early_size: Size | None = None
    """The cheaper size of the first `early_share` of the steps."""
    early_share: float = 0
    epochs: PositiveInt = 1
    steps: PositiveInt | None = None
    """In place of `epochs`."""
    batch_size: int = Field(ge=2)
    optimiser: Literal["adamw", "adam", "sgd"] = "adamw"
    learning_rate: PositiveFloat
    encoder_rate: PositiveFloat = 1
    """The share of the learning rate at which a pretrained encoder moves."""
    schedule: Literal["cosine", "constant"] = "cosine"
    weight_decay: float = 0.05
    averaged: bool = True
    """Whether the result is a running average of the weights."""
    losses: tuple[Loss, ...] = ("cross_entropy", "jaccard")
    """A segmenter minimises their sum."""
    label_smoothing: float = 0.05
    sampling: Literal["weighted", "natural", "oversampled"] = "weighted"
    augmentation: Augmentation | dict[Transform, float]
    """Cutis's own, or the chance of each of the papers' transforms."""
    check_every: PositiveInt = 250
    patience: PositiveInt | None = None
    """Stop after this many checks without a better held-out score, and keep the best weights."""
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _fits_its_network(self) -> Self:
        halvings = {"unet": self.depth - 1, "resunet": self.depth - 1, "segnet": self.depth, "light": 5}
        multiple = 2 ** halvings.get(self.architecture, 0)
        if any(side < 32 or side % multiple for side in self.input_size):
            raise ValueError(f"each side of input_size must be at least 32 and a multiple of {multiple}")
        if self.task == "segmentation" and self.refinement == "calibrated" and self.architecture != "light":
            raise ValueError("only the light architecture can be calibrated")
        return self

    def total_steps(self, images: int) -> int:
        return self.steps or self.epochs * math.ceil(images / self.batch_size)

    def changed(self, **changes: Any) -> "Recipe":
        try:
            return Recipe.model_validate(self.model_dump() | changes)
        except ValidationError as error:
            problem = error.errors()[0]
            raise CutisError(f"{problem['loc'][0] if problem['loc'] else 'Recipe'}: {problem['msg']}.") from error
