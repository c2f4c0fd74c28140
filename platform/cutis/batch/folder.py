"""`cutis analyze`: files in, and a folder with results.csv and masks out."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from cutis.batch.pool import run_batch
from cutis.batch.steps import Item, Outcome, Steps
from cutis.errors import RejectedImageError
from cutis.exports.output import OutputFolder
from cutis.exports.table import Row, csv_chunks, extra_column, result_columns
from cutis.intake.dates import DateOrder
from cutis.intake.entries import Entry
from cutis.intake.facts import Facts
from cutis.intake.names import mask_names
from cutis.intake.pairing import IMAGE_REJECTED, UNPAIRED, holds_mask, named_as_mask, pair_masks
from cutis.intake.paths import collect
from cutis.intake.sheets import Matches, match_rows, read_sheet
from cutis.models.library import DEFAULT
from cutis.pipeline import Pipeline

_NO_MASK = "No mask, or more than one, is named after this image. Name it STEM_segmentation.png."


@dataclass
class Summary:
    statuses: Counter[str] = field(default_factory=Counter)
    unmatched_rows: int = 0


def analyze_paths(
    paths: Sequence[Path],
    out: Path,
    *,
    method: str = DEFAULT,
    masks: Path | None = None,
    metadata: Path | None = None,
    date_order: DateOrder | None = None,
    classify: bool = False,
    classifier: str | None = None,
    jobs: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    steps = Steps(Pipeline(method, classifier or DEFAULT), classify or bool(classifier))
    steps.pipeline.classifier.card.require_all_classes()
    folder = OutputFolder(out)
    with ExitStack() as stack:
        entries = stack.enter_context(collect(paths, [*folder.contents, *filter(None, (masks, metadata))]))
        folder.refuse_to_overwrite([*paths, *filter(None, (masks, metadata))])
        references = [entry for entry in entries if _is_reference(entry)]
        photos = sorted({*entries} - {*references}, key=lambda entry: entry.name)
        names = [entry.name for entry in photos]
        sheet = match_rows(read_sheet(metadata.read_bytes(), date_order), names) if metadata else Matches({}, [])
        given = _paired(names, stack.enter_context(collect([masks]))) if masks else None
        reference_of = _paired(names, references)
        items = [_item(entry, sheet, given, reference_of.get(entry.name)) for entry in photos]
        outcomes = stack.enter_context(closing(run_batch(steps, items, jobs)))
        summary = Summary(unmatched_rows=len(sheet.unmatched))
        mask_of = mask_names(names)
        first_with: dict[str | None, str] = {}
        unused = dict.fromkeys((entry.name for entry in references), UNPAIRED)

        def rows() -> Iterator[Row]:
            for done, (name, item, outcome) in enumerate(zip(names, items, outcomes, strict=True), 1):
                folder.write_pictures(mask_of[name], outcome.mask_png, outcome.heat_map_jpeg)
                first = first_with.setdefault(outcome.sha256, name) if outcome.sha256 else name
                extras = sheet.rows[name].extras if name in sheet.rows else {}
                summary.statuses[str(outcome.cells["status"])] += 1
                if item.reference:
                    unused[item.reference.name] = (
                        (outcome.reference_problem or "") if outcome.mask_png else IMAGE_REJECTED
                    )
                progress(done, len(items))
                yield {
                    "file": name,
                    "duplicate_of": None if first == name else first,
                    **{extra_column(title): value for title, value in extras.items()},
                    **item.facts.model_dump(exclude={"mm_per_pixel"}),
                    **outcome.cells,
                }
            for name, problem in unused.items():
                if problem:
                    summary.statuses["rejected"] += 1
                    yield {"file": name, **Outcome.rejected(problem).cells}

        titles = {title for row in sheet.rows.values() for title in row.extras}
        columns = result_columns(titles, classified=steps.classify, compared=bool(references))
        folder.write_results(csv_chunks(columns, rows()))
    return summary


def _is_reference(entry: Entry) -> bool:
    try:
        return named_as_mask(entry.name) and holds_mask(entry.read())
    except RejectedImageError:
        return False


def _paired(names: list[str], masks: list[Entry]) -> dict[str, Entry]:
    by_name = {mask.name: mask for mask in masks}
    return {name: by_name[mask] for name, mask in pair_masks(names, by_name).items()}


def _item(entry: Entry, sheet: Matches, masks: dict[str, Entry] | None, reference: Entry | None) -> Item:
    facts = sheet.rows[entry.name].facts if entry.name in sheet.rows else Facts()
    if masks is not None and entry.name not in masks:
        entry = replace(entry, problem=entry.problem or _NO_MASK)
    return Item(entry, facts, (masks or {}).get(entry.name), reference)
