"""What happens to one file of a batch, in the two halves that surround the network."""

import hashlib
from dataclasses import dataclass, field, replace

from cutis import pipeline
from cutis.concerns import Status
from cutis.errors import RejectedImageError
from cutis.exports.masks import decode_mask, encode_mask
from cutis.exports.pictures import heat_map_picture
from cutis.exports.rows import result_cells
from cutis.grids import resize_mask, size_of
from cutis.intake.entries import Entry
from cutis.intake.facts import Facts
from cutis.intake.masks import read_mask
from cutis.models.runtime import Outputs
from cutis.pipeline import SEGMENTER, Context, Inputs, Pipeline, Prepared
from cutis.segmentation.outline import given_outline
from cutis.segmentation.overlap import overlap_scores


@dataclass(frozen=True)
class Item:
    entry: Entry
    facts: Facts = field(default_factory=Facts)
    mask: Entry | None = None
    """To be measured in place of the method's outline."""
    reference: Entry | None = None
    """To be compared with the outline."""


@dataclass(frozen=True)
class Outcome:
    cells: dict[str, object]
    sha256: str | None = None
    mask_png: bytes | None = None
    heat_map_jpeg: bytes | None = None
    reference_problem: str | None = None
    outputs: Outputs = field(default_factory=dict)

    @classmethod
    def rejected(cls, reason: str, sha256: str | None = None) -> "Outcome":
        return cls({"status": Status.REJECTED.value, "reason": reason}, sha256)


@dataclass(frozen=True)
class Begun:
    item: Item
    sha256: str
    prepared: Prepared
    inputs: Inputs


@dataclass(frozen=True)
class Steps:
    pipeline: Pipeline
    classify: bool = False
    keep_outputs: bool = False

    def whole(self, items: list[Item]) -> list[Outcome]:
        outcomes = []
        for item in items:
            begun = self.begin([item])
            outcomes += self.finish(begun, self.segment(begun))
        return outcomes

    def begin(self, items: list[Item]) -> list[Begun | Outcome]:
        return [self._begin(item) for item in items]

    def segment(self, begun: list[Begun | Outcome]) -> list[Outputs]:
        return self.pipeline.segment([step.inputs for step in begun if isinstance(step, Begun)])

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
        inputs = self.pipeline.inputs(photo, prepared, self.classify)
        if item.mask:
            inputs.pop(SEGMENTER, None)
        return Begun(item, sha256, prepared, inputs)

    def _finish(self, begun: Begun, outputs: Outputs) -> Outcome:
        prepared, context = begun.prepared, Context(begun.item.facts)
        if given := begun.item.mask:
            try:
                mask = read_mask(given.read(), prepared.size)
            except RejectedImageError as error:
                return Outcome.rejected(f"Its mask, {given.name}, cannot be used. {error}", begun.sha256)
            outline = given_outline(resize_mask(mask, size_of(prepared.working)))
            result = pipeline.measure(prepared, outline, context, self.pipeline.estimate(outputs))
            cells, png = result_cells(result, None), encode_mask(mask)
        else:
            result = self.pipeline.finish(prepared, outputs, context)
            cells, png = (
                result_cells(result, self.pipeline.method.label),
                encode_mask(result.outline.mask, prepared.size),
            )
        heat_map = heat_map_picture(prepared.working, result.estimate.heat_map) if result.estimate else None
        outcome = Outcome(cells, begun.sha256, png, heat_map, outputs=outputs if self.keep_outputs else {})
        if reference := begun.item.reference:
            try:
                cells |= overlap_scores(decode_mask(png), read_mask(reference.read(), prepared.size))
            except RejectedImageError as error:
                return replace(outcome, reference_problem=str(error))
            cells["reference_mask"] = reference.name
        return outcome
