"""Backup, restore and verification. A backup is a folder: each table as PostgreSQL's COPY text, and the objects."""

import gzip
import hashlib
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import LiteralString

from alembic.util import CommandError
from psycopg import sql
from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection, Exists, Table, exists, func, inspect, select, text

from cutis.concerns import Status
from cutis.errors import CutisError, NotFoundError
from cutis.exports.pictures import PREVIEW_SIDE
from cutis.hashes import file_sha256
from cutis.models.card import GRAPH_FILE, WEIGHTS_FILE
from cutis.services.access import Servers
from cutis.services.contents import BACKUP_LOCK
from cutis.storage import tables
from cutis.storage.database import raw_cursor
from cutis.storage.objects import model_key, original_key, parts_prefix, preview_key
from cutis.storage.tables import archives, images, jobs, masks, measurements
from cutis_migrations import upgrade

_INDEX = "backup.json"
_SUMS = "objects.sha256"


class _Table(BaseModel):
    columns: list[str]
    sha256: str


class _Index(BaseModel):
    revision: str
    tables: dict[str, _Table]
    """In an order in which they can be filled."""
    objects_sha256: str


def back_up(servers: Servers, folder: Path) -> list[str]:
    """One moment of a running platform. Returns what was wrong with the stored objects."""
    if folder.exists() and any(folder.iterdir()):
        raise CutisError(f"{folder} is not empty. Give a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    problems = []
    with servers.database.owner() as guard, servers.database.owner() as connection:
        guard.execute(select(func.pg_advisory_xact_lock(*BACKUP_LOCK)))
        connection.execute(text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
        # From the database, not from this version's tables, so that a backup can be made before an upgrade.
        inspector = inspect(connection)
        names = [str(name) for name, _ in inspector.get_sorted_table_and_fkc_names() if name in tables.metadata.tables]
        saved = {}
        for name in names:
            columns = [column["name"] for column in inspector.get_columns(name) if "computed" not in column]
            file = folder / f"{name}.gz"
            with (
                raw_cursor(connection).copy(_copy(name, columns, "TO STDOUT")) as rows,
                gzip.open(file, "wb", 1) as out,
            ):
                out.writelines(rows)
            saved[name] = _Table(columns=columns, sha256=file_sha256(file))
        with (folder / _SUMS).open("w") as sums:
            for key, wanted in _objects(servers, connection, names):
                try:
                    found = _write(folder / "objects" / key, servers.objects.stream(key))
                except NotFoundError:
                    problems.append(f"The object {key} is missing.")
                    continue
                problems += [f"The object {key} is damaged."] * (wanted not in (None, found))
                sums.write(f"{found}  objects/{key}\n")
        revision = connection.execute(text("SELECT version_num FROM alembic_version")).scalar_one()
    os.sync()
    # Last, so that an interrupted backup cannot pass for a whole one.
    index = _Index(revision=revision, tables=saved, objects_sha256=file_sha256(folder / _SUMS))
    (folder / _INDEX).write_text(index.model_dump_json(indent=1), encoding="utf-8")
    return problems


def restore(servers: Servers, folder: Path) -> None:
    """Into a platform without studies, whose accounts it replaces. An older backup is brought up to this version."""
    index, keys = _checked(folder)
    servers.objects.create()
    with servers.database.owner() as connection:
        upgrade(connection)
        if connection.scalar(select(exists(tables.studies))):
            raise CutisError("This platform has studies, which a restore would replace. Restore into an empty one.")
        for key in keys:
            file = folder / "objects" / key
            with file.open("rb") as content:
                servers.objects.put_file(key, content, file.stat().st_size)
        connection.execute(text(f"DROP TABLE alembic_version, {', '.join(tables.metadata.tables)} CASCADE"))
        try:
            upgrade(connection, index.revision)
        except CommandError as error:
            raise CutisError("The backup is from a later version of Cutis. Restore it with that one.") from error
        for name, table in index.tables.items():
            _fill(connection, name, table.columns, folder / f"{name}.gz")
        upgrade(connection)
        connection.execute(text(f"ANALYZE {', '.join(tables.metadata.tables)}"))


def verify(servers: Servers) -> Iterator[str]:
    """Reads every object, and checks that each file has its result, its reason or its job."""

    def current(table: Table) -> Exists:
        return exists().where(table.c.image_id == images.c.id, table.c.is_current)

    pending, has_job = images.c.status == Status.PENDING, exists().where(jobs.c.image_id == images.c.id)
    rules = {
        "is pending and has no job": pending & ~has_job,
        "is rejected without a reason": (images.c.status == Status.REJECTED) & (images.c.reason == ""),
        "has no current result": images.c.status.in_([Status.OK, Status.NEEDS_REVIEW])
        & ~(current(masks) & current(measurements)),
    }
    with servers.database.owner() as connection:
        connection.execute(select(func.pg_advisory_xact_lock(*BACKUP_LOCK)))
        for fault, condition in rules.items():
            yield from (f"Image {key} {fault}." for key in connection.scalars(select(images.c.id).where(condition)))
        for key, wanted in _objects(servers, connection):
            digest = hashlib.sha256()
            try:
                for piece in servers.objects.stream(key):
                    digest.update(piece)
            except NotFoundError:
                yield f"The object {key} is missing."
            else:
                yield from [f"The object {key} is damaged."] * (wanted not in (None, digest.hexdigest()))


def _objects(
    servers: Servers, connection: Connection, present: Collection[str] = tables.metadata.tables
) -> Iterator[tuple[str, str | None]]:
    """Each key that the rows need, with its SHA-256 where that is known. Intermediates are made again."""
    large = func.bool_or(func.greatest(images.c.width_px, images.c.height_px) > PREVIEW_SIDE)
    used = select(images.c.clinic_id, images.c.sha256, large).where(images.c.sha256.is_not(None))
    for clinic_id, sha256, previewed in connection.execute(
        used.group_by("clinic_id", "sha256").execution_options(yield_per=5000)
    ):
        yield original_key(clinic_id, sha256), sha256
        if previewed:
            yield preview_key(clinic_id, sha256), None
    for sha256 in connection.scalars(select(tables.models.c.sha256).distinct()).all() if "models" in present else ():
        yield model_key(sha256, GRAPH_FILE), sha256
        yield model_key(sha256, WEIGHTS_FILE), None
    arriving = select(archives.c.clinic_id, archives.c.id).where(archives.c.state != "unpacked")
    for archive in connection.execute(arriving).all() if "archives" in present else ():
        yield from ((key, None) for key in servers.objects.keys(parts_prefix(*archive)))


def _checked(folder: Path) -> tuple[_Index, list[str]]:
    try:
        index = _Index.model_validate_json((folder / _INDEX).read_bytes())
    except (FileNotFoundError, ValidationError) as error:
        raise CutisError(f"{folder} is not a finished backup: it needs its {_INDEX}.") from error

    def require(name: str, sha256: str) -> None:
        if not (folder / name).is_file() or file_sha256(folder / name) != sha256:
            raise CutisError(f"{folder / name} is missing or damaged. Nothing was restored.")

    for name, table in index.tables.items():
        require(f"{name}.gz", table.sha256)
    require(_SUMS, index.objects_sha256)
    keys = []
    for sha256, name in map(str.split, (folder / _SUMS).read_text().splitlines()):
        require(name, sha256)
        keys.append(name.removeprefix("objects/"))
    return index, keys


def _fill(connection: Connection, name: str, columns: list[str], file: Path) -> None:
    with raw_cursor(connection).copy(_copy(name, columns, "FROM STDIN")) as rows, gzip.open(file) as saved:
        while piece := saved.read(2**20):
            rows.write(piece)
    if "id" in columns:
        numbering = sql.SQL("SELECT setval(pg_get_serial_sequence({}, 'id'), max(id)) FROM {}")
        raw_cursor(connection).execute(numbering.format(name, sql.Identifier(name)))


def _copy(table: str, columns: list[str], direction: LiteralString) -> sql.Composed:
    names = sql.SQL(", ").join(map(sql.Identifier, columns))
    return sql.SQL("COPY {} ({}) {}").format(sql.Identifier(table), names, sql.SQL(direction))


def _write(file: Path, pieces: Iterable[bytes]) -> str:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("wb") as out:
        out.writelines(pieces)
    return file_sha256(file)
