from apiflask import APIBlueprint

from cutis.schemas.clinic import NewToken, NewUser, Secret, Tokens, UserChange, Users
from cutis.services import accounts, staff
from cutis_web.security import access

blueprint = APIBlueprint("staff", __name__)


@blueprint.get("/users")
@blueprint.output(Users)
def list_users() -> Users:
    """List the clinic's users, as an administrator"""
    return staff.list_users(access())


@blueprint.post("/users")
@blueprint.input(NewUser)
@blueprint.output(Secret)
def add_user(json_data: NewUser) -> Secret:
    """Add a user and get their first password, as an administrator"""
    return staff.add_user(access(), json_data)


@blueprint.patch("/users/<int:user_id>")
@blueprint.input(UserChange)
@blueprint.output(Users)
def change_user(user_id: int, json_data: UserChange) -> Users:
    """Change another user's role, or shut them out, as an administrator"""
    return staff.change_user(access(), user_id, json_data)


@blueprint.post("/users/<int:user_id>/password")
@blueprint.output(Secret)
def reset_password(user_id: int) -> Secret:
    """Give another user a new password, as an administrator"""
    return staff.reset_password(access(), user_id)


@blueprint.get("/tokens")
@blueprint.output(Tokens)
def list_tokens() -> Tokens:
    """List your API tokens or, as an administrator, the clinic's"""
    return staff.list_tokens(access())


@blueprint.post("/tokens")
@blueprint.input(NewToken)
@blueprint.output(Secret)
def add_token(json_data: NewToken) -> Secret:
    """Make a token that acts as you"""
    return Secret(secret=accounts.issue_token(access().servers, access().account, json_data.name))


@blueprint.delete("/tokens/<int:token_id>")
@blueprint.output(Tokens)
def revoke_token(token_id: int) -> Tokens:
    """Revoke a token"""
    return staff.revoke_token(access(), token_id)
