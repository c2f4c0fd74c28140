"""What the API takes and gives. The services return these, and the client reads them."""

import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from cutis.concerns import Concern, Status
from cutis.features.catalogue import FEATURES
from cutis.features.change import Change
from cutis.features.stolz import StolzEntry
from cutis.intake.facts import Facts, MillimetresPerPixel, Text
from cutis.intake.limits import MAX_PIXELS

MAX_ID = 2**63 - 1
MAX_FILES_A_REQUEST = 200
RANGE_FIELDS = ("confidence", *FEATURES)

Id = Annotated[int, Field(ge=0, le=MAX_ID)]


class Role(StrEnum):
    """In rising order of rights."""

    READ_ONLY = "read-only"
    CLINICIAN = "clinician"
    ADMINISTRATOR = "administrator"


class Input(BaseModel):
    """A misspelt field is refused: ignoring a filter would give a wrong answer that looks right."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Problem(BaseModel):
    message: str
    detail: dict[str, Any] = {}


class NewStudy(Input):
    name: Text


class Study(BaseModel):
    id: int
    name: str
    created_at: datetime.datetime
    counts: dict[Status, int]

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def pending(self) -> int:
        return self.counts[Status.PENDING]


class StudyQuery(Input):
    name: Text | None = None
    before: Id | None = Field(None, description="The `next` of the last page")


class StudyPage(BaseModel):
    studies: list[Study]
    next: int | None


class Manifest(BaseModel):
    files: dict[str, str | None] = Field(description="Each file's SHA-256 by its path; null if it was rejected")


class Receipt(BaseModel):
    file: str
    outcome: Literal["stored", "already stored", "name taken", "skipped", "rejected"]


class Receipts(BaseModel):
    receipts: list[Receipt]


class Refusal(Input):
    file: str = Field(max_length=4000)
    reason: Text


class Refusals(Input):
    """Files that the sender could not read. Each gets its rejected row, until it is sent after all."""

    refusals: list[Refusal] = Field(max_length=MAX_FILES_A_REQUEST)


class SheetReceipt(BaseModel):
    matched: int
    unmatched: int
    first_unmatched: list[str]


class _Selection(Input):
    study_id: Id | None = None
    lesion_id: Id | None = None
    status: Status | None = None

    def bounds(self) -> dict[str, tuple[float | None, float | None]]:
        pairs = {name: (getattr(self, f"{name}_min"), getattr(self, f"{name}_max")) for name in RANGE_FIELDS}
        return {name: pair for name, pair in pairs.items() if pair != (None, None)}


if TYPE_CHECKING:
    Selection = _Selection
else:
    Selection = create_model(
        "Selection",
        __base__=_Selection,
        **{f"{name}_{end}": (float | None, None) for name in RANGE_FIELDS for end in ("min", "max")},
    )


class ImageQuery(Selection):
    after: Id | None = Field(None, description="The `next` of the last page")
    limit: int = Field(100, ge=1, le=1000)


class Image(BaseModel):
    id: int
    study_id: int
    study: str
    file: str
    status: Status
    reason: str
    concerns: list[Concern]
    duplicate_of: str | None
    width_px: int | None
    height_px: int | None
    lesion_id: int | None
    facts: Facts
    extras: dict[str, str] = Field(description="The sheet's own columns")
    mask_version: int | None
    model: str | None
    confidence: float | None
    measurement_version: int | None
    feature_version: int | None
    calibration: str | None
    mm_per_pixel: float | None = Field(description="The scale behind the millimetres, from `calibration`")
    features: dict[str, float]
    probabilities: dict[str, float] = Field(description="For research only. Not a diagnosis.")

    @property
    def partial(self) -> bool:
        return Concern.CUT_OFF in self.concerns


class ImagePage(BaseModel):
    images: list[Image]
    next: int | None


class Version(BaseModel):
    measurement_version: int
    mask_version: int
    model: str | None
    feature_version: int
    calibration: str | None
    created_at: datetime.datetime
    is_current: bool


class Versions(BaseModel):
    versions: list[Version]


class Ruler(Input):
    """Two points in the upright original's pixels, and the real distance between them."""

    start: tuple[float, float]
    end: tuple[float, float]
    millimetres: float = Field(gt=0)


class NewStolzScore(StolzEntry):
    mask_version: int = Field(description="Of the outline that the clinician looked at")


class StolzScore(BaseModel):
    entry: StolzEntry
    total: float
    partial: bool = Field(description="The frame cuts the lesion off.")
    clinician: str
    created_at: datetime.datetime


class LesionQuery(Input):
    patient: Text | None = None
    after: Id | None = Field(None, description="The `next` of the last page")


class Lesion(BaseModel):
    id: int
    code: str
    patient: str | None
    images: int
    last_visit: datetime.date | None


class LesionPage(BaseModel):
    lesions: list[Lesion]
    next: int | None


class Comparison(BaseModel):
    before: Image
    after: Image
    changes: list[Change]
    cautions: list[str] = Field(description="What differs between the visits besides the lesion")


class LesionHistory(BaseModel):
    lesion: Lesion
    images: list[Image]
    comparisons: list[Comparison]


class StatisticsQuery(Selection):
    group_by: Text = Field(description="Any column of results.csv")
    features: str = Field("", description="Names, separated by commas. Empty for the usual ones.")
    all_images: bool = Field(False, description="Count every image of a lesion, not only the first.")


class Device(Input):
    name: Text
    width: int = Field(gt=0, le=MAX_PIXELS)
    height: int = Field(gt=0, le=MAX_PIXELS)
    mm_per_pixel: MillimetresPerPixel


class Devices(BaseModel):
    devices: list[Device]


class ClinicSettings(Input):
    classify: bool = Field(description="Run the research classifier, which is for non-commercial use, on new images.")
