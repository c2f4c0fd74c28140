"""The folder that `cutis analyze` and `cutis download` fill."""

from collections.abc import Iterable
from pathlib import Path

from cutis.errors import CutisError
from cutis.intake.names import heat_map_name


class OutputFolder:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.results = root / "results.csv"
        self.masks = root / "masks"
        self.heat_maps = root / "heat_maps"

    @property
    def contents(self) -> list[Path]:
        return [self.results, self.masks, self.heat_maps]

    def refuse_to_overwrite(self, inputs: Iterable[Path] = ()) -> None:
        """Data sets keep their experts' masks under the very names that Cutis writes."""
        ours = [path.resolve() for path in self.contents]
        if inside := [path for path in inputs if any(path.resolve().is_relative_to(own) for own in ours)]:
            raise CutisError(f"The results would overwrite {inside[0]}. Choose another --out.")
        if self.results.exists():
            with self.results.open("rb") as file:
                foreign = [] if file.readline(100).startswith(b"file,status,reason,") else [self.results]
        else:
            foreign = [] if self._unfinished.exists() else list(self.masks.glob("*"))[:1]
        if foreign:
            raise CutisError(f"{foreign[0]} was not written by Cutis, or has been edited. Choose another --out.")

    def write_results(self, chunks: Iterable[bytes]) -> None:
        """An interrupted run leaves no half table under the real name."""
        self.results.parent.mkdir(parents=True, exist_ok=True)
        with self._unfinished.open("wb") as file:
            file.writelines(chunks)
        self._unfinished.replace(self.results)

    def write_pictures(self, mask_name: str, mask: bytes | None, heat_map: bytes | None = None) -> None:
        """None removes what an earlier run wrote for the image, which would no longer match its row."""
        self.write_file(f"masks/{mask_name}", mask)
        self.write_file(f"heat_maps/{heat_map_name(mask_name)}", heat_map)

    def write_file(self, name: str, content: bytes | None) -> None:
        path = self._root / name
        if ".." in Path(name).parts or not (path.is_relative_to(self.masks) or path.is_relative_to(self.heat_maps)):
            raise CutisError(f"{name} does not belong in a folder of results.")
        if content is None:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    @property
    def _unfinished(self) -> Path:
        return self.results.with_name(".results.csv.partial")
