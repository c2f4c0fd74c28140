import datetime
from typing import Literal

from pydantic import BaseModel, Field

from cutis.concerns import Concern, Status
from cutis.features.stolz import StolzEntry
from cutis.intake.facts import Facts
from cutis.schemas.base import Id, Input, LongText, Next
from cutis.schemas.search import Verdict
from cutis.schemas.studies import Twin


class Image(BaseModel):
    id: int
    study_id: int
    study: str
    file: str
    status: Status
    reason: str
    concerns: list[Concern]
    review: Verdict | None
    reviewer: str | None
    duplicate_of: str | None = Field(description="The study's first file with the same content")
    same_as: Twin | None = Field(description="The first such file in an earlier study")
    width_px: int | None
    height_px: int | None
    patient_id: int | None
    lesion_id: int | None
    facts: Facts
    extras: dict[str, str] = Field(description="The sheet's own columns")
    mask_version: int | None
    can_pick: bool = Field(description="Several lesions were found, and another one can be picked.")
    model: str | None
    confidence: float | None
    measurement_version: int | None
    feature_version: int | None
    calibration: str | None
    mm_per_pixel: float | None = Field(description="The scale behind the millimetres, from `calibration`")
    features: dict[str, float]
    probabilities: dict[str, float] = Field(description="For research only. Not a diagnosis.")
    reference_mask: str | None
    overlap: dict[str, float] = Field(description="Scores against the reference mask")

    @property
    def partial(self) -> bool:
        return Concern.CUT_OFF in self.concerns

    @property
    def state(self) -> str:
        """In words that never read as "benign"."""
        if (
            self.review
            and self.status != Status.PENDING
            and (self.review == "rejected") == (self.status == Status.REJECTED)
        ):
            return f"Outline {self.review} by {self.reviewer}"
        return STATUS_WORDS[self.status]


STATUS_WORDS = {
    Status.OK: "Outlined automatically, not reviewed",
    Status.NEEDS_REVIEW: "Needs review",
    Status.REJECTED: "Rejected",
    Status.PENDING: "Waiting",
}


class ImagePage(BaseModel):
    images: list[Image]
    next: int | None


class Version(BaseModel):
    measurement_version: int | None
    mask_version: int
    model: str | None
    author: str | None
    feature_version: int | None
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


class OfOutline(Input):
    mask_version: Id = Field(description="Of the outline that the person looked at; a newer one answers 409")


class NewReview(OfOutline):
    image_id: Id
    verdict: Literal["approved", "rejected"]


class Pick(OfOutline):
    """A point of the wanted lesion, in the upright original's pixels."""

    x: float = Field(ge=0)
    y: float = Field(ge=0)


class ReviewQuery(Input):
    study_id: Id | None = None
    after: Next = None
    limit: int = Field(20, ge=1, le=1000)


class Review(BaseModel):
    mask_version: int
    verdict: Verdict
    reviewer: str
    created_at: datetime.datetime


class Reviews(BaseModel):
    reviews: list[Review]


class NewNote(Input):
    text: LongText


class Note(BaseModel):
    text: str
    author: str
    created_at: datetime.datetime


class Notes(BaseModel):
    notes: list[Note]


class NewStolzScore(StolzEntry):
    mask_version: int = Field(description="Of the outline that the clinician looked at")


class StolzScore(BaseModel):
    entry: StolzEntry
    total: float
    partial: bool = Field(description="The frame cuts the lesion off.")
    clinician: str
    created_at: datetime.datetime
