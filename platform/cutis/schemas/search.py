import datetime
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field, create_model, model_validator

from cutis.concerns import Status
from cutis.features.catalogue import FEATURES
from cutis.intake.facts import ImageType, Sex, Text
from cutis.schemas.base import Id, Input, Next

NUMBER_FIELDS = ("confidence", "age", "mm_per_pixel", *FEATURES)
SORT_FIELDS = ("file", "date", *NUMBER_FIELDS)
Verdict = Literal["approved", "corrected", "rejected"]


class _Selection(Input):
    study_id: Id | None = None
    patient_id: Id | None = None
    lesion_id: Id | None = None
    status: Status | None = None
    review: Literal[Verdict, "none"] | None = None
    unassigned: bool | None = Field(None, description="Without a patient")
    file: Text | None = Field(None, description="The start of the name, without its folders or extension")
    patient: Text | None = None
    lesion: Text | None = None
    sex: Sex | None = None
    skin_type: int | None = Field(None, ge=1, le=6)
    image_type: ImageType | None = None
    site: Text | None = None
    diagnosis: Text | None = None
    diagnosis_basis: Text | None = None
    device: Text | None = None
    date_min: datetime.date | None = None
    date_max: datetime.date | None = None
    column: Text | None = Field(None, description="The title of a sheet's own column, which the image must have")
    value: Text | None = Field(None, description="In that column")

    @model_validator(mode="after")
    def _value_has_column(self) -> "_Selection":
        if self.value and not self.column:
            raise ValueError("a value needs its column")
        return self

    def bounds(self) -> dict[str, tuple[object, object]]:
        pairs = {name: (getattr(self, f"{name}_min"), getattr(self, f"{name}_max")) for name in SORT_FIELDS[1:]}
        return {name: pair for name, pair in pairs.items() if pair != (None, None)}

    def filters(self) -> dict[str, object]:
        """As parameters for another call that takes a selection."""
        return self.model_dump(mode="json", include=set(Selection.model_fields), exclude_none=True)


if TYPE_CHECKING:
    Selection = _Selection
else:
    Selection = create_model(
        "Selection",
        __base__=_Selection,
        **{f"{name}_{end}": (float | None, None) for name in NUMBER_FIELDS for end in ("min", "max")},
    )


class ImageQuery(Selection):
    sort: str = Field("file", pattern=f"^({'|'.join(SORT_FIELDS)})$", description="Images without it come last.")
    descending: bool = False
    after: Next = None
    limit: int = Field(100, ge=1, le=1000)


class HistogramQuery(Selection):
    of: str = Field(pattern=f"^({'|'.join(NUMBER_FIELDS)})$")


class Histogram(BaseModel):
    edges: list[float]
    counts: list[int]
    sampled: bool = Field(description="Only the newest images of a large selection were counted.")


class StatisticsQuery(Selection):
    group_by: Text = Field(description="Any column of results.csv")
    features: str = Field("", description="Names, separated by commas. Empty for the usual ones.")
    all_images: bool = Field(False, description="Count every image of a lesion, not only the first.")
