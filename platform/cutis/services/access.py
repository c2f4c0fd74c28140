"""The servers, and one account's view of them."""

from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Connection, Table, select

from cutis.errors import ForbiddenError, NotFoundError, UnavailableError
from cutis.schemas.base import Role
from cutis.services.queues import Queues
from cutis.settings import Settings
from cutis.storage.database import Database
from cutis.storage.objects import ObjectStore


class Servers:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.database_url.get_secret_value())
        self.objects = ObjectStore(settings)
        self.queues = Queues(settings.redis_url.get_secret_value())

    @classmethod
    def load(cls) -> "Servers":
        return cls(Settings.load())

    def health(self) -> dict[str, bool]:
        parts = {"database": False, "object_store": False, **self.queues.alive()}
        with suppress(UnavailableError), self.database.dispatcher():
            parts["database"] = True
        with suppress(UnavailableError):
            parts["object_store"] = self.objects.exists()
        return parts


@dataclass(frozen=True)
class Account:
    id: int
    login: str
    role: Role
    clinic_id: int
    clinic: str
    stamp: str
    """Changes with the password, which ends the account's other sessions."""

    def may(self, role: Role) -> bool:
        return list(Role).index(self.role) >= list(Role).index(role)


@dataclass(frozen=True)
class Access:
    servers: Servers
    account: Account
    seen: set[int] = field(default_factory=set)
    """The images that were read through it, for the audit log."""

    @property
    def clinic_id(self) -> int:
        return self.account.clinic_id

    def reading(self) -> AbstractContextManager[Connection]:
        return self.servers.database.clinic(self.clinic_id)

    def writing(self, role: Role = Role.CLINICIAN) -> AbstractContextManager[Connection]:
        self.insist_on(role)
        return self.reading()

    def insist_on(self, role: Role) -> None:
        if not self.account.may(role):
            raise ForbiddenError(f"This needs the {role} role, and your account's is {self.account.role}.")

    def owns(self, table: Table) -> ColumnElement[bool]:
        """Row-level security says the same; either alone keeps clinics apart."""
        return table.c.clinic_id == self.clinic_id

    def require(self, connection: Connection, table: Table, row_id: int, noun: str) -> None:
        if connection.scalar(select(table.c.id).where(self.owns(table), table.c.id == row_id)) is None:
            raise NotFoundError(f"There is no {noun} {row_id}.")
