"""The job ledger. A worker leases a chunk of jobs, and can commit only while the jobs still carry its token."""

import datetime
import logging
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Connection,
    Select,
    and_,
    any_,
    case,
    exists,
    func,
    literal,
    select,
    union_all,
    update,
)
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import ProgrammingError

from cutis.concerns import Status
from cutis.errors import DISK_FULL, UnavailableError
from cutis.models.library import WITHOUT_WEIGHTS
from cutis.services.access import Servers
from cutis.services.queues import Queue
from cutis.storage.tables import clinics, images, jobs, studies

CHUNK = 16
MOST_FAILURES = 3
MOST_WAITING = 256
"""A clinic's images that may wait for segmentation. It bounds the intermediates while no GPU worker runs."""
_RETRY_SECONDS = 3
_log = logging.getLogger(__name__)


class Stage(StrEnum):
    UNPACK = "unpack"
    PREPARE = "prepare"
    SEGMENT = "segment"
    MEASURE = "measure"
    REMEASURE = "remeasure"
    COMPARE = "compare"


STAGES = {
    Queue.CPU: (Stage.MEASURE, Stage.REMEASURE, Stage.UNPACK, Stage.PREPARE, Stage.COMPARE),
    Queue.GPU: (Stage.SEGMENT,),
}
"""In order of priority: finishing an image comes before starting another."""
UNCLAIMED: dict[str, Any] = {"token": None, "lease_until": func.now()}
AFRESH: dict[str, Any] = UNCLAIMED | {"alone": False, "failures": 0}
FROM_THE_ORIGINAL: dict[str, Any] = AFRESH | {"stage": Stage.PREPARE, "pack": None, "outputs": None}
VOUCHED = func.coalesce(images.c.review, "").in_(["approved", "corrected"])
"""A person stands behind the outline, so no analysis replaces it."""
_APPLIES = {
    Stage.UNPACK: images.c.role == "archive",
    Stage.PREPARE: images.c.sha256.is_not(None),
    Stage.REMEASURE: (images.c.role == "photo") & (images.c.status != Status.REJECTED),
    Stage.COMPARE: images.c.role == "mask",
}


@dataclass(frozen=True)
class Job:
    id: int
    image_id: int
    study_id: int
    pack: uuid.UUID | None
    failures: int


@dataclass(frozen=True)
class Claim:
    clinic_id: int
    stage: Stage
    token: uuid.UUID
    jobs: list[Job]

    @property
    def held(self) -> ColumnElement[bool]:
        return jobs.c.token == self.token

    @property
    def ids(self) -> dict[str, object]:
        """For the log."""
        study_ids = sorted({job.study_id for job in self.jobs})
        job_ids = [job.id for job in self.jobs]
        return {"stage": self.stage, "clinic_id": self.clinic_id, "study_ids": study_ids, "job_ids": job_ids}

    def still_held(self, connection: Connection) -> list[Job]:
        """Locks them until the transaction ends. The others were taken over, and their results are dropped."""
        ids = set(connection.scalars(select(jobs.c.id).where(self.held).order_by(jobs.c.id).with_for_update()))
        return [job for job in self.jobs if job.id in ids]


def enqueue(connection: Connection, chosen: ColumnElement[bool], stage: Stage) -> int:
    """Starts those of the chosen files that `stage` applies to, and returns how many there are.

    Call it before changing what a measurement depends on: it takes back any claim that may have read the old values.
    """
    wanted = and_(chosen, _APPLIES[stage])
    theirs = lock_jobs(connection, wanted)
    needs_gpu = studies.c.method.not_in(WITHOUT_WEIGHTS) & (images.c.role == "photo") & (stage == Stage.PREPARE)
    values = [literal(stage.value), literal(stage == Stage.REMEASURE), needs_gpu]
    source = select(*images.c["clinic_id", "study_id", "id"], *values).join_from(images, studies).where(wanted)
    added = insert(jobs).from_select(
        ["clinic_id", "study_id", "image_id", "stage", "stale", "needs_gpu"], source.order_by(images.c.id)
    )
    if stage == Stage.REMEASURE:
        # An analysis that is under way will measure too, so it keeps its place.
        connection.execute(update(jobs).where(theirs, jobs.c.stage.in_([Stage.MEASURE, stage])).values(UNCLAIMED))
        changes: dict[str, Any] = {"stale": True}
    else:
        changes = FROM_THE_ORIGINAL | {"stage": stage, "needs_gpu": added.excluded.needs_gpu}
    connection.execute(added.on_conflict_do_update(index_elements=["image_id"], set_=changes))
    return connection.execute(update(images).where(wanted).values(status=Status.PENDING, reason="")).rowcount


def compare_again(connection: Connection, chosen: ColumnElement[bool]) -> None:
    """Queues the reference masks that may belong to the chosen images."""
    stems = select(images.c.study_id, images.c.stem).where(chosen).subquery()
    named = (images.c.study_id == stems.c.study_id) & (images.c.stem == stems.c.stem)
    if masks := connection.scalars(select(images.c.id).join(stems, named).where(images.c.role == "mask")).all():
        enqueue(connection, among(masks), Stage.COMPARE)


def among(image_ids: Iterable[int]) -> ColumnElement[bool]:
    # One array, since a statement takes at most 65,535 parameters.
    return images.c.id == any_(literal(list(image_ids), ARRAY(BigInteger)))


def lock_jobs(connection: Connection, chosen: ColumnElement[bool]) -> ColumnElement[bool]:
    """Workers lock jobs, in this order, before images; whoever else changes images must too, or they deadlock."""
    theirs = jobs.c.image_id.in_(select(images.c.id).where(chosen))
    connection.execute(select(jobs.c.id).where(theirs).order_by(jobs.c.id).with_for_update())
    return theirs


def claim(servers: Servers, queue: Queue) -> Claim | None:
    """Up to a chunk of one stage's jobs, from the clinic that was served least recently."""
    with servers.database.dispatcher() as connection:
        for clinic_id, stage in connection.execute(_waiting(queue)).all():
            oldest = select(jobs.c.id, jobs.c.alone, jobs.c.token).where(_claimable(clinic_id, stage))
            most = 1 if stage == Stage.UNPACK else CHUNK
            rows = connection.execute(oldest.order_by(jobs.c.id).limit(most).with_for_update(skip_locked=True)).all()
            if not rows:
                continue
            # A lease that ran out with its token in place means a crash. From then on that job runs alone.
            together = [row.id for row in rows if not (row.alone or row.token)]
            ids = together if rows[0].id in together else [rows[0].id]
            crashed, token = jobs.c.token.is_not(None), uuid.uuid4()
            taken = connection.execute(
                update(jobs)
                .where(jobs.c.id.in_(ids))
                .values(
                    token=token,
                    lease_until=after(servers.settings.lease_seconds),
                    alone=jobs.c.alone | crashed,
                    failures=jobs.c.failures + case((jobs.c.alone & crashed, 1), else_=0),
                )
                .returning(jobs.c.id, jobs.c.image_id, jobs.c.study_id, jobs.c.pack, jobs.c.failures)
            )
            claimed = sorted((Job(*row) for row in taken), key=lambda job: job.id)
            connection.execute(update(clinics).where(clinics.c.id == clinic_id).values(last_served_at=func.now()))
            return Claim(clinic_id, Stage(stage), token, claimed)
    return None


def work_waits(servers: Servers, queue: Queue) -> bool:
    with servers.database.dispatcher() as connection:
        return connection.execute(_waiting(queue)).first() is not None


@contextmanager
def leased(servers: Servers, held: Claim) -> Iterator[None]:
    """Renews the lease while the block runs, and ends it early if the block fails."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(servers.settings.lease_seconds / 3):
            _change_lease(servers, held, lease_until=after(servers.settings.lease_seconds))

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        try:
            yield
        finally:
            done.set()
            renewer.join()
    except Exception as error:
        if _is_outage(error):
            why = str(error) if isinstance(error, UnavailableError) else type(error).__name__
            _log.warning("Put off: %s", why, extra=held.ids)
            _change_lease(servers, held, token=None, lease_until=after(_RETRY_SECONDS))
        else:
            _log.exception("Failed", extra=held.ids)
            _change_lease(servers, held, lease_until=func.now())


def _is_outage(error: Exception) -> bool:
    """A full disk, or a schema of another version, is no more an image's fault than a server that is down."""
    full = isinstance(error, OSError) and error.errno in DISK_FULL
    return full or isinstance(error, UnavailableError | ProgrammingError)


def _change_lease(servers: Servers, held: Claim, **values: object) -> None:
    # If the database is away the lease runs out by itself.
    with suppress(UnavailableError), servers.database.dispatcher() as connection:
        connection.execute(update(jobs).where(held.held).values(values))


def _waiting(queue: Queue) -> Select[int, str]:
    choices = []
    for rank, stage in enumerate(STAGES[queue]):
        choice = select(clinics.c.id, literal(stage.value).label("stage"), literal(rank).label("rank"))
        choice = choice.add_columns(clinics.c.last_served_at).where(
            exists(jobs.c.id).where(_claimable(clinics.c.id, stage))
        )
        if stage == Stage.PREPARE:
            unsegmented = select(func.count()).where(jobs.c.clinic_id == clinics.c.id, jobs.c.stage == Stage.SEGMENT)
            choice = choice.where(unsegmented.scalar_subquery() < MOST_WAITING)
        choices.append(choice)
    found = union_all(*choices).subquery()
    return select(found.c.id, found.c.stage).order_by(found.c.last_served_at, found.c.rank)


def _claimable(clinic_id: int | ColumnElement[int], stage: str) -> ColumnElement[bool]:
    return and_(jobs.c.clinic_id == clinic_id, jobs.c.stage == stage, jobs.c.lease_until <= func.now())


def after(seconds: float) -> ColumnElement[datetime.datetime]:
    return func.now() + datetime.timedelta(seconds=seconds)
