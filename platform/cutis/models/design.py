"""What a network is and what it takes: enough to build it again from a recipe or a card."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt

from cutis.arrays import Pixels, Size
from cutis.enhancement.hybrid import enhance
from cutis.grids import to_network
from cutis.models.classes import CLASSES

Task = Literal["segmentation", "classification"]
Architecture = Literal["light", "deeplabv3plus", "deeplabv3", "resunet", "unet", "segnet", "plain", "ensemble"]
"""`light` is Cutis's own segmenter or classifier, and `plain` a classifier that looks once."""


class Design(BaseModel):
    model_config = ConfigDict(extra="forbid")

    task: Task
    architecture: Architecture = "light"
    encoder: str = "mobilenetv3_large_100.ra_in1k"
    """A timm name. ResUNet, U-Net and SegNet have none, and use `width` and `depth`."""
    width: PositiveInt = 64
    depth: PositiveInt = 5
    input_size: Size = (256, 192)
    enhanced: bool = False
    """Whether images pass through paper 1's enhancement chain first."""
    refinement: Literal["calibrated", "none", "hysteresis", "morphology"] = "calibrated"
    """From the network's map to a mask. Only `calibrated` gives a confidence."""
    classes: tuple[str, ...] = tuple(CLASSES)

    def input_for(self, pixels: Pixels) -> Pixels:
        fitted = to_network(pixels, self.input_size)
        return enhance(fitted) if self.enhanced else fitted


class Member(Design):
    name: str
    weight: float
