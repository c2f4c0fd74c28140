"""A claimed chunk of jobs: what every stage reads, and how it commits."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, func, select, update

from cutis.concerns import FAILED_ALONE, NOT_UNPACKED
from cutis.errors import UnavailableError
from cutis.services import ledger, results
from cutis.services.access import Servers
from cutis.services.ledger import AFRESH, Claim
from cutis.storage.objects import original_key
from cutis.storage.tables import clinics, devices, images, jobs, masks, studies

_ROWS = (
    select(images, jobs.c.id.label("job_id"), *jobs.c["outputs", "method", "classifier"], *masks.c["png", "concerns"])
    .add_columns(devices.c.width, devices.c.height, devices.c.mm_per_pixel.label("device_scale"))
    .add_columns(studies.c.method.label("study_method"), clinics.c.classify, clinics.c.classifier.label("in_use"))
    .select_from(jobs)
    .join(images, images.c.id == jobs.c.image_id)
    .join(studies, studies.c.id == images.c.study_id)
    .join(clinics, clinics.c.id == jobs.c.clinic_id)
    .outerjoin(masks, (masks.c.image_id == images.c.id) & masks.c.is_current)
    .outerjoin(
        devices,
        (devices.c.clinic_id == images.c.clinic_id) & (func.lower(devices.c.name) == func.lower(images.c.device)),
    )
    .where(jobs.c.token == bindparam("token"))
    .order_by(jobs.c.id)
)


class Chunk:
    def __init__(self, servers: Servers, claim: Claim) -> None:
        self.servers, self.claim, self.clinic_id = servers, claim, claim.clinic_id
        self.rejections: dict[int, str] = {}
        """Reasons by image id."""
        self.outage: UnavailableError | None = None
        """Why some of its jobs were left undone, to be tried again."""

    def rows(self, connection: Connection | None = None) -> list[Row[Any]]:
        with nullcontext(connection) if connection else self.servers.database.clinic(self.clinic_id) as opened:
            return list(opened.execute(_ROWS, {"token": self.claim.token}))

    @contextmanager
    def sparing_the_rest(self) -> Iterator[None]:
        """Around work with one model, whose trouble must not hold up the others' images."""
        try:
            yield
        except UnavailableError as error:
            self.outage = error

    def original(self, row: Row[Any]) -> bytes:
        return self.servers.objects.get(original_key(self.clinic_id, row.sha256))

    @contextmanager
    def committing(self) -> Iterator[tuple[Connection, set[int]]]:
        """Gives the ids of the images that are still this claim's, and settles the rejected ones."""
        with self.servers.database.clinic(self.clinic_id) as connection:
            held = {job.image_id for job in self.claim.still_held(connection)}
            if rejected := {key: reason for key, reason in self.rejections.items() if key in held}:
                results.store_rejections(connection, rejected)
                connection.execute(delete(jobs).where(jobs.c.image_id.in_(rejected)))
                if self.claim.stage != ledger.Stage.COMPARE:
                    ledger.compare_again(connection, ledger.among(rejected) & (images.c.role == "photo"))
            yield connection, held - set(rejected)

    def advance(self, connection: Connection, changes: Mapping[int, Mapping[str, object]]) -> None:
        """Hands on the jobs that are still held. `changes` is by job id, and each names the same columns."""
        if changes:
            statement = update(jobs).where(self.claim.held, jobs.c.id == bindparam("job")).values(AFRESH)
            connection.execute(statement, [{"job": job_id, **values} for job_id, values in changes.items()])

    def give_up(self) -> None:
        reason = NOT_UNPACKED if self.claim.stage == ledger.Stage.UNPACK else FAILED_ALONE
        self.rejections = {job.image_id: reason for job in self.claim.jobs}
        with self.committing():
            pass
