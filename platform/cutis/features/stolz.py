"""Stolz's total dermoscopy score. It is a clinician's score: Cutis only proposes A, B and C, and adds up."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

Structure = Literal["network", "structureless areas", "streaks", "dots", "globules"]
CUT_OFFS = (4.75, 5.45)


class StolzEntry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    melanocytic: Literal[True] = Field(description="The clinician confirms that the lesion is melanocytic.")
    dermoscopic: Literal[True] = Field(description="The clinician confirms that the image is dermoscopic.")
    asymmetry: int = Field(ge=0, le=2, description="A, confirmed or corrected")
    border: int = Field(ge=0, le=8, description="B, confirmed or corrected")
    colours: int = Field(ge=1, le=6, description="C, confirmed or corrected")
    structures: list[Structure] = Field(min_length=1, description="D: structures, not diameter")

    @field_validator("structures")
    @classmethod
    def _each_once(cls, structures: list[Structure]) -> list[Structure]:
        return list(dict.fromkeys(structures))

    def total(self) -> float:
        return round(1.3 * self.asymmetry + 0.1 * self.border + 0.5 * self.colours + 0.5 * len(self.structures), 2)
