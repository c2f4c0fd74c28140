"""Lists zips, and the zips inside them, within the limits. Nothing is unpacked under a name that the zip chose."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cutis.errors import DISK_FULL, RejectedImageError
from cutis.intake.entries import ZIP_ERRORS, Entry, Source, open_zip, unreadable
from cutis.intake.limits import FREE_ZIP_BYTES, MAX_STUDY_FILES, MAX_ZIP_DEPTH, MAX_ZIP_EXPANSION
from cutis.intake.names import clean_name, is_litter

_ENCRYPTED = 0x1
_NAME_IS_UTF8 = 0x800
_DIRECTORY_BYTES = 300 * MAX_STUDY_FILES
_TOO_MANY = f"The zip holds more than {MAX_STUDY_FILES:,} files. Split it."


class _OverLimitError(Exception):
    """Refuses the outermost zip as a whole, from however deep inside it."""


def is_zip(name: str) -> bool:
    # By name, since spreadsheets and text documents are zips too.
    return name.lower().endswith(".zip")


def list_zip(archive: Entry, prefix: str, scratch: Path) -> list[Entry]:
    """The files in a zip, named `prefix` and their path; or the zip alone, with its problem."""
    try:
        return list(_Listing(archive.size, scratch).members(archive, prefix, depth=1))
    except _OverLimitError as error:
        return [replace(archive, problem=str(error))]


class _Listing:
    def __init__(self, size: int, scratch: Path) -> None:
        self.bytes_left = max(FREE_ZIP_BYTES, MAX_ZIP_EXPANSION * size)
        self.files_left = MAX_STUDY_FILES
        self.scratch = scratch

    def members(self, archive: Entry, prefix: str, depth: int) -> Iterator[Entry]:
        try:
            path = self._on_disk(archive, depth)
            _check_directory(path)
            members = open_zip(path).infolist()
        except (*ZIP_ERRORS, ValueError):
            yield replace(archive, problem="The zip is damaged or incomplete. Make it again.")
        except OSError as error:
            if error.errno in DISK_FULL:
                raise
            yield replace(archive, problem=unreadable(error))
        except RejectedImageError as error:
            yield replace(archive, problem=str(error))
        else:
            self._spend(members)
            for position, member in enumerate(members):
                name = clean_name(_member_name(member))
                if member.filename.endswith(("/", "\\")) or is_litter(name):
                    continue
                entry = Entry(clean_name(prefix + name), path, member.file_size, position)
                if member.flag_bits & _ENCRYPTED:
                    yield replace(entry, problem="The zip has a password. Unpack it, and send its files.")
                elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    # zipfile expands the other kinds without any bound.
                    yield replace(entry, problem="The zip uses an unusual compression. Unpack it, and send its files.")
                elif is_zip(name):
                    yield from self.members(entry, f"{entry.name}/", depth + 1)
                else:
                    yield entry

    def _on_disk(self, archive: Entry, depth: int) -> Source:
        if depth > MAX_ZIP_DEPTH:
            raise RejectedImageError(f"Zips are nested more than {MAX_ZIP_DEPTH} deep. Unpack the outer ones.")
        if archive.member is None:
            return archive.path
        with archive.open() as source, tempfile.NamedTemporaryFile(dir=self.scratch, delete=False) as copy:
            shutil.copyfileobj(source, copy)
        return Path(copy.name)

    def _spend(self, members: list[zipfile.ZipInfo]) -> None:
        # Declared sizes can be trusted: zipfile stops reading a member at its declared size.
        self.bytes_left -= sum(member.file_size for member in members)
        self.files_left -= len(members)
        if self.bytes_left < 0:
            raise _OverLimitError(
                f"The zip unpacks to over {MAX_ZIP_EXPANSION} times its size, which photographs never do. "
                "Unpack it, and send its images."
            )
        if self.files_left < 0:
            raise _OverLimitError(_TOO_MANY)


def _check_directory(path: Source) -> None:
    """ZipFile would first build an object for each of millions of entries."""
    with path.open("rb") as file:
        end = zipfile._EndRecData(file)  # type: ignore[attr-defined]
    if end and end[zipfile._ECD_SIZE] > _DIRECTORY_BYTES:  # type: ignore[attr-defined]
        raise _OverLimitError(_TOO_MANY)


def _member_name(member: zipfile.ZipInfo) -> str:
    if not member.flag_bits & _NAME_IS_UTF8:
        # macOS writes UTF-8 without setting the flag, and zipfile then reads it as code page 437.
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename
