"""Whole batches up and down."""

import hashlib
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cutis.client.api import Client
from cutis.errors import RejectedImageError
from cutis.exports.output import OutputFolder
from cutis.intake.entries import Entry
from cutis.schemas.studies import Receipt, Refusal, Study

Progress = Callable[[int, int], None]
_REQUEST_FILES = 32
_REQUEST_BYTES = 16 * 2**20
_REQUESTS_AT_ONCE = 2


def upload(client: Client, study: Study, entries: Sequence[Entry], progress: Progress) -> list[Receipt]:
    """Sends only what the study does not hold yet."""
    stored = client.manifest(study.id).files

    def send(batch: list[Entry]) -> list[Receipt]:
        receipts, files, refusals = [], [], []
        for entry in batch:
            try:
                content = entry.read()
            except RejectedImageError as error:
                refusals.append(Refusal(file=entry.name, reason=str(error)[:200]))
                continue
            if not (known := stored.get(entry.name)):
                files.append((entry.name, content))
            else:
                same = known == hashlib.sha256(content).hexdigest()
                receipts.append(Receipt(file=entry.name, outcome="already stored" if same else "name taken"))
        if files:
            receipts += client.send_files(study.id, files).receipts
        if refusals:
            receipts += client.send_refusals(study.id, refusals).receipts
        return receipts

    done: list[Receipt] = []
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        for receipts in threads.map(send, _batches(entries)):
            done += receipts
            progress(len(done), len(entries))
    return done


def _batches(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    for entry in entries:
        if batch and (len(batch) == _REQUEST_FILES or sum(one.size for one in batch) + entry.size > _REQUEST_BYTES):
            yield batch
            batch = []
        batch.append(entry)
    yield batch


def wait(client: Client, study: Study, progress: Progress) -> Study:
    while (study := client.get_study(study.id)).pending:
        progress(study.total - study.pending, study.total)
        time.sleep(min(1, 0.1 + study.pending / 200))
    progress(study.total, study.total)
    return study


def download(client: Client, study: Study, out: Path) -> None:
    folder = OutputFolder(out)
    folder.refuse_to_overwrite()

    def table_then_masks() -> Iterator[bytes]:
        # In this order every finished row has its mask, even while the study is still being analysed.
        yield from client.export("results.csv", study_id=study.id)
        with tempfile.TemporaryFile(dir=out) as archive:
            archive.writelines(client.export("masks.zip", study_id=study.id))
            with zipfile.ZipFile(archive) as opened:
                for member in opened.infolist():
                    folder.write_file(member.filename, opened.read(member))

    folder.write_results(table_then_masks())
