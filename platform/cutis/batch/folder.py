"""`cutis analyze`: files in, and a folder with results.csv and masks out."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from cutis.batch.pool import run_batch
from cutis.batch.steps import Item, Steps
from cutis.exports.output import OutputFolder
from cutis.exports.table import Row, csv_chunks, extra_column, result_columns
from cutis.intake.dates import DateOrder
from cutis.intake.entries import Entry
from cutis.intake.facts import Facts
from cutis.intake.masks import pair_masks
from cutis.intake.names import mask_names
from cutis.intake.paths import collect
from cutis.intake.sheets import Matches, match_rows, read_sheet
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
    method: str = "default",
    masks: Path | None = None,
    metadata: Path | None = None,
    date_order: DateOrder | None = None,
    classify: bool = False,
    jobs: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    steps = Steps(Pipeline(method), classify)
    folder = OutputFolder(out)
    with ExitStack() as stack:
        entries = stack.enter_context(collect(paths, [*folder.contents, *filter(None, (masks, metadata))]))
        names = [entry.name for entry in entries]
        folder.refuse_to_overwrite([*paths, *filter(None, (masks, metadata))])
        sheet = match_rows(read_sheet(metadata.read_bytes(), date_order), names) if metadata else Matches({}, [])
        given = pair_masks(names, stack.enter_context(collect([masks]))) if masks else None
        items = [_item(entry, sheet, given) for entry in entries]
        outcomes = stack.enter_context(closing(run_batch(steps, items, jobs)))
        summary = Summary(unmatched_rows=len(sheet.unmatched))
        mask_of = mask_names(names)
        first_with: dict[str | None, str] = {}

        def rows() -> Iterator[Row]:
            for done, (name, item, outcome) in enumerate(zip(names, items, outcomes, strict=True), 1):
                folder.write_pictures(mask_of[name], outcome.mask_png, outcome.heat_map_jpeg)
                first = first_with.setdefault(outcome.sha256, name) if outcome.sha256 else name
                extras = sheet.rows[name].extras if name in sheet.rows else {}
                summary.statuses[str(outcome.cells["status"])] += 1
                progress(done, len(items))
                yield {
                    "file": name,
                    "duplicate_of": None if first == name else first,
                    **{extra_column(title): value for title, value in extras.items()},
                    **item.facts.model_dump(exclude={"mm_per_pixel"}),
                    **outcome.cells,
                }

        titles = {title for row in sheet.rows.values() for title in row.extras}
        folder.write_results(csv_chunks(result_columns(classify, titles), rows()))
    return summary


def _item(entry: Entry, sheet: Matches, masks: dict[str, Entry] | None) -> Item:
    facts = sheet.rows[entry.name].facts if entry.name in sheet.rows else Facts()
    if masks is None:
        return Item(entry, facts)
    if entry.name not in masks:
        return Item(replace(entry, problem=entry.problem or _NO_MASK), facts)
    return Item(entry, facts, masks[entry.name])
