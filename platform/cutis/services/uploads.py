"""Takes files into a study. When a call returns, each original is in the object store and its job in the ledger."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import IO, Any

from sqlalchemy import Connection, Row, func, select
from sqlalchemy.dialects.postgresql import insert

from cutis.concerns import Status
from cutis.errors import CutisError, RejectedImageError
from cutis.intake.limits import MAX_STUDY_FILES, check_file_size
from cutis.intake.names import clean_name, is_litter
from cutis.schemas import Manifest, Receipt, Receipts, Refusal
from cutis.services import ledger
from cutis.services.access import Access
from cutis.services.queues import Queue
from cutis.storage.objects import original_key
from cutis.storage.tables import contents, images, studies


@dataclass(frozen=True)
class _Arrival:
    name: str
    sha256: str | None = None
    size: int = 0
    file: IO[bytes] | None = None
    reason: str = ""


def manifest(access: Access, study_id: int) -> Manifest:
    with access.reading() as connection:
        access.require(connection, studies, study_id, "study")
        stored = _stored(access, connection, study_id)
    return Manifest(files={name: None if row.status == Status.REJECTED else row.sha256 for name, row in stored.items()})


def add_files(access: Access, study_id: int, files: Iterable[tuple[str, IO[bytes]]]) -> Receipts:
    return _admit(access, study_id, [_examine(clean_name(name), file) for name, file in files])


def add_refusals(access: Access, study_id: int, refusals: Iterable[Refusal]) -> Receipts:
    return _admit(access, study_id, [_Arrival(clean_name(one.file), reason=one.reason) for one in refusals])


def _examine(name: str, file: IO[bytes]) -> _Arrival:
    size = file.seek(0, os.SEEK_END)
    try:
        check_file_size(size)
    except RejectedImageError as error:
        return _Arrival(name, reason=str(error))
    file.seek(0)
    return _Arrival(name, hashlib.file_digest(file, "sha256").hexdigest(), size, file)  # type: ignore[call-overload]


def _admit(access: Access, study_id: int, arrivals: Sequence[_Arrival]) -> Receipts:
    names = [one.name for one in arrivals]
    with access.writing() as connection:
        access.require(connection, studies, study_id, "study")
        before = _stored(access, connection, study_id, names)
        held = connection.scalar(select(func.count()).where(access.owns(images), images.c.study_id == study_id)) or 0
        if held + len(set(names) - set(before)) > MAX_STUDY_FILES:
            raise CutisError(f"A study holds at most {MAX_STUDY_FILES:,} files. Send the rest as another study.")
    new: dict[str, _Arrival] = {}
    for one in arrivals:
        if not is_litter(one.name) and (one.name not in before or _gives_way(before[one.name], one)):
            new.setdefault(one.name, one)

    # Objects first: a crash can then leave an unused object, but never a row without its file.
    for one in {one.sha256: one for one in new.values()}.values():
        if one.sha256 and one.file:
            one.file.seek(0)
            access.servers.objects.put_file(original_key(access.clinic_id, one.sha256), one.file, one.size)
    with access.writing() as connection:
        added = _insert(access, connection, study_id, sorted(new.values(), key=lambda one: one.name))
        after = _stored(access, connection, study_id, names)
    if added:
        access.servers.queues.wake(Queue.CPU)
    return Receipts(receipts=[_receipt(one, after, added) for one in arrivals])


def _gives_way(row: Row[Any], one: _Arrival) -> bool:
    """A rejected file can be sent again; but if it once had results, only as the same content."""
    if row.status != Status.REJECTED:
        return False
    return bool(one.sha256 == row.sha256 or (one.sha256 and row.width_px is None))


def _insert(access: Access, connection: Connection, study_id: int, new: Sequence[_Arrival]) -> set[str]:
    if not new:
        return set()
    owner = {"clinic_id": access.clinic_id}
    if sizes := sorted({(one.sha256, one.size) for one in new if one.sha256}):
        rows = [{**owner, "sha256": sha256, "size": size} for sha256, size in sizes]
        connection.execute(insert(contents).on_conflict_do_nothing(), rows)
    entries = [
        {**owner, "study_id": study_id, "file": one.name, "sha256": one.sha256, "reason": one.reason}
        | {"status": Status.PENDING if one.sha256 else Status.REJECTED}
        for one in new
    ]
    statement = insert(images)
    statement = statement.on_conflict_do_update(
        index_elements=["clinic_id", "study_id", "file"],
        set_={name: statement.excluded[name] for name in ("sha256", "status", "reason")},
        where=images.c.status == Status.REJECTED,
    )
    added = connection.execute(statement.returning(images.c.id, images.c.file), entries).all()
    ledger.enqueue(connection, images.c.id.in_([row.id for row in added]), ledger.Stage.PREPARE)
    return {row.file for row in added}


def _receipt(one: _Arrival, stored: dict[str, Row[Any]], added: set[str]) -> Receipt:
    if one.name not in stored:
        return Receipt(file=one.name, outcome="skipped")
    if stored[one.name].sha256 != one.sha256:
        return Receipt(file=one.name, outcome="name taken" if one.sha256 else "already stored")
    if one.sha256 is None:
        return Receipt(file=one.name, outcome="rejected")
    return Receipt(file=one.name, outcome="stored" if one.name in added else "already stored")


def _stored(
    access: Access, connection: Connection, study_id: int, names: Sequence[str] | None = None
) -> dict[str, Row[Any]]:
    query = select(*images.c["file", "sha256", "status", "width_px"]).where(
        access.owns(images), images.c.study_id == study_id
    )
    rows = connection.execute(query if names is None else query.where(images.c.file.in_(names)))
    return {row.file: row for row in rows}
