import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from cutis.concerns import Status
from cutis.intake.facts import Text
from cutis.intake.limits import MAX_ZIP_BYTES
from cutis.schemas.base import Input, Next

MAX_FILES_A_REQUEST = 200
PART_BYTES = 8 * 2**20


class Analysis(Input):
    method: Text | None = Field(None, description="One of the clinic's methods")


class NewStudy(Analysis):
    name: Text


class Study(BaseModel):
    id: int
    name: str
    method: str
    created_at: datetime.datetime
    counts: dict[Status, int]
    unpacking: int = Field(description="Zips whose files are not all listed yet")

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def pending(self) -> int:
        return self.counts[Status.PENDING]


class StudyQuery(Input):
    name: Text | None = None
    before: Next = None


class StudyPage(BaseModel):
    studies: list[Study]
    next: int | None


class Manifest(BaseModel):
    files: dict[str, str | None] = Field(description="Each file's SHA-256 by its path; null if it can be sent again")


class Twin(BaseModel):
    """An earlier file of the clinic with the same content."""

    image_id: int
    study: str
    file: str


class Receipt(BaseModel):
    file: str
    outcome: Literal["stored", "already stored", "name taken", "skipped", "rejected"]
    same_as: Twin | None = None


class Receipts(BaseModel):
    receipts: list[Receipt]


class Refusal(Input):
    file: str = Field(max_length=4000)
    reason: Text


class Refusals(Input):
    """Files that the sender could not read. Each gets its rejected row, until it is sent after all."""

    refusals: list[Refusal] = Field(max_length=MAX_FILES_A_REQUEST)


class NewArchive(Input):
    file: str = Field(max_length=4000)
    parts: list[Annotated[str, Field(pattern="^[0-9a-f]{64}$")]] = Field(
        min_length=1, max_length=MAX_ZIP_BYTES // PART_BYTES, description="The SHA-256 of each 8 MiB of the zip"
    )


class Archive(BaseModel):
    id: int
    missing: list[int] = Field(description="The parts to send, counted from 0. With none, the zip is accepted.")


class SheetReceipt(BaseModel):
    matched: int
    unmatched: int
    first_unmatched: list[str]
