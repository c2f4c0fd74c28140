"""An entry is one file of a batch, on disk or inside a zip."""

import lzma
import os
import zipfile
import zlib
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, Literal, Protocol

from cutis.errors import DISK_FULL, RejectedImageError
from cutis.intake.limits import check_file_size

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, UnicodeDecodeError)


class Source(Hashable, Protocol):
    """A path, or anything else that opens as a seekable file."""

    def open(self, mode: Literal["rb"], /) -> IO[bytes]: ...


@dataclass(frozen=True)
class Entry:
    name: str
    path: Source
    size: int = 0
    member: int | None = None
    """Its position in the zip at `path`. Names in a zip need not be unique."""
    problem: str | None = None
    """Why it cannot be read, if that is known from listing it."""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self.problem:
            raise RejectedImageError(self.problem)
        try:
            if self.member is None:
                opened: IO[bytes] = self.path.open("rb")
            else:
                archive = open_zip(self.path)
                opened = archive.open(archive.infolist()[self.member])
            with opened:
                yield opened
        except ZIP_ERRORS as error:
            raise RejectedImageError("The file is damaged inside its zip. Make the zip again.") from error
        except OSError as error:
            if error.errno in DISK_FULL:  # Of the disk that it is copied to, so not this file's fault.
                raise
            raise RejectedImageError(unreadable(error)) from error

    def read(self) -> bytes:
        check_file_size(self.size)
        with self.open() as file:
            return file.read()


def unreadable(error: OSError) -> str:
    return f"The file could not be read: {error.strerror or error}."


def close_zips() -> None:
    _open_zip.cache_clear()


def open_zip(path: Source) -> zipfile.ZipFile:
    return _open_zip(path, path.stat().st_mtime_ns if isinstance(path, Path) else 0, os.getpid())


@lru_cache(maxsize=4)
def _open_zip(path: Source, _modified: int, _process: int) -> zipfile.ZipFile:
    """Opening reads the whole directory, so do it once; but once a process, as forks would share a file position."""
    return zipfile.ZipFile(path if isinstance(path, Path) else path.open("rb"))
