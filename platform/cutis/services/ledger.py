"""The job ledger. A worker leases a chunk of jobs, and can commit only while the jobs still carry its token."""

import datetime
import logging
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, and_, case, exists, func, literal, select, union_all, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import ProgrammingError

from cutis.concerns import Status
from cutis.errors import UnavailableError
from cutis.services.access import Servers
from cutis.services.queues import Queue
from cutis.storage.tables import clinics, images, jobs

CHUNK = 16
MOST_FAILURES = 3
MOST_WAITING = 256
"""A clinic's images that may wait for segmentation. It bounds the intermediates while no GPU worker runs."""
_RETRY_SECONDS = 3
_log = logging.getLogger(__name__)


class Stage(StrEnum):
    PREPARE = "prepare"
    SEGMENT = "segment"
    MEASURE = "measure"
    REMEASURE = "remeasure"


STAGES = {Queue.CPU: (Stage.MEASURE, Stage.PREPARE, Stage.REMEASURE), Queue.GPU: (Stage.SEGMENT,)}
"""In order of priority: finishing an image comes before starting another."""
UNCLAIMED: dict[str, Any] = {"token": None, "lease_until": func.now()}


@dataclass(frozen=True)
class Job:
    id: int
    image_id: int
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

    def still_held(self, connection: Connection) -> list[Job]:
        """Locks them until the transaction ends. The others were taken over, and their results are dropped."""
        ids = set(connection.scalars(select(jobs.c.id).where(self.held).order_by(jobs.c.id).with_for_update()))
        return [job for job in self.jobs if job.id in ids]


def enqueue(connection: Connection, chosen: ColumnElement[bool], stage: Stage) -> int:
    """Starts the chosen images at `stage`, PREPARE or REMEASURE, and returns how many there are.

    Call it before changing what a measurement depends on: it takes back any claim that may have read the old values.
    """
    wanted = and_(chosen, images.c.sha256.is_not(None))
    if stage == Stage.REMEASURE:
        wanted &= images.c.status != Status.REJECTED
    theirs = lock_jobs(connection, wanted)
    if stage == Stage.REMEASURE:
        connection.execute(
            update(jobs).where(theirs, jobs.c.stage.in_([Stage.MEASURE, Stage.REMEASURE])).values(UNCLAIMED)
        )
    else:
        connection.execute(jobs.delete().where(theirs))
    source = select(images.c.clinic_id, images.c.id, literal(stage.value)).where(wanted).order_by(images.c.id)
    connection.execute(insert(jobs).from_select(["clinic_id", "image_id", "stage"], source).on_conflict_do_nothing())
    return connection.execute(update(images).where(wanted).values(status=Status.PENDING, reason="")).rowcount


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
            rows = connection.execute(oldest.order_by(jobs.c.id).limit(CHUNK).with_for_update(skip_locked=True)).all()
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
                    lease_until=_after(servers.settings.lease_seconds),
                    alone=jobs.c.alone | crashed,
                    failures=jobs.c.failures + case((jobs.c.alone & crashed, 1), else_=0),
                )
                .returning(jobs.c.id, jobs.c.image_id, jobs.c.pack, jobs.c.failures)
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
            _change_lease(servers, held, lease_until=_after(servers.settings.lease_seconds))

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        try:
            yield
        finally:
            done.set()
            renewer.join()
    # A schema that does not match this version is no more an image's fault than a server that is down.
    except (UnavailableError, ProgrammingError) as error:
        _log.warning("%s of jobs %s is put off: %s", held.stage, _ids(held.jobs), error)
        _change_lease(servers, held, token=None, lease_until=_after(_RETRY_SECONDS))
    except Exception:
        _log.exception("%s of jobs %s failed", held.stage, _ids(held.jobs))
        _change_lease(servers, held, lease_until=func.now())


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


def _after(seconds: float) -> ColumnElement[datetime.datetime]:
    return func.now() + datetime.timedelta(seconds=seconds)


def _ids(some: Sequence[Job]) -> list[int]:
    return [job.id for job in some]
