"""A private PostgreSQL on loopback."""

import os
import pwd
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from cutis.errors import CutisError
from cutis.local.supervisor import Child

_SETTINGS = ("listen_addresses=127.0.0.1", "unix_socket_directories=", "shared_buffers=256MB", "random_page_cost=1.1")
# Statements and their details would put file names and patient codes in the log.
_QUIET = ("log_min_error_statement=panic", "log_error_verbosity=terse", "log_checkpoints=off")


def postgres_url(port: int, password: str) -> str:
    return f"postgresql://cutis:{password}@127.0.0.1:{port}/postgres"


def postgres_child(programs: Path, data: Path, port: int, password: str) -> Child:
    if not data.exists():
        _initialise(programs, data, password)
    folder, options = _way_in(data)
    settings = [part for setting in (*_SETTINGS, *_QUIET) for part in ("-c", setting)]
    # SIGINT is PostgreSQL's fast, clean shutdown; SIGTERM would wait for every client to leave.
    return Child(
        "postgres", [programs / "postgres", "-D", folder, "-p", str(port), *settings], {}, signal.SIGINT, options
    )


def _initialise(programs: Path, data: Path, password: str) -> None:
    """Beside its place, so that an interrupted first start is not mistaken for a database."""
    unfinished = data.with_suffix(".new")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(mode=0o700)
    folder, options = _way_in(unfinished)
    reader, writer = os.pipe()
    os.write(writer, password.encode())
    os.close(writer)
    if "user" in options:
        os.fchown(reader, options["user"], options["group"])
    with os.fdopen(reader) as secret:
        done = subprocess.run(
            [
                *(programs / "initdb", "-D", folder, "--username=cutis", "--auth=scram-sha-256", "--pwfile=/dev/stdin"),
                *("--encoding=UTF8", "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"),
            ],
            stdin=secret,
            capture_output=True,
            text=True,
            check=False,
            **options,
        )
    if done.returncode:
        raise CutisError(f"The database could not be made in {data}: {done.stderr.strip()}")
    unfinished.rename(data)


def _way_in(data: Path) -> tuple[str, dict[str, Any]]:
    """The data folder's name for PostgreSQL, and the options that start it. It refuses to run as root."""
    if os.geteuid() != 0:
        return str(data), {}
    account = _unprivileged_account()
    if data.stat().st_uid != account.pw_uid:
        for path in (data, *data.rglob("*")):
            os.lchown(path, account.pw_uid, account.pw_gid)
    # That account may not be able to pass through the folders above, but it can start inside and say "here".
    folder = "/proc/self/cwd" if sys.platform == "linux" else str(data)
    return folder, {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": [], "cwd": data}


def _unprivileged_account() -> pwd.struct_passwd:
    try:
        return pwd.getpwnam("cutis")
    except KeyError:
        return pwd.getpwnam("nobody")
