"""Commands that are clients of a running platform, at CUTIS_URL with CUTIS_TOKEN."""

import datetime
import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cutis.cli.options import DateOrder, Metadata, Paths, describe, note_unmatched, progress_bar
from cutis.errors import CutisError

if TYPE_CHECKING:
    from cutis.client.api import Client
    from cutis.schemas.studies import Study

Wait = Annotated[bool, typer.Option("--wait", help="Wait until every image is analysed.")]


def connect() -> "Client":
    from cutis.client.api import Client

    if not (token := os.environ.get("CUTIS_TOKEN")):
        raise CutisError("Set CUTIS_TOKEN to an API token. On the platform's machine, `cutis admin token` prints one.")
    return Client(os.environ.get("CUTIS_URL") or "http://127.0.0.1:8000", token)


def upload(
    paths: Paths,
    study: Annotated[str | None, typer.Option(help="The study's name. Give it again to resume or add to it.")] = None,
    method: Annotated[str | None, typer.Option(help="For a new study: one that the clinic has enabled.")] = None,
    metadata: Metadata = None,
    date_order: DateOrder = None,
    wait: Wait = False,
    out: Annotated[Path | None, typer.Option(file_okay=False, help="Then download the results here.")] = None,
) -> None:
    """Send images to the platform. It returns once they are safely stored."""
    from cutis.client import transfer
    from cutis.exports.output import OutputFolder
    from cutis.intake.paths import collect

    client = connect()
    leave_out = [metadata] if metadata else []
    if out:
        OutputFolder(out).refuse_to_overwrite([*paths, *leave_out])
        leave_out += OutputFolder(out).contents
    sheet = metadata.read_bytes() if metadata else None
    with collect(paths, leave_out) as entries:
        if sheet is not None:
            from cutis.intake.sheets import match_rows, read_sheet

            # A fault in the sheet should show before a long upload, not after it.
            match_rows(read_sheet(sheet, date_order), [entry.name for entry in entries])
        # With a random part, since two unnamed uploads must never land in one study.
        now = datetime.datetime.now().astimezone()
        opened = client.open_study(study or f"Upload {now:%Y-%m-%d %H:%M} {os.urandom(2).hex()}", method)
        typer.echo(f"Study: {opened.name}\n{client.url}/studies/{opened.id}")
        with progress_bar("Uploading") as progress:
            receipts = transfer.upload(client, opened, entries, progress)
    typer.echo(", ".join(f"{n:,} {outcome}" for outcome, n in Counter(one.outcome for one in receipts).items()) + ".")
    if twins := [one for one in receipts if one.same_as and one.outcome == "stored"]:
        first = twins[0].same_as
        assert first
        typer.echo(f"Duplicates: {len(twins):,}. {twins[0].file}, for one, equals {first.file} of {first.study}.")
    taken = [one.file for one in receipts if one.outcome == "name taken"]
    # Its rows for those names describe the refused files, not the stored ones.
    if sheet is not None and not taken:
        note_unmatched(client.send_sheet(opened.id, sheet, date_order).unmatched)
    _collect_results(client, opened, wait, out)
    if taken:
        raise CutisError(
            f"The study has other images under these names, so they were not stored: {', '.join(taken[:10])}. "
            "Rename them, or send them as another study." + (" The sheet was not applied." if sheet else "")
        )


def download(
    study: Annotated[str, typer.Option(help="The study's name.")],
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for results.csv and masks/.")],
    wait: Wait = False,
) -> None:
    """Fetch a study's results. Without --wait, unfinished rows have the status pending."""
    client = connect()
    _collect_results(client, client.find_study(study), wait, out)


def _collect_results(client: "Client", study: "Study", wait: bool, out: Path | None) -> None:
    from cutis.client import transfer

    if wait:
        with progress_bar("Analysing") as progress:
            study = transfer.wait(client, study, progress)
    else:
        study = client.get_study(study.id)
    if out:
        transfer.download(client, study, out)
    counts = describe({status.value: count for status, count in study.counts.items()})
    typer.echo(f"{counts} See {out / 'results.csv'}" if out else counts)


Filters = Annotated[
    list[str] | None, typer.Argument(metavar="NAME=VALUE...", help="Such as diameter_mm_min=6 or site=back.")
]
InStudy = Annotated[str | None, typer.Option(help="Only in the study of this name.")]


def _parameters(client: "Client", filters: list[str] | None, study: str | None) -> dict[str, str]:
    pairs = [one.partition("=") for one in filters or ()]
    if odd := [name for name, sign, _ in pairs if not sign]:
        raise CutisError(f"Write a filter as NAME=VALUE, not as {odd[0]}.")
    found = {name: value for name, _, value in pairs} | (
        {"study_id": str(client.find_study(study).id)} if study else {}
    )
    if len(found) < len(pairs) + bool(study):
        raise CutisError("Give each filter only once.")
    return found


def query(
    filters: Filters = None,
    study: InStudy = None,
    sort: Annotated[str, typer.Option(help="file, date, age, confidence or a feature.")] = "file",
    descending: Annotated[bool, typer.Option("--descending")] = False,
    limit: Annotated[int | None, typer.Option(min=1)] = None,
) -> None:
    """Search the stored images, and print them as CSV."""
    import sys
    from itertools import islice

    from cutis.exports.table import csv_chunks, result_columns

    client = connect()
    order = {"sort": sort, "descending": descending, "limit": min(limit or 1000, 1000)}
    rows = (
        {**dict(image.facts), **dict(image), **image.features}
        for image in islice(client.images(**_parameters(client, filters, study) | order), limit)
    )
    sys.stdout.buffer.writelines(csv_chunks(["id", *result_columns(with_study=True)], rows))


def export(
    kind: Literal["csv", "xlsx", "parquet", "masks", "coco", "dicom", "pdf", "research"],
    out: Annotated[Path, typer.Option(dir_okay=False, help="A new file.")],
    filters: Filters = None,
    study: InStudy = None,
) -> None:
    """Export a selection of the stored images."""
    from cutis.client.api import EXPORTS

    if out.exists():
        raise CutisError(f"{out} exists. Choose another --out.")
    client, unfinished = connect(), out.with_name(f".{out.name}.partial")
    try:
        with unfinished.open("wb") as file:
            file.writelines(client.export(EXPORTS[kind], **_parameters(client, filters, study)))
        unfinished.replace(out)
    finally:
        unfinished.unlink(missing_ok=True)
    typer.echo(f"Wrote {out}.")
