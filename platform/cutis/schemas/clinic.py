import datetime
from typing import Literal

from pydantic import BaseModel, Field

from cutis.intake.facts import MillimetresPerPixel, Text
from cutis.intake.limits import MAX_PIXELS
from cutis.schemas.base import Id, Input, Next, Role

AuditKind = Literal["view", "change", "export", "login", "refused"]


class Device(Input):
    name: Text
    width: int = Field(gt=0, le=MAX_PIXELS)
    height: int = Field(gt=0, le=MAX_PIXELS)
    mm_per_pixel: MillimetresPerPixel


class Devices(BaseModel):
    devices: list[Device]


class ClinicSettings(Input):
    """A field that is left out keeps its value."""

    classify: bool = Field(False, description="Run the research classifier, for non-commercial use, on new images.")
    classifier: Text = "default"
    method: Text = Field("default", description="The one that new studies use")
    methods: list[Text] = Field([], max_length=100, description="Others that a study may choose")

    @property
    def choices(self) -> list[str]:
        return list(dict.fromkeys([self.method, *self.methods]))


class Offer(BaseModel):
    name: str
    task: Literal["segmentation", "classification"]
    label: str = Field(description="As results name it")
    calibrated: bool = Field(description="Otherwise every outline needs review.")
    licence: str


class Offers(BaseModel):
    models: list[Offer]


class NewUser(Input):
    login: Text
    role: Role


class UserChange(Input):
    role: Role | None = None
    active: bool | None = None


class User(BaseModel):
    id: int
    login: str
    role: Role
    active: bool


class Users(BaseModel):
    users: list[User]


class Secret(BaseModel):
    secret: str = Field(description="It is shown this once.")


class NewToken(Input):
    name: Text


class Token(BaseModel):
    id: int
    name: str
    login: str
    created_at: datetime.datetime


class Tokens(BaseModel):
    tokens: list[Token]


class Backlog(BaseModel):
    stage: str
    waiting: int
    running: int
    oldest_seconds: float


class Operations(BaseModel):
    health: dict[str, bool]
    workers: dict[str, int] = Field(description="How many answer, by queue")
    backlog: dict[str, int] = Field(description="Of all clinics, by queue. It drives the scaling.")
    stages: list[Backlog] = Field(description="This clinic's jobs")


class AuditQuery(Input):
    login: Text | None = None
    kind: AuditKind | None = None
    image_id: Id | None = None
    before: Next = None


class AuditEntry(BaseModel):
    id: int
    created_at: datetime.datetime
    login: str | None = Field(description="Null for an operator's command")
    kind: AuditKind
    request: str
    images: int
    image_ids: list[int] = Field(description="The first 100")


class AuditPage(BaseModel):
    entries: list[AuditEntry]
    next: int | None
