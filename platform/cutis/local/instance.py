"""One CUTIS_HOME has one set of servers, whether `cutis up` or a backup started them."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cutis import folders
from cutis.errors import CutisError
from cutis.local.servers import start_servers
from cutis.local.supervisor import Supervisor
from cutis.services.access import Servers


class _AlreadyRunningError(CutisError):
    pass


@contextmanager
def only_instance(home: Path) -> Iterator[None]:
    # Patients' files end up here, whoever made the folder.
    os.umask(0o077)
    home.mkdir(parents=True, exist_ok=True)
    with (home / "up.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _AlreadyRunningError(f"Cutis is already running for {home}.") from None
        yield


@contextmanager
def reachable_servers(may_be_new: bool = False) -> Iterator[Servers]:
    """Those of the running platform; or else this machine's own, started for as long as the block runs."""
    home, outside = folders.home(), all(os.environ.get(f"CUTIS_{name}_URL") for name in ("DATABASE", "REDIS", "S3"))
    if not (outside or may_be_new or (home / "secrets.json").exists()):
        raise CutisError(f"There is no platform in {home}. Set CUTIS_HOME, or the settings of outside servers.")
    with ExitStack() as stack:
        with suppress(_AlreadyRunningError):
            if not (outside and os.environ.get("CUTIS_SECRET_KEY")):
                stack.enter_context(only_instance(home))
                supervisor = Supervisor(home / "logs")
                stack.callback(supervisor.stop)
                os.environ.update(start_servers(home, supervisor))
        yield Servers.load()
