"""A file's content is stored once for each clinic, and deleted with the last file that has it."""

from collections.abc import Collection, Mapping

from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Connection,
    Text,
    any_,
    bindparam,
    delete,
    exists,
    func,
    literal,
    select,
    update,
)
from sqlalchemy.dialects.postgresql import insert

from cutis.services.access import Servers
from cutis.storage.objects import original_key, preview_key
from cutis.storage.tables import contents, images

BACKUP_LOCK = (0x43555449, 2)
"""A backup holds it, so that no object of its snapshot is deleted before it is copied."""
_BATCH = 200


def hold(connection: Connection, clinic_id: int, sizes: Mapping[str, int], doubtful: bool) -> None:
    """Records these contents, and locks them against deletion until the transaction ends."""
    if sizes:
        rows = [
            {"clinic_id": clinic_id, "sha256": key, "size": sizes[key], "doubtful": doubtful} for key in sorted(sizes)
        ]
        held = insert(contents).on_conflict_do_update(
            index_elements=["clinic_id", "sha256"], set_={"doubtful": doubtful}
        )
        connection.execute(held.returning(contents.c.sha256), rows)


def release(connection: Connection, clinic_id: int, hashes: Collection[str]) -> None:
    """After files with these contents were removed."""
    theirs = (contents.c.clinic_id == clinic_id) & _among(contents.c.sha256, hashes)
    connection.execute(update(contents).where(theirs).values(doubtful=True))
    link_duplicates(connection, clinic_id, hashes)


def link_duplicates(connection: Connection, clinic_id: int, hashes: Collection[str]) -> None:
    first = func.min(images.c.file).over(partition_by=(images.c.study_id, images.c.sha256))
    twins = select(images.c.id, images.c.duplicate_of, func.nullif(first, images.c.file).label("wanted")).where(
        images.c.clinic_id == clinic_id, _among(images.c.sha256, hashes), images.c.role == "photo"
    )
    wrong = [{"image": key, "duplicate_of": new} for key, old, new in connection.execute(twins) if old != new]
    if wrong:
        connection.execute(update(images).where(images.c.id == bindparam("image")), wrong)


def backup_is_running(connection: Connection) -> bool:
    """If none is, none starts until the transaction ends."""
    return not connection.scalar(select(func.pg_try_advisory_xact_lock_shared(*BACKUP_LOCK)))


def delete_unused(servers: Servers, clinic_id: int) -> None:
    ours = contents.c.clinic_id == clinic_id
    used = exists().where(images.c.clinic_id == clinic_id, images.c.sha256 == contents.c.sha256)
    doubted = select(contents.c.sha256).where(ours, contents.c.doubtful).limit(_BATCH).with_for_update(skip_locked=True)
    while True:
        with servers.database.clinic(clinic_id, slow=True) as connection:
            if backup_is_running(connection):
                return
            if not (hashes := connection.scalars(doubted).all()):
                return
            these = ours & _among(contents.c.sha256, hashes)
            for sha256 in connection.scalars(delete(contents).where(these, ~used).returning(contents.c.sha256)):
                servers.objects.delete(original_key(clinic_id, sha256))
                servers.objects.delete(preview_key(clinic_id, sha256))
            connection.execute(update(contents).where(these).values(doubtful=False))


def _among(column: ColumnElement[str], hashes: Collection[str]) -> ColumnElement[bool]:
    return column == any_(literal(list(hashes), ARRAY(Text)))
