"""Runs beside every worker. It makes up for lost messages and dead workers, whose leases simply run out."""

import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cutis.errors import UnavailableError
from cutis.services import contents, ledger, packs, unpacking
from cutis.services.access import Servers
from cutis.services.clinics import clinic_ids
from cutis.services.queues import HEARTBEAT_SECONDS, Queue

_TIDY_SECONDS = 300
_log = logging.getLogger(__name__)


def sweep(servers: Servers, queue: Queue) -> None:
    while True:
        with _surviving():
            if servers.settings.heartbeat_file:
                servers.settings.heartbeat_file.touch()
            servers.queues.beat(queue, f"{socket.gethostname()}-{os.getpid()}")
            if ledger.work_waits(servers, queue):
                servers.queues.wake(queue)
        time.sleep(HEARTBEAT_SECONDS)


def keep_tidy(servers: Servers) -> None:
    """Apart from `sweep`, since finishing a large erasure takes minutes."""
    while True:
        with _surviving():
            tidy(servers)
        time.sleep(_TIDY_SECONDS)


def tidy(servers: Servers) -> None:
    packs.delete_orphans(servers)
    for clinic_id in clinic_ids(servers):
        contents.delete_unused(servers, clinic_id)
        unpacking.delete_spent_parts(servers, clinic_id)


@contextmanager
def _surviving() -> Iterator[None]:
    try:
        yield
    except UnavailableError as error:
        _log.warning("The sweeper waits for a server: %s", error)
    except Exception:
        _log.exception("The sweeper failed, and will try again")
