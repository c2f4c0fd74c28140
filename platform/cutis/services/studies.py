"""A study is one named batch of a clinic's images."""

from collections import defaultdict

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.dialects.postgresql import insert

from cutis.concerns import Status
from cutis.errors import NotFoundError
from cutis.schemas import Study, StudyPage, StudyQuery
from cutis.services import ledger
from cutis.services.access import Access
from cutis.services.queues import Queue
from cutis.storage.tables import images, studies

_PAGE = 50


def open_study(access: Access, name: str) -> Study:
    """The study of that name, made if there is none: sending a batch again resumes it."""
    row = {"clinic_id": access.clinic_id, "name": name, "creator_id": access.account.id}
    with access.writing() as connection:
        connection.execute(insert(studies).values(row).on_conflict_do_nothing())
    return _read(access, studies.c.name == name)[0]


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


def reanalyse(access: Access, study_id: int) -> Study:
    with access.writing() as connection:
        ledger.enqueue(connection, access.owns(images) & (images.c.study_id == study_id), ledger.Stage.PREPARE)
    access.servers.queues.wake(Queue.CPU)
    return get_study(access, study_id)


def _read(access: Access, *conditions: ColumnElement[bool]) -> list[Study]:
    newest = select(studies).where(access.owns(studies), *conditions).order_by(studies.c.id.desc()).limit(_PAGE + 1)
    counts: defaultdict[int, dict[Status, int]] = defaultdict(lambda: dict.fromkeys(Status, 0))
    with access.reading() as connection:
        rows = connection.execute(newest).all()
        tally = select(images.c.study_id, images.c.status, func.count()).group_by(images.c.study_id, images.c.status)
        theirs = images.c.study_id.in_([row.id for row in rows])
        for study_id, status, count in connection.execute(tally.where(access.owns(images), theirs)):
            counts[study_id][Status(status)] = count
    return [Study(id=row.id, name=row.name, created_at=row.created_at, counts=counts[row.id]) for row in rows]
