"""Runs beside every worker. It makes up for lost messages and dead workers, whose leases simply run out."""

import logging
import time

from redis import RedisError

from cutis.errors import UnavailableError
from cutis.services import ledger, packs
from cutis.services.access import Servers
from cutis.services.queues import HEARTBEAT_SECONDS, Queue

_TIDY_SECONDS = 300
_log = logging.getLogger(__name__)


def sweep(servers: Servers, queue: Queue) -> None:
    tidy_at = time.monotonic()
    while True:
        try:
            servers.queues.beat(queue)
            if ledger.work_waits(servers, queue):
                servers.queues.wake(queue)
            if queue == Queue.CPU and time.monotonic() >= tidy_at:
                tidy_at = time.monotonic() + _TIDY_SECONDS
                packs.delete_orphans(servers)
        except (UnavailableError, RedisError) as error:
            _log.warning("The sweeper waits for a server: %s", error)
        except Exception:
            _log.exception("The sweeper failed, and will try again")
        time.sleep(HEARTBEAT_SECONDS)
