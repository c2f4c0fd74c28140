"""What happens to one file of a batch, in the two halves that surround the network."""

import hashlib
from dataclasses import dataclass, field

from cutis import pipeline
from cutis.arrays import Pixels
from cutis.concerns import Status
from cutis.errors import RejectedImageError
from cutis.exports.masks import encode_mask
from cutis.exports.pictures import heat_map_picture
from cutis.exports.rows import result_cells
from cutis.grids import resize_mask, size_of
from cutis.intake.entries import Entry
from cutis.intake.facts import Facts
from cutis.intake.masks import read_mask
from cutis.models.runtime import Outputs
from cutis.pipeline import Context, Pipeline, Prepared
from cutis.segmentation.outline import given_outline


@dataclass(frozen=True)
class Item:
    entry: Entry
    facts: Facts = field(default_factory=Facts)
    mask: Entry | None = None
    """To be measured in place of the network's outline."""


@dataclass(frozen=True)
class Outcome:
    cells: dict[str, object]
    sha256: str | None = None
    mask_png: bytes | None = None
    heat_map_jpeg: bytes | None = None

    @classmethod
    def rejected(cls, reason: str, sha256: str | None = None) -> "Outcome":
        return cls({"status": Status.REJECTED.value, "reason": reason}, sha256)


@dataclass(frozen=True)
class Begun:
    item: Item
    sha256: str
    prepared: Prepared
    network_input: Pixels


@dataclass(frozen=True)
class Steps:
    pipeline: Pipeline
    classify: bool = False

    def whole(self, items: list[Item]) -> list[Outcome]:
        outcomes = []
        for item in items:
            begun = self.begin([item])
            outcomes += self.finish(begun, self.segment(begun))
        return outcomes

    def begin(self, items: list[Item]) -> list[Begun | Outcome]:
        return [self._begin(item) for item in items]

    def segment(self, begun: list[Begun | Outcome]) -> list[Outputs]:
        ready = [step for step in begun if isinstance(step, Begun)]
        if not self.classify and all(step.item.mask for step in ready):
            return [{} for _ in ready]
        return self.pipeline.segment([step.network_input for step in ready], self.classify)

    def finish(self, begun: list[Begun | Outcome], outputs: list[Outputs]) -> list[Outcome]:
        remaining = iter(outputs)
        return [self._finish(step, next(remaining)) if isinstance(step, Begun) else step for step in begun]

    def _begin(self, item: Item) -> Begun | Outcome:
        sha256 = None
        try:
            content = item.entry.read()
            sha256 = hashlib.sha256(content).hexdigest()
            photo = pipeline.read_photo(content)
        except RejectedImageError as error:
            return Outcome.rejected(str(error), sha256)
        prepared = pipeline.prepare(photo)
        return Begun(item, sha256, prepared, pipeline.network_input(photo, prepared, self.pipeline.card.input_size))

    def _finish(self, begun: Begun, outputs: Outputs) -> Outcome:
        prepared, context = begun.prepared, Context(begun.item.facts)
        if given := begun.item.mask:
            try:
                mask = read_mask(given.read())
            except RejectedImageError as error:
                return Outcome.rejected(f"Its mask, {given.name}, cannot be used. {error}", begun.sha256)
            if size_of(mask) != prepared.size:
                sizes = "{} × {} pixels, but the image is {} × {}".format(*size_of(mask), *prepared.size)
                return Outcome.rejected(f"Its mask, {given.name}, is {sizes}.", begun.sha256)
            outline = given_outline(resize_mask(mask, size_of(prepared.working)))
            result = pipeline.measure(prepared, outline, context, self.pipeline.estimate(outputs))
            cells, png = result_cells(result, None), encode_mask(mask)
        else:
            result = self.pipeline.finish(prepared, outputs, context)
            cells, png = result_cells(result, self.pipeline.card), encode_mask(result.outline.mask, prepared.size)
        heat_map = heat_map_picture(prepared.working, result.estimate.heat_map) if result.estimate else None
        return Outcome(cells, begun.sha256, png, heat_map)
