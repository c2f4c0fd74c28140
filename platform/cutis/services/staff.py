"""A clinic's users and API tokens, as its own people manage them."""

from contextlib import AbstractContextManager

from sqlalchemy import ColumnElement, Connection, func, select, update

from cutis.errors import ConflictError, NotFoundError
from cutis.schemas.base import Role
from cutis.schemas.clinic import NewUser, Secret, Token, Tokens, User, UserChange, Users
from cutis.services import accounts
from cutis.services.access import Access
from cutis.storage.tables import api_tokens, users


def list_users(access: Access) -> Users:
    query = select(*users.c[tuple(User.model_fields)]).where(access.owns(users)).order_by(users.c.login)
    with _administering(access) as connection:
        return Users(users=[User(**row) for row in connection.execute(query).mappings()])


def add_user(access: Access, user: NewUser) -> Secret:
    access.insist_on(Role.ADMINISTRATOR)
    return Secret(secret=accounts.add_user(access.servers, user.login, user.role, access.account.clinic))


def change_user(access: Access, user_id: int, change: UserChange) -> Users:
    with _administering(access) as connection:
        _require_other(access, connection, user_id)
        if values := change.model_dump(exclude_none=True):
            connection.execute(update(users).where(users.c.id == user_id).values(values))
    return list_users(access)


def reset_password(access: Access, user_id: int) -> Secret:
    with _administering(access) as connection:
        _require_other(access, connection, user_id)
    return Secret(secret=accounts.set_password(access.servers, user_id))


def list_tokens(access: Access) -> Tokens:
    query = select(*api_tokens.c["id", "name", "created_at"], users.c.login).join_from(api_tokens, users)
    with access.servers.database.dispatcher() as connection:
        rows = connection.execute(query.where(_in_reach(access)).order_by(api_tokens.c.id)).mappings()
        return Tokens(tokens=[Token(**row) for row in rows])


def revoke_token(access: Access, token_id: int) -> Tokens:
    revoked = update(api_tokens).where(_in_reach(access), api_tokens.c.id == token_id).values(revoked_at=func.now())
    with access.servers.database.dispatcher() as connection:
        if not connection.execute(revoked).rowcount:
            raise NotFoundError(f"There is no token {token_id}.")
    return list_tokens(access)


def _in_reach(access: Access) -> ColumnElement[bool]:
    """One's own live tokens; for an administrator, the clinic's."""
    live = access.owns(api_tokens) & api_tokens.c.revoked_at.is_(None)
    return live if access.account.may(Role.ADMINISTRATOR) else live & (api_tokens.c.user_id == access.account.id)


def _administering(access: Access) -> AbstractContextManager[Connection]:
    access.insist_on(Role.ADMINISTRATOR)
    return access.servers.database.dispatcher()


def _require_other(access: Access, connection: Connection, user_id: int) -> None:
    access.require(connection, users, user_id, "user")
    if user_id == access.account.id:
        raise ConflictError("Ask another administrator to change your own account, so that the clinic always has one.")
