"""Commands that are clients of a running platform, at CUTIS_URL with CUTIS_TOKEN."""

import datetime
import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cutis.cli.options import DateOrder, Metadata, Paths, describe, note_unmatched, progress_bar
from cutis.errors import CutisError

if TYPE_CHECKING:
    from cutis.client.api import Client
    from cutis.schemas import Study

Wait = Annotated[bool, typer.Option("--wait", help="Wait until every image is analysed.")]


def connect() -> "Client":
    from cutis.client.api import Client

    if not (token := os.environ.get("CUTIS_TOKEN")):
        raise CutisError("Set CUTIS_TOKEN to an API token. On the platform's machine, `cutis admin token` prints one.")
    return Client(os.environ.get("CUTIS_URL") or "http://127.0.0.1:8000", token)


def upload(
    paths: Paths,
    study: Annotated[str | None, typer.Option(help="The study's name. Give it again to resume or add to it.")] = None,
    metadata: Metadata = None,
    date_order: DateOrder = None,
    wait: Wait = False,
    out: Annotated[Path | None, typer.Option(file_okay=False, help="Then download the results here.")] = None,
) -> None:
    """Send images to the platform. It returns once they are safely stored."""
    from cutis.client import transfer
    from cutis.exports.output import OutputFolder
    from cutis.intake.paths import collect
    from cutis.intake.sheets import match_rows, read_sheet

    client = connect()
    leave_out = [metadata] if metadata else []
    if out:
        OutputFolder(out).refuse_to_overwrite([*paths, *leave_out])
        leave_out += OutputFolder(out).contents
    sheet = metadata.read_bytes() if metadata else None
    with collect(paths, leave_out) as entries:
        if sheet is not None:
            # A fault in the sheet should show before a long upload, not after it.
            match_rows(read_sheet(sheet, date_order), [entry.name for entry in entries])
        # With a random part, since two unnamed uploads must never land in one study.
        now = datetime.datetime.now().astimezone()
        opened = client.open_study(study or f"Upload {now:%Y-%m-%d %H:%M} {os.urandom(2).hex()}")
        typer.echo(f"Study: {opened.name}\n{client.url}/studies/{opened.id}")
        with progress_bar("Uploading") as progress:
            receipts = transfer.upload(client, opened, entries, progress)
    typer.echo(", ".join(f"{n:,} {outcome}" for outcome, n in Counter(one.outcome for one in receipts).items()) + ".")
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
