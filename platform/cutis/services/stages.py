"""What a woken worker does: claim a chunk, run one stage on it, and commit it in one transaction."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress

from cutis.errors import CutisError
from cutis.models.library import DEFAULT, Model, shipped
from cutis.services import analysis, ledger, models, references, unpacking
from cutis.services.access import Servers
from cutis.services.chunks import Chunk
from cutis.services.ledger import Stage
from cutis.services.queues import Queue

_STEPS: dict[Stage, Callable[[Chunk], None]] = {
    Stage.UNPACK: unpacking.unpack,
    Stage.PREPARE: analysis.prepare,
    Stage.SEGMENT: analysis.segment,
    Stage.MEASURE: analysis.measure,
    Stage.REMEASURE: analysis.remeasure,
    Stage.COMPARE: references.compare,
}
_log = logging.getLogger(__name__)


def warm_up(servers: Servers, queue: Queue) -> None:
    """So that the first image does not wait for a model to load or a connection to open. It may fail: so will work."""
    with suppress(CutisError):
        if queue == Queue.GPU:
            Model.read(shipped("segmentation")[DEFAULT]).try_out()
        ledger.work_waits(servers, queue)
    servers.queues.beat(queue.warm_group, str(os.getpid()))


def work_on_one_chunk(servers: Servers, queue: Queue) -> bool:
    """Whether there was one."""
    models.pipeline_for(servers, DEFAULT, None)  # A worker without its models must fail before it claims anything.
    if not (claim := ledger.claim(servers, queue)):
        return False
    if len(claim.jobs) == ledger.CHUNK:
        # More probably waits, so let an idle process start on it now.
        servers.queues.wake(queue)
    began, at_once = time.monotonic(), claim.stage == Stage.PREPARE and servers.settings.cpu_workers_segment
    with ledger.leased(servers, claim):
        chunk = Chunk(servers, claim)
        if claim.jobs[0].failures >= ledger.MOST_FAILURES:
            chunk.give_up()
            _log.warning("Set aside", extra=claim.ids)
            if claim.stage == Stage.UNPACK:
                unpacking.delete_spent_parts(servers, claim.clinic_id)
        else:
            (analysis.analyse if at_once else _STEPS[claim.stage])(chunk)
            if chunk.outage:
                raise chunk.outage
            seconds = round(time.monotonic() - began, 3)
            _log.info("Done", extra=claim.ids | {"seconds": seconds})
            servers.queues.count(claim.stage, len(claim.jobs), seconds)
    for each in Queue if claim.stage in (Stage.PREPARE, Stage.SEGMENT) and not at_once else [queue]:
        servers.queues.wake(each)
    return True
