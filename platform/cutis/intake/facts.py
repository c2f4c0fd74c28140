"""What a clinic knows about an image, as opposed to what Cutis measures."""

import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

# PostgreSQL cannot store a NUL.
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^[^\x00]*$")]
_FINEST, _COARSEST = 0.0001, 0.9
MillimetresPerPixel = Annotated[float, Field(ge=_FINEST, le=_COARSEST)]
Sex = Literal["female", "male", "other"]
ImageType = Literal["dermoscopic", "clinical", "unknown"]


class Facts(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    patient: Text | None = None
    lesion: Text | None = None
    date: datetime.date | None = None
    age: float | None = Field(None, ge=0, le=130)
    sex: Sex | None = None
    site: Text | None = None
    diagnosis: Text | None = None
    diagnosis_basis: Text | None = None
    skin_type: int | None = Field(None, ge=1, le=6, description="Fitzpatrick's I to VI")
    image_type: ImageType | None = None
    device: Text | None = None
    mm_per_pixel: MillimetresPerPixel | None = None


MEASURED_FACTS = ("skin_type", "image_type", "device", "mm_per_pixel")
"""Those that a result depends on."""


def plausible_scale(mm_per_pixel: float) -> bool:
    return _FINEST <= mm_per_pixel <= _COARSEST
