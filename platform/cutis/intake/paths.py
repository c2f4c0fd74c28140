"""Turns the files, folders and zips that a user names into one sorted list of entries."""

import os
import stat
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cutis.errors import CutisError
from cutis.intake.archives import is_zip, list_zip
from cutis.intake.entries import Entry, unreadable
from cutis.intake.names import UniqueNames, clean_name, is_litter, split_suffix


@contextmanager
def collect(paths: Sequence[Path], leave_out: Sequence[Path] = ()) -> Iterator[list[Entry]]:
    """The entries, readable until the block ends. `leave_out` names files and folders to pass over inside folders."""
    if missing := [path for path in paths if not path.exists()]:
        raise CutisError(f"There is no file or folder {missing[0]}.")
    with tempfile.TemporaryDirectory(prefix="cutis-") as scratch:
        seen = {path.resolve() for path in leave_out}
        given = {path.resolve(): path for path in paths}.values()
        groups = {path: list(_list_path(path, seen, Path(scratch))) for path in given}
        uses = Counter(name for group in groups.values() for name in {entry.name for entry in group})
        unique = UniqueNames()
        entries = []
        for path, group in groups.items():
            origin = (path if path.is_dir() or is_zip(path.name) else path.parent).resolve().name
            for entry in group:
                name = clean_name(f"{origin}/{entry.name}") if uses[entry.name] > 1 else entry.name
                entries.append(replace(entry, name=unique.take(*split_suffix(name))))
        if not entries:
            raise CutisError(f"There are no files in {', '.join(map(str, paths))}.")
        yield sorted(entries, key=lambda entry: entry.name)


def _list_path(path: Path, seen: set[Path], scratch: Path) -> Iterator[Entry]:
    for entry in _walk(path, "", seen) if path.is_dir() else [_file(path, path.name)]:
        if is_zip(entry.name) and not entry.problem:
            yield from list_zip(entry, "" if entry.path == path else f"{entry.name}/", scratch)
        else:
            yield entry


def _walk(folder: Path, prefix: str, seen: set[Path]) -> Iterator[Entry]:
    real = folder.resolve()
    if real in seen and prefix:
        return
    seen.add(real)
    try:
        children = sorted(os.scandir(folder), key=lambda child: child.name)
    except OSError as error:
        yield Entry(clean_name(prefix or folder.name), folder, problem=unreadable(error))
        return
    for child in children:
        if is_litter(child.name):
            continue
        if child.is_dir():
            yield from _walk(Path(child), f"{prefix}{child.name}/", seen)
        elif real / child.name not in seen:
            yield _file(Path(child), prefix + child.name)


def _file(path: Path, name: str) -> Entry:
    try:
        status = path.stat()
    except OSError as error:
        return Entry(clean_name(name), path, problem=unreadable(error))
    problem = None if stat.S_ISREG(status.st_mode) else "This is a device or a pipe, not a file."
    return Entry(clean_name(name), path, status.st_size, problem=problem)
