from enum import StrEnum
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

MAX_ID = 2**63 - 1

Id = Annotated[int, Field(ge=0, le=MAX_ID)]
Next = Annotated[Id | None, Field(description="The `next` of the last page")]
LongText = Annotated[str, Field(min_length=1, max_length=4000, pattern=r"^[^\x00]*$")]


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


class Erased(BaseModel):
    files: int
