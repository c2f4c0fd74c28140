"""The folder that `cutis analyze` and `cutis download` fill. Only Cutis's own, unedited files are replaced."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from cutis.errors import CutisError
from cutis.hashes import file_sha256
from cutis.intake.names import heat_map_name, is_litter


class OutputFolder:
    def __init__(self, root: Path) -> None:
        self.results = root / "results.csv"
        self._root = root
        self._picture_folders = root / "masks", root / "heat_maps"
        self._record = root / ".written-by-cutis"
        self._written: dict[Path, str] = {}

    @property
    def contents(self) -> list[Path]:
        return [self.results, *self._picture_folders]

    def refuse_to_overwrite(self, inputs: Iterable[Path] = ()) -> None:
        """Data sets keep their experts' masks under the very names that Cutis writes, and users correct ours."""
        ours = [path.resolve() for path in self.contents]
        if inside := [path for path in inputs if any(path.resolve().is_relative_to(own) for own in ours)]:
            raise CutisError(f"The results would overwrite {inside[0]}. Choose another --out.")
        recorded = set(self._record.read_text("ascii", "replace").split()) if self._record.exists() else set()
        for path in self._present():
            if file_sha256(path) not in recorded:
                raise CutisError(f"{path} was not written by Cutis, or has been edited. Choose another --out.")

    def write_results(self, chunks: Iterable[bytes]) -> None:
        """Ends the run; `chunks` may write the pictures as it goes. An interruption leaves no half table."""
        self._root.mkdir(parents=True, exist_ok=True)
        earlier = self._present()
        unfinished = self._root / ".results.csv.partial"
        with unfinished.open("wb") as file:
            file.writelines(chunks)
        self._note(self.results, file_sha256(unfinished))
        unfinished.replace(self.results)
        # By inode, since where letter case is ignored an earlier file may be this run's under another spelling.
        fresh = {path.stat().st_ino for path in self._written}
        for path in earlier:
            if path.stat().st_ino not in fresh:
                path.unlink()
        self._record.write_text("".join(f"{digest}\n" for digest in sorted(self._written.values())), "ascii")

    def write_pictures(self, mask_name: str, mask: bytes | None, heat_map: bytes | None) -> None:
        for name, content in ((f"masks/{mask_name}", mask), (f"heat_maps/{heat_map_name(mask_name)}", heat_map)):
            if content:
                self.write_file(name, content)

    def write_file(self, name: str, content: bytes) -> None:
        path = self._root / name
        if ".." in Path(name).parts or not any(map(path.is_relative_to, self._picture_folders)):
            raise CutisError(f"{name} does not belong in a folder of results.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._note(path, hashlib.sha256(content).hexdigest())
        path.write_bytes(content)

    def _note(self, path: Path, digest: str) -> None:
        """Before the file itself, so that an interrupted run can be run again."""
        self._written[path] = digest
        with self._record.open("a", encoding="ascii") as record:
            record.write(f"{digest}\n")

    def _present(self) -> list[Path]:
        found = [self.results, *(path for folder in self._picture_folders for path in folder.rglob("*"))]
        return [path for path in found if path.is_file() and not is_litter(path.name) and path.stat().st_size]
