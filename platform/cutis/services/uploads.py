"""What a clinic sends: files, and zips in parts."""

import hashlib
from collections.abc import Iterable
from typing import IO

from sqlalchemy import case, select, update
from sqlalchemy.dialects.postgresql import insert

from cutis.concerns import Status
from cutis.errors import ConflictError, CutisError, NotFoundError
from cutis.intake.archives import is_zip
from cutis.intake.names import clean_name, is_litter
from cutis.schemas.studies import PART_BYTES, Archive, Manifest, NewArchive, Receipt, Receipts, Refusal
from cutis.services import contents, ledger
from cutis.services.access import Access
from cutis.services.arrivals import REPLACEABLE, Arrival, Intake
from cutis.services.queues import Queue
from cutis.storage.objects import parts_prefix
from cutis.storage.tables import archives, images, studies


def manifest(access: Access, study_id: int) -> Manifest:
    query = select(images.c.file, case((~REPLACEABLE, images.c.sha256)))
    with access.reading() as connection:
        access.require(connection, studies, study_id, "study")
        rows = connection.execute(query.where(access.owns(images), images.c.study_id == study_id))
        return Manifest(files=dict(rows.all()))


def add_files(access: Access, study_id: int, files: Iterable[tuple[str, IO[bytes]]]) -> Receipts:
    intake = _intake(access, study_id)
    arrivals = [Arrival.of(clean_name(name), file) for name, file in files]
    whole_zip = [is_zip(one.name) and bool(one.size) and not is_litter(one.name) for one in arrivals]
    plain = iter(intake.admit([one for one, zipped in zip(arrivals, whole_zip, strict=True) if not zipped]))
    return Receipts(
        receipts=[
            _add_zip(access, study_id, one) if zipped else next(plain)
            for one, zipped in zip(arrivals, whole_zip, strict=True)
        ]
    )


def add_refusals(access: Access, study_id: int, refusals: Iterable[Refusal]) -> Receipts:
    arrivals = [Arrival(clean_name(one.file), reason=one.reason) for one in refusals]
    return Receipts(receipts=_intake(access, study_id).admit(arrivals))


def offer_archive(access: Access, study_id: int, offer: NewArchive) -> Archive:
    """Says which parts are missing. Once none is, the zip gets its row and waits for a worker."""
    intake, name = _intake(access, study_id), clean_name(offer.file)
    if not is_zip(name):
        raise CutisError("Only a zip is sent in parts, and its name ends in .zip.")
    key = {"study_id": study_id, "file": name, "sha256": hashlib.sha256("".join(offer.parts).encode()).hexdigest()}
    with access.writing() as connection:
        intake.hold_study(connection)
        connection.execute(
            insert(archives).values(clinic_id=access.clinic_id, parts=offer.parts, **key).on_conflict_do_nothing()
        )
        archive = connection.execute(select(archives.c.id, archives.c.state).filter_by(**key).with_for_update()).one()
        if archive.state != "arriving":
            return Archive(id=archive.id, missing=[])
        prefix = parts_prefix(access.clinic_id, archive.id)
        held = set(access.servers.objects.keys(prefix))
        if missing := [number for number in range(len(offer.parts)) if f"{prefix}{number}" not in held]:
            return Archive(id=archive.id, missing=missing)
        replaced = connection.scalar(select(images.c.sha256).filter_by(study_id=study_id, file=name))
        row = insert(images).values(clinic_id=access.clinic_id, study_id=study_id, file=name, role="archive")
        row = row.on_conflict_do_update(
            index_elements=["clinic_id", "study_id", "file"],
            set_={"role": "archive", "sha256": None},
            where=images.c.status != Status.PENDING,
        )
        if (image_id := connection.scalar(row.returning(images.c.id))) is None:
            raise ConflictError(f"Another {name} is being unpacked into this study. Send this one after it.")
        contents.release(connection, access.clinic_id, [replaced] if replaced else [])
        connection.execute(update(archives).filter_by(id=archive.id).values(state="unpacking"))
        ledger.enqueue(connection, images.c.id == image_id, ledger.Stage.UNPACK)
    access.servers.queues.wake(Queue.CPU)
    return Archive(id=archive.id, missing=[])


def put_part(access: Access, archive_id: int, number: int, content: bytes) -> None:
    with access.writing() as connection:
        query = select(archives.c.parts, archives.c.state).where(access.owns(archives), archives.c.id == archive_id)
        archive = connection.execute(query).first()
    if archive is None or number >= len(archive.parts):
        raise NotFoundError(f"There is no part {number} of a zip {archive_id}.")
    if hashlib.sha256(content).hexdigest() != archive.parts[number]:
        raise CutisError("The part is not the one that was announced. The zip may have changed; send it again.")
    if len(content) != PART_BYTES and number < len(archive.parts) - 1:
        raise CutisError(f"Every part but the last has {PART_BYTES:,} bytes.")
    if archive.state == "arriving":
        access.servers.objects.put(f"{parts_prefix(access.clinic_id, archive_id)}{number}", content)


def _add_zip(access: Access, study_id: int, one: Arrival) -> Receipt:
    def part(number: int) -> bytes:
        assert one.file
        one.file.seek(number * PART_BYTES)
        return one.file.read(PART_BYTES)

    hashes = [hashlib.sha256(part(number)).hexdigest() for number in range(-(-one.size // PART_BYTES))]
    offer = NewArchive(file=one.name, parts=hashes)
    archive = offer_archive(access, study_id, offer)
    for number in archive.missing:
        put_part(access, archive.id, number, part(number))
    offer_archive(access, study_id, offer)
    return Receipt(file=one.name, outcome="stored" if archive.missing else "already stored")


def _intake(access: Access, study_id: int) -> Intake:
    with access.writing() as connection:
        access.require(connection, studies, study_id, "study")
    return Intake(access.servers, access.clinic_id, study_id)
