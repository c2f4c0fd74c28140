"""Every setting of a training run. A model's card keeps the recipe that made it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from cutis.arrays import Size


class Augmentation(BaseModel):
    model_config = ConfigDict(frozen=True)

    zoom: tuple[float, float]
    colour: float
    """The spread of log contrast, saturation and brightness."""
    artefacts: float
    """Scales the chance of each drawn artefact."""
    bare_skin: float = 0
    """The chance of a lesion-free corner in place of the image, so that the network can answer "nothing"."""


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True)

    task: Literal["segmentation", "classification"]
    encoder: str = "mobilenetv3_large_100.ra_in1k"
    pretrained: bool = True
    input_size: Size = (256, 192)
    early_size: Size
    """The cheaper size of the first `early_share` of the steps."""
    early_share: float
    steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.05
    augmentation: Augmentation
    seed: int = 0


RECIPES = {
    "segmenter": Recipe(
        task="segmentation",
        early_size=(160, 128),
        early_share=0.55,
        steps=8000,
        batch_size=12,
        learning_rate=1.5e-3,
        augmentation=Augmentation(zoom=(0.65, 1.45), colour=0.15, artefacts=1, bare_skin=0.05),
    ),
    "classifier": Recipe(
        task="classification",
        early_size=(160, 128),
        early_share=0.75,
        steps=4400,
        batch_size=32,
        learning_rate=1.2e-3,
        augmentation=Augmentation(zoom=(0.95, 1.45), colour=0.09, artefacts=0.2),
    ),
}
