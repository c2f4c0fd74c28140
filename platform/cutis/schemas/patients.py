import datetime

from pydantic import BaseModel, Field

from cutis.features.change import Change
from cutis.intake.facts import Text
from cutis.schemas.base import Id, Input, Next
from cutis.schemas.images import Image


class PatientQuery(Input):
    code: Text | None = Field(None, description="The start of the code, in any letter case")
    after: Next = None


class Patient(BaseModel):
    id: int
    code: str
    research_consent: bool
    images: int
    last_visit: datetime.date | None


class PatientPage(BaseModel):
    patients: list[Patient]
    next: int | None


class Consent(Input):
    research_consent: bool


class Merge(Input):
    duplicate: Text = Field(description="The code of the patient whose images move to this one")


class LesionQuery(Input):
    patient: Text | None = None
    patient_id: Id | None = None
    after: Next = None


class Lesion(BaseModel):
    id: int
    code: str
    patient_id: int | None
    patient: str | None
    images: int
    last_visit: datetime.date | None


class LesionPage(BaseModel):
    lesions: list[Lesion]
    next: int | None


class Diagnosis(Input):
    diagnosis: Text
    diagnosis_basis: Text = Field(description="Such as histopathology, follow-up or clinical judgement")


class Comparison(BaseModel):
    before: Image
    after: Image
    changes: list[Change]
    cautions: list[str] = Field(description="What differs between the visits besides the lesion")


class LesionHistory(BaseModel):
    lesion: Lesion
    images: list[Image]
    visits: list[Image] = Field(description="The image that stands for each date")
    comparisons: list[Comparison]
