"""The stage that unpacks a zip. It reads the zip's parts where they lie, and stops in time for others to be served."""

import datetime
import io
import shutil
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import IO, Any, Literal

from sqlalchemy import Row, delete, func, select, update

from cutis.errors import CutisError, RejectedImageError, UnavailableError
from cutis.intake.archives import list_zip
from cutis.intake.entries import Entry, close_zips
from cutis.intake.limits import check_file_size
from cutis.intake.names import clean_name, split_suffix
from cutis.schemas.studies import PART_BYTES
from cutis.services.access import Servers
from cutis.services.arrivals import Arrival, Intake
from cutis.services.chunks import Chunk
from cutis.services.contents import backup_is_running
from cutis.services.ledger import Stage
from cutis.storage.objects import PARTS, ObjectStore, parts_prefix
from cutis.storage.tables import ABSORBED, archives, images, jobs

_BATCH = 32
_TURN_SHARE = 0.05
"""Of the time that a chunk may take."""
_ABANDONED_AFTER = datetime.timedelta(days=7)


@dataclass(frozen=True)
class _StoredZip:
    objects: ObjectStore
    prefix: str
    size: int

    def open(self, _mode: Literal["rb"], /) -> IO[bytes]:
        return io.BufferedReader(_PartReader(self))


@lru_cache(maxsize=2)
def _part(stored: _StoredZip, number: int) -> bytes:
    return stored.objects.get(f"{stored.prefix}{number}")


class _PartReader(io.RawIOBase):
    def __init__(self, stored: _StoredZip) -> None:
        self._stored, self._position = stored, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._stored.size)[whence]) < 0:
            raise OSError("The zip points before its own start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._stored.size:
            return 0
        number, start = divmod(self._position, PART_BYTES)
        piece = memoryview(_part(self._stored, number))[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)


def unpack(chunk: Chunk) -> None:
    for row in chunk.rows():
        named = (archives.c.study_id == row.study_id) & (archives.c.file == row.file)
        this = named & (archives.c.state == "unpacking")
        with chunk.servers.database.clinic(chunk.clinic_id) as connection:
            archive = connection.execute(select(archives.c.id, archives.c.unpacked).where(this)).one()
            earlier = connection.scalar(select(func.count()).where(named, archives.c.state == "unpacked"))
        # Each zip is its own folder. Cameras reuse names, so a mask or a sheet's row could else meet another's image.
        stem, suffix = split_suffix(row.file)
        folder = f"{stem} ({earlier + 1}){suffix}/" if earlier else f"{row.file}/"
        try:
            unpacked, finished = _take_a_turn(chunk, row, archive.id, archive.unpacked, folder)
        except UnavailableError:
            raise
        except CutisError as error:
            chunk.rejections[row.id], unpacked, finished = str(error), 0, True
        finally:
            close_zips()
        with chunk.committing() as (connection, held):
            if held:
                state = "unpacked" if finished else "unpacking"
                connection.execute(update(archives).where(this).values(unpacked=unpacked, state=state))
            if held and finished:
                connection.execute(update(images).filter_by(id=row.id).values(status=ABSORBED))
                connection.execute(delete(jobs).where(chunk.claim.held))
            chunk.advance(connection, {row.job_id: {"stage": Stage.UNPACK}})
        if finished:
            delete_spent_parts(chunk.servers, chunk.clinic_id)


def _take_a_turn(chunk: Chunk, row: Row[Any], archive_id: int, done: int, folder: str) -> tuple[int, bool]:
    """How many of its files are now in the study, and whether that is all of them."""
    objects, prefix = chunk.servers.objects, parts_prefix(chunk.clinic_id, archive_id)
    stored = _StoredZip(objects, prefix, sum(objects.sizes(prefix).values()))
    intake = Intake(chunk.servers, chunk.clinic_id, row.study_id)
    with tempfile.TemporaryDirectory(prefix="cutis-") as scratch:
        began = time.monotonic()
        entries = list_zip(Entry(row.file, stored, stored.size), folder, Path(scratch))
        if not entries or (entries[0].member is None and entries[0].path is stored):
            raise RejectedImageError(entries[0].problem if entries else "The zip holds no files.")
        # Listing copies the zips inside it, on every turn. The longer that takes, the more a turn must get done.
        deadline = began + 2 * (time.monotonic() - began) + _TURN_SHARE * chunk.servers.settings.chunk_seconds
        while done < len(entries):
            with ExitStack() as files:
                batch = []
                for entry in entries[done : done + _BATCH]:
                    batch.append(_copied(entry, files))
                    if sum(one.size for one in batch) > 8 * PART_BYTES:
                        break
                _admit_all(intake, batch)
            done += len(batch)
            if time.monotonic() > deadline:
                break
        return done, done == len(entries)


def _copied(entry: Entry, files: ExitStack) -> Arrival:
    copy = files.enter_context(tempfile.SpooledTemporaryFile(PART_BYTES))  # noqa: SIM115
    try:
        check_file_size(entry.size)
        with entry.open() as member:
            shutil.copyfileobj(member, copy)
    except RejectedImageError as error:
        return Arrival(entry.name, reason=str(error))
    return Arrival.of(entry.name, copy)


def _admit_all(intake: Intake, batch: list[Arrival]) -> None:
    """A zip can hold one name twice, and nobody is there to rename the second file."""
    for one, receipt in zip(batch, intake.admit(batch), strict=True):
        stem, suffix = split_suffix(one.name)
        names = (clean_name(f"{stem} ({number}){suffix}") for number in count(2))
        while receipt.outcome == "name taken":
            [receipt] = intake.admit([replace(one, name=next(names))])


def delete_spent_parts(servers: Servers, clinic_id: int) -> None:
    """Those of zips that are unpacked, rejected, cancelled, erased or long abandoned."""
    keys = servers.objects.keys(f"{PARTS}{clinic_id}/")
    waiting = select(images.c.id).where(images.c.study_id == archives.c.study_id, images.c.file == archives.c.file)
    failed = (archives.c.state == "unpacking") & ~waiting.where(images.c.status == "pending").exists()
    abandoned = (archives.c.state == "arriving") & (archives.c.created_at < func.now() - _ABANDONED_AFTER)
    ours = archives.c.clinic_id == clinic_id
    with servers.database.clinic(clinic_id, slow=True) as connection:
        if backup_is_running(connection):
            return
        connection.execute(delete(archives).where(ours, failed | abandoned))
        needed = connection.scalars(select(archives.c.id).where(ours, archives.c.state != "unpacked"))
        prefixes = tuple(parts_prefix(clinic_id, archive_id) for archive_id in needed)
        for key in keys:
            if not key.startswith(prefixes):
                servers.objects.delete(key)
