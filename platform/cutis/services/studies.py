"""A study is one named batch of a clinic's images."""

from collections import defaultdict

from sqlalchemy import ColumnElement, Connection, delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from cutis.concerns import CANCELLED, FAILED_ALONE, NOT_UNPACKED, OUTLINE_REJECTED, Concern, Status, in_words
from cutis.errors import ConflictError, CutisError, NotFoundError
from cutis.schemas.studies import NewStudy, Study, StudyPage, StudyQuery
from cutis.services import clinics, ledger, packs, results, unpacking
from cutis.services.access import Access
from cutis.services.ledger import Stage
from cutis.services.queues import Queue
from cutis.storage.tables import ABSORBED, archives, estimates, images, jobs, masks, measurements, studies

_PAGE = 20


def open_study(access: Access, wanted: NewStudy) -> Study:
    """The study of that name, made if there is none: sending a batch again resumes it."""
    row = {"clinic_id": access.clinic_id, "name": wanted.name, "creator_id": access.account.id}
    method = _allowed(access, wanted.method)
    with access.writing() as connection:
        connection.execute(insert(studies).values(method=method, **row).on_conflict_do_nothing())
    study = _read(access, studies.c.name == wanted.name)[0]
    if wanted.method not in (None, study.method):
        raise ConflictError(f"The study {study.name} uses the method {study.method}. Analyse it again to change that.")
    return study


def get_study(access: Access, study_id: int) -> Study:
    if not (found := _read(access, studies.c.id == study_id)):
        raise NotFoundError(f"There is no study {study_id}.")
    return found[0]


def list_studies(access: Access, query: StudyQuery) -> StudyPage:
    """Newest first."""
    conditions = []
    if query.name is not None:
        conditions.append(studies.c.name == query.name)
    if query.before is not None:
        conditions.append(studies.c.id < query.before)
    found = _read(access, *conditions)
    return StudyPage(studies=found[:_PAGE], next=found[_PAGE - 1].id if len(found) > _PAGE else None)


def reanalyse(access: Access, study_id: int, method: str | None) -> Study:
    """Outlines that a person approved or corrected stay as they are, but their images are classified if need be."""
    method = _allowed(access, method or get_study(access, study_id).method)
    open_to_it: ColumnElement[bool] = ~ledger.VOUCHED
    if clinics.get_settings(access).classify:
        current = (masks.c.image_id == images.c.id) & masks.c.is_current
        open_to_it |= ~select(estimates.c.id).join_from(masks, estimates).where(current).exists()
    with access.writing() as connection:
        connection.execute(update(studies).where(access.owns(studies), studies.c.id == study_id).values(method=method))
        ledger.enqueue(connection, _in_study(access, study_id) & open_to_it, Stage.PREPARE)
    access.servers.queues.wake(Queue.CPU)
    return get_study(access, study_id)


def retry(access: Access, study_id: int) -> Study:
    """The files that were cancelled, or set aside after failures."""
    stopped = _in_study(access, study_id) & images.c.reason.in_([CANCELLED, FAILED_ALONE])
    with access.writing() as connection:
        ledger.enqueue(connection, stopped & ~ledger.VOUCHED, Stage.PREPARE)
        revived = update(images).where(stopped, ledger.VOUCHED).values(status=Status.PENDING).returning(images.c.id)
        ledger.enqueue(connection, ledger.among(connection.scalars(revived)), Stage.REMEASURE)
    access.servers.queues.wake(Queue.CPU)
    return get_study(access, study_id)


def cancel(access: Access, study_id: int) -> Study:
    """Stops what is waiting. Stored images stay, and an image that had a result keeps it."""
    analysing = jobs.c.stage.in_([Stage.UNPACK, Stage.PREPARE, Stage.SEGMENT, Stage.MEASURE])
    with access.writing() as connection:
        theirs = ledger.lock_jobs(connection, _in_study(access, study_id))
        stopped = connection.execute(
            delete(jobs).where(theirs, analysing).returning(*jobs.c["image_id", "stale", "pack"])
        ).all()
        _put_back(connection, {job.image_id: job.stale for job in stopped})
        ledger.compare_again(connection, ledger.among(job.image_id for job in stopped) & (images.c.role == "photo"))
    access.servers.queues.wake(Queue.CPU)
    packs.delete_unused(access.servers, {job.pack for job in stopped if job.pack})
    unpacking.delete_spent_parts(access.servers, access.clinic_id)
    return get_study(access, study_id)


def _put_back(connection: Connection, stale: dict[int, bool]) -> None:
    earlier = select(images.c.id, images.c.role, images.c.review, measurements.c.concerns).outerjoin_from(
        images, measurements, (measurements.c.image_id == images.c.id) & measurements.c.is_current
    )
    outcomes, outdated = {}, []
    for image_id, role, review, concerns in connection.execute(earlier.where(ledger.among(stale))):
        if concerns is None or review == "rejected":
            reason = NOT_UNPACKED if role == "archive" else OUTLINE_REJECTED if review else CANCELLED
            outcomes[image_id] = {"status": Status.REJECTED, "reason": reason}
        elif stale[image_id]:
            outdated.append(image_id)
        else:
            status = Status.NEEDS_REVIEW if concerns and not review else Status.OK
            outcomes[image_id] = {"status": status, "reason": in_words(set(map(Concern, concerns)))}
    results.update_images(connection, outcomes)
    ledger.enqueue(connection, ledger.among(outdated), Stage.REMEASURE)


def _allowed(access: Access, method: str | None) -> str:
    settings = clinics.get_settings(access)
    if method not in (None, *settings.choices):
        raise CutisError(f"This clinic uses {', '.join(settings.choices)}. An administrator can enable other methods.")
    return method or settings.method


def _in_study(access: Access, study_id: int) -> ColumnElement[bool]:
    return access.owns(images) & (images.c.study_id == study_id)


def _read(access: Access, *conditions: ColumnElement[bool]) -> list[Study]:
    zips = select(func.count()).where(archives.c.study_id == studies.c.id, archives.c.state == "unpacking")
    newest = select(studies, zips.scalar_subquery().label("unpacking")).where(access.owns(studies), *conditions)
    counts: defaultdict[int, dict[Status, int]] = defaultdict(lambda: dict.fromkeys(Status, 0))
    with access.reading() as connection:
        rows = connection.execute(newest.order_by(studies.c.id.desc()).limit(_PAGE + 1)).mappings().all()
        tally = select(images.c.study_id, images.c.status, func.count()).group_by(images.c.study_id, images.c.status)
        theirs = images.c.study_id.in_([row["id"] for row in rows])
        for study_id, status, count in connection.execute(tally.where(access.owns(images), theirs)):
            if status != ABSORBED:
                counts[study_id][Status(status)] = count
    return [Study(counts=counts[row["id"]], **row) for row in rows]
