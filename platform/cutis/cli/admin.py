"""Commands for whoever runs the platform. They go straight to its database."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cutis.errors import CutisError

if TYPE_CHECKING:
    from cutis.services.access import Servers

app = typer.Typer(help="Manage clinics, users, tokens and backups.", no_args_is_help=True)


def _servers() -> "Servers":
    from cutis.services.access import Servers

    return Servers.load()


def _audit(servers: "Servers", command: str, login: str) -> None:
    from cutis.services import accounts, audit

    account = accounts.find_account(servers, login, even_disabled=True)
    audit.record_command(servers, f"cutis admin {command} {account.login}", account.clinic_id)


@app.command()
def token(user: Annotated[str | None, typer.Option(help="[default: the first clinic's administrator]")] = None) -> None:
    """Print a new API token."""
    from cutis.services import accounts

    servers = _servers()
    account = accounts.find_account(servers, user)
    _audit(servers, "token --user", account.login)
    typer.echo(accounts.issue_token(servers, account))


@app.command()
def revoke_tokens(user: str) -> None:
    """Revoke all of a user's API tokens."""
    from cutis.services import accounts

    servers = _servers()
    _audit(servers, "revoke-tokens", user)
    account = accounts.find_account(servers, user, even_disabled=True)
    typer.echo(f"Revoked {accounts.revoke_tokens(servers, account)}.")


@app.command()
def password(user: str) -> None:
    """Give a user a new password, print it, and end their sessions."""
    from cutis.services import accounts

    servers = _servers()
    _audit(servers, "password", user)
    typer.echo(accounts.set_password(servers, accounts.find_account(servers, user, even_disabled=True).id))


@app.command()
def add_user(
    login: str,
    role: Literal["read-only", "clinician", "administrator"] = "clinician",
    clinic: Annotated[str | None, typer.Option(help="Needed once there are several.")] = None,
) -> None:
    """Add a user, and print their password."""
    from cutis.schemas.base import Role
    from cutis.services import accounts

    servers = _servers()
    typer.echo(accounts.add_user(servers, login, Role(role), clinic))
    _audit(servers, f"add-user --role {role}", login)


@app.command()
def disable_user(login: str, undo: Annotated[bool, typer.Option("--undo", help="Let them in again.")] = False) -> None:
    """Shut a user out, with their sessions and tokens."""
    from cutis.services import accounts

    servers = _servers()
    _audit(servers, "disable-user --undo" if undo else "disable-user", login)
    accounts.set_active(servers, login, active=undo)


@app.command()
def add_clinic(name: str, administrator: Annotated[str, typer.Option(help="The login of its first user.")]) -> None:
    """Add a clinic, and print its administrator's password."""
    from cutis.services import accounts

    servers = _servers()
    typer.echo(accounts.add_clinic(servers, name, administrator))
    _audit(servers, "add-clinic --administrator", administrator)


@app.command()
def migrate() -> None:
    """Bring the database and the bucket up to this version. `cutis up` does it by itself."""
    from cutis.services import setup

    setup.migrate(_servers())


@app.command()
def remeasure() -> None:
    """Measure again every image whose measurements follow older definitions."""
    from cutis.services import audit, clinics

    servers = _servers()
    audit.record_command(servers, "cutis admin remeasure")
    typer.echo(f"Queued {clinics.remeasure_outdated(servers):,} images.")


@app.command()
def backup(folder: Annotated[Path, typer.Argument(file_okay=False, help="A new folder.")]) -> None:
    """Copy the database and all stored files, whether the platform is running or not."""
    from cutis.local.instance import reachable_servers
    from cutis.services import audit, backups

    with reachable_servers() as servers:
        problems = backups.back_up(servers, folder)
        audit.record_command(servers, "cutis admin backup", kind="export")
    _report(problems, f"The backup is in {folder}. It holds patient data, unencrypted.")


@app.command()
def restore(folder: Annotated[Path, typer.Argument(exists=True, file_okay=False)]) -> None:
    """Fill an empty platform from a backup."""
    from cutis.local.instance import reachable_servers
    from cutis.services import audit, backups

    with reachable_servers(may_be_new=True) as servers:
        backups.restore(servers, folder)
        audit.record_command(servers, "cutis admin restore")
    typer.echo("Restored. The backup's logins and tokens work again.")


@app.command()
def verify() -> None:
    """Check every stored file against its hash, and that every image has its result, reason or job."""
    from cutis.local.instance import reachable_servers
    from cutis.services import backups

    with reachable_servers() as servers:
        _report(backups.verify(servers), "All is in order.")


@app.command()
def backlog() -> None:
    """Print how many jobs are queued or running, for each kind of worker."""
    from cutis.services import operations

    for queue, jobs in operations.backlog(_servers()).items():
        typer.echo(f"{queue} {jobs}")


def _report(problems: Iterable[str], otherwise: str) -> None:
    if found := list(problems):
        raise CutisError("\n".join([f"Problems: {len(found):,}.", *found]))
    typer.echo(otherwise)
