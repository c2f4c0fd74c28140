"""Takes files into a study. When a call returns, each original is in the object store and its job in the ledger."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import IO, Any

from sqlalchemy import ColumnElement, Connection, Row, func, select
from sqlalchemy.dialects.postgresql import distinct_on, insert

from cutis.concerns import CANCELLED, Status
from cutis.errors import CutisError, NotFoundError, RejectedImageError
from cutis.intake.limits import MAX_STUDY_FILES, check_file_size
from cutis.intake.names import is_litter
from cutis.schemas.studies import Receipt, Twin
from cutis.services import contents, ledger
from cutis.services.access import Servers
from cutis.services.queues import Queue
from cutis.storage.objects import original_key
from cutis.storage.tables import images, studies

REPLACEABLE = (images.c.status == Status.REJECTED) & images.c.review.is_(None)
"""A rejected file can be sent again, unless it was a person who rejected its outline."""


@dataclass(frozen=True)
class Arrival:
    name: str
    sha256: str | None = None
    size: int = 0
    file: IO[bytes] | None = None
    reason: str = ""

    @classmethod
    def of(cls, name: str, file: IO[bytes]) -> "Arrival":
        size = file.seek(0, os.SEEK_END)
        try:
            check_file_size(size)
        except RejectedImageError as error:
            return cls(name, reason=str(error))
        file.seek(0)
        return cls(name, hashlib.file_digest(file, "sha256").hexdigest(), size, file)  # type: ignore[call-overload]


@dataclass(frozen=True)
class Intake:
    servers: Servers
    clinic_id: int
    study_id: int

    def admit(self, arrivals: Sequence[Arrival]) -> list[Receipt]:
        names = [one.name for one in arrivals]
        with self.servers.database.clinic(self.clinic_id) as connection:
            before = self._stored(connection, names)
            held = connection.scalar(select(func.count()).where(self._in_study)) or 0
            if held + len(set(names) - set(before)) > MAX_STUDY_FILES:
                raise CutisError(f"A study holds at most {MAX_STUDY_FILES:,} files. Send the rest as another study.")
            new: dict[str, Arrival] = {}
            for one in arrivals:
                if not is_litter(one.name) and (one.name not in before or _gives_way(before[one.name], one)):
                    new.setdefault(one.name, one)
            files = {one.sha256: one for one in new.values() if one.sha256}
            sizes = {sha256: one.size for sha256, one in files.items()}
            # Recorded before its object, so that after a crash the object is found and deleted.
            contents.hold(connection, self.clinic_id, sizes, doubtful=True)

        with self.servers.database.clinic(self.clinic_id, slow=True) as connection:
            self.hold_study(connection)
            contents.hold(connection, self.clinic_id, sizes, doubtful=False)
            for sha256, one in files.items():
                assert one.file
                one.file.seek(0)
                self.servers.objects.put_file(original_key(self.clinic_id, sha256), one.file, one.size)
            added = self._insert(connection, sorted(new.values(), key=lambda one: one.name))
            contents.link_duplicates(connection, self.clinic_id, sizes)
            left = {before[name].sha256 for name in added & set(before)}
            left |= {one.sha256 for one in new.values() if one.name not in added}
            if left := left - {None}:
                contents.release(connection, self.clinic_id, left)
            after = self._stored(connection, names)
            firsts = first_files(connection, self.clinic_id, (one.sha256 for one in arrivals))
        if added:
            self.servers.queues.wake(Queue.CPU)
        return [_receipt(one, after.get(one.name), one.name in added, firsts) for one in arrivals]

    def hold_study(self, connection: Connection) -> None:
        """Against its erasure, until the transaction ends."""
        study = select(studies.c.id).filter_by(clinic_id=self.clinic_id, id=self.study_id)
        if connection.scalar(study.with_for_update(key_share=True, read=True)) is None:
            raise NotFoundError(f"There is no study {self.study_id}.")

    @property
    def _in_study(self) -> ColumnElement[bool]:
        return (images.c.clinic_id == self.clinic_id) & (images.c.study_id == self.study_id)

    def _stored(self, connection: Connection, names: Sequence[str]) -> dict[str, Row[Any]]:
        query = select(*images.c["id", "file", "sha256", "width_px", "reason"], REPLACEABLE.label("replaceable"))
        return {row.file: row for row in connection.execute(query.where(self._in_study, images.c.file.in_(names)))}

    def _insert(self, connection: Connection, new: Sequence[Arrival]) -> set[str]:
        if not new:
            return set()
        entries = [
            {"clinic_id": self.clinic_id, "study_id": self.study_id, "file": one.name, "sha256": one.sha256}
            | {"role": "photo", "reason": one.reason, "status": Status.PENDING if one.sha256 else Status.REJECTED}
            for one in new
        ]
        statement = insert(images)
        statement = statement.on_conflict_do_update(
            index_elements=["clinic_id", "study_id", "file"],
            set_={name: statement.excluded[name] for name in ("sha256", "role", "status", "reason")},
            where=REPLACEABLE,
        )
        added = connection.execute(statement.returning(images.c.id, images.c.file), entries).all()
        ledger.enqueue(connection, ledger.among(row.id for row in added), ledger.Stage.PREPARE)
        return {row.file for row in added}


def first_files(connection: Connection, clinic_id: int, hashes: Iterable[str | None]) -> dict[str, Twin]:
    """For each content, the first file that had it, in the earliest study."""
    query = (
        select(images.c.sha256, images.c.id, studies.c.name, images.c.file)
        .join_from(images, studies)
        .where(images.c.clinic_id == clinic_id, images.c.sha256.in_(set(hashes) - {None}))
        .ext(distinct_on(images.c.sha256))
        .order_by(images.c.sha256, images.c.study_id, images.c.file)
    )
    return {
        sha256: Twin(image_id=key, study=study, file=file) for sha256, key, study, file in connection.execute(query)
    }


def _gives_way(row: Row[Any], one: Arrival) -> bool:
    """Other content replaces only a file that never was a usable image."""
    unusable = row.width_px is None and row.reason != CANCELLED
    return bool(row.replaceable and (one.sha256 == row.sha256 or (one.sha256 and unusable)))


def _receipt(one: Arrival, row: Row[Any] | None, added: bool, firsts: dict[str, Twin]) -> Receipt:
    if row is None:
        return Receipt(file=one.name, outcome="skipped")
    if row.sha256 != one.sha256:
        return Receipt(file=one.name, outcome="name taken" if one.sha256 else "already stored")
    if one.sha256 is None:
        return Receipt(file=one.name, outcome="rejected")
    twin = firsts[one.sha256] if firsts[one.sha256].image_id != row.id else None
    return Receipt(file=one.name, outcome="stored" if added else "already stored", same_as=twin)
