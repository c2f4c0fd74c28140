"""Clinics, their users, passwords and API tokens."""

import hashlib
import re
import secrets
from contextlib import suppress
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import ColumnElement, Connection, func, select, true, update
from sqlalchemy.dialects.postgresql import insert

from cutis.errors import ConflictError, CutisError, NotFoundError
from cutis.schemas.base import Role
from cutis.services.access import Account, Servers
from cutis.storage.tables import api_tokens, clinics, users

FIRST_LOGIN = "admin"
SHORTEST_PASSWORD = 12
_LOGIN = re.compile(r"[\w.@+-]{1,100}")
_hasher = PasswordHasher()


def create_first_clinic(servers: Servers) -> str | None:
    """The first administrator's password, if the platform had no clinic yet."""
    with servers.database.dispatcher() as connection:
        if connection.scalar(select(func.count()).select_from(clinics)):
            return None
        return _add_user(connection, _add_clinic(connection, "Clinic"), FIRST_LOGIN, Role.ADMINISTRATOR)


def add_clinic(servers: Servers, name: str, administrator: str) -> str:
    """Returns the administrator's generated password."""
    with servers.database.dispatcher() as connection:
        return _add_user(connection, _add_clinic(connection, name), administrator, Role.ADMINISTRATOR)


def add_user(servers: Servers, login: str, role: Role, clinic: str | None) -> str:
    """Returns the generated password. The clinic may go unnamed while there is only one."""
    with servers.database.dispatcher() as connection:
        found = connection.scalars(select(clinics.c.id).where(clinics.c.name == clinic if clinic else true())).all()
        if len(found) != 1:
            names = connection.scalars(select(clinics.c.name).order_by(clinics.c.id))
            raise NotFoundError(f"Name one of these clinics: {', '.join(names)}.")
        return _add_user(connection, found[0], login, role)


def _add_clinic(connection: Connection, name: str) -> int:
    added = connection.scalar(insert(clinics).values(name=name).on_conflict_do_nothing().returning(clinics.c.id))
    if added is None:
        raise ConflictError(f"There is already a clinic named {name}.")
    return int(added)


def _add_user(connection: Connection, clinic_id: int, login: str, role: Role) -> str:
    if not _LOGIN.fullmatch(login):
        raise CutisError("A login has up to 100 letters, digits and any of . @ + - _")
    password = _new_password()
    row = {"clinic_id": clinic_id, "login": login.casefold(), "role": role, "password_hash": _hasher.hash(password)}
    if connection.scalar(insert(users).values(row).on_conflict_do_nothing().returning(users.c.id)) is None:
        raise ConflictError(f"The login {login} is taken.")
    return password


def find_account(servers: Servers, login: str | None = None, even_disabled: bool = False) -> Account:
    """For the command line. Without a login, the first clinic's first administrator."""
    condition = users.c.login == login.casefold() if login else users.c.role == Role.ADMINISTRATOR
    if not (found := _look_up(servers, condition, even_disabled)):
        whom = "user" if even_disabled else "enabled user"
        raise NotFoundError(f"There is no {whom} {login}." if login else "There is no clinic yet.")
    return found[0]


def set_password(servers: Servers, user_id: int, password: str | None = None) -> str:
    """Returns the password, which is generated if none is given."""
    password = _new_password() if password is None else password
    if len(password) < SHORTEST_PASSWORD:
        raise CutisError(f"Choose a password of at least {SHORTEST_PASSWORD} characters.")
    with servers.database.dispatcher() as connection:
        connection.execute(update(users).where(users.c.id == user_id).values(password_hash=_hasher.hash(password)))
    return password


def set_active(servers: Servers, login: str, active: bool) -> None:
    """A disabled user's password, sessions and tokens stop working; what they entered keeps their name."""
    with servers.database.dispatcher() as connection:
        if not connection.execute(
            update(users).where(users.c.login == login.casefold()).values(active=active)
        ).rowcount:
            raise NotFoundError(f"There is no user {login}.")


def log_in(servers: Servers, login: str, password: str) -> Account | None:
    login = login.strip().casefold()
    found = _look_up(servers, users.c.login == login) if _LOGIN.fullmatch(login) else None
    # An unknown login takes as long as a wrong password, so that timing does not tell which logins exist.
    account, password_hash = found or (None, _decoy_hash())
    with suppress(VerificationError):
        _hasher.verify(password_hash, password)
        return account
    return None


def account_named(servers: Servers, login: str) -> Account | None:
    found = _look_up(servers, users.c.login == login.casefold()) if _LOGIN.fullmatch(login) else None
    return found[0] if found else None


def resume_session(servers: Servers, user_id: int, stamp: str) -> Account | None:
    found = _look_up(servers, users.c.id == user_id)
    return found[0] if found and found[0].stamp == stamp else None


def issue_token(servers: Servers, account: Account, name: str = "command line") -> str:
    token = f"cutis_{secrets.token_urlsafe(32)}"
    with servers.database.dispatcher() as connection:
        connection.execute(
            insert(api_tokens).values(clinic_id=account.clinic_id, user_id=account.id, name=name, sha256=_digest(token))
        )
    return token


def revoke_tokens(servers: Servers, account: Account) -> int:
    live = (api_tokens.c.user_id == account.id) & api_tokens.c.revoked_at.is_(None)
    with servers.database.dispatcher() as connection:
        return connection.execute(update(api_tokens).where(live).values(revoked_at=func.now())).rowcount


def account_for_token(servers: Servers, token: str) -> Account | None:
    owner = select(api_tokens.c.user_id).where(api_tokens.c.sha256 == _digest(token), api_tokens.c.revoked_at.is_(None))
    found = _look_up(servers, users.c.id == owner.scalar_subquery())
    return found[0] if found else None


def _look_up(
    servers: Servers, condition: ColumnElement[bool], even_disabled: bool = False
) -> tuple[Account, str] | None:
    query = select(users, clinics.c.name).join(clinics).where(users.c.active | even_disabled, condition)
    with servers.database.dispatcher() as connection:
        row = connection.execute(query.order_by(clinics.c.id, users.c.id).limit(1)).first()
    if row is None:
        return None
    stamp = _digest(row.password_hash)[:16]
    return Account(row.id, row.login, Role(row.role), row.clinic_id, row.name, stamp), row.password_hash


def _new_password() -> str:
    return "-".join(secrets.token_hex(3) for _ in range(4))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@cache
def _decoy_hash() -> str:
    return _hasher.hash(_new_password())
