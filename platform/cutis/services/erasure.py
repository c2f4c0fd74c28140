"""Erasing a study or a patient: the rows, and the objects that nothing else uses."""

from contextlib import suppress

from sqlalchemy import ColumnElement, Connection, delete, exists, select, tuple_, update

from cutis.errors import UnavailableError
from cutis.intake.pairing import named_as_mask
from cutis.schemas.base import Erased, Role
from cutis.services import contents, facts, ledger, packs, unpacking
from cutis.services.access import Access
from cutis.storage.tables import ABSORBED, archives, images, jobs, lesions, masks, overlaps, patients, studies

_AT_ONCE = 2000
"""The objects of a larger erasure are left to a worker, which sees to them within five minutes."""


def erase_study(access: Access, study_id: int) -> Erased:
    """Patients and lesions go with it, unless they have images in another study."""
    with access.writing(Role.ADMINISTRATOR) as connection:
        facts.lock_patients(access, connection)
        access.require(connection, studies, study_id, "study")
        connection.execute(select(studies.c.id).filter_by(id=study_id).with_for_update())
        count = _delete_files(access, connection, images.c.study_id == study_id)
        connection.execute(delete(studies).filter_by(id=study_id))
        _delete_unseen(access, connection)
    return _delete_objects(access, count)


def erase_patient(access: Access, patient_id: int) -> Erased:
    with access.writing(Role.ADMINISTRATOR) as connection:
        facts.lock_patients(access, connection)
        access.require(connection, patients, patient_id, "patient")
        # The record of a zip has its name, which may be the patient's.
        visited = select(images.c.study_id).filter_by(patient_id=patient_id).correlate(None)
        connection.execute(delete(archives).where(archives.c.study_id.in_(visited)).filter_by(state="unpacked"))
        connection.execute(
            delete(images).where(images.c.study_id.in_(visited)).filter_by(role="archive", status=ABSORBED)
        )
        count = _delete_files(access, connection, ledger.among(_files_of(connection, patient_id)))
        connection.execute(delete(lesions).filter_by(patient_id=patient_id))
        connection.execute(delete(patients).filter_by(id=patient_id))
    return _delete_objects(access, count)


def _files_of(connection: Connection, patient_id: int) -> list[int]:
    """Their images, and the masks and annotations that are paired with those or could be nobody else's."""
    theirs = select(images.c.study_id, images.c.stem).filter_by(patient_id=patient_id)
    namesakes = select(*images.c["id", "study_id", "stem", "file", "patient_id", "width_px"])
    rows = connection.execute(namesakes.where(tuple_(images.c.study_id, images.c.stem).in_(theirs))).all()
    own = [row.id for row in rows if row.patient_id == patient_id]
    loose = {row for row in rows if row.patient_id is None and named_as_mask(row.file) and not row.width_px}
    shared = {(row.study_id, row.stem) for row in rows if row.patient_id != patient_id and row not in loose}
    paired = select(overlaps.c.source_id).join(masks, masks.c.id == overlaps.c.mask_id).where(masks.c.image_id.in_(own))
    return [*own, *connection.scalars(paired), *(row.id for row in loose if (row.study_id, row.stem) not in shared)]


def _delete_files(access: Access, connection: Connection, chosen: ColumnElement[bool]) -> int:
    # Other images that share a pack of intermediates start again, so that the pack can go.
    shared = select(jobs.c.pack).where(ledger.lock_jobs(connection, chosen)).correlate(None)
    connection.execute(update(jobs).where(jobs.c.pack.in_(shared)).values(ledger.FROM_THE_ORIGINAL))
    hashes = connection.scalars(delete(images).where(access.owns(images), chosen).returning(images.c.sha256)).all()
    contents.release(connection, access.clinic_id, set(hashes) - {None})
    return len(hashes)


def _delete_unseen(access: Access, connection: Connection) -> None:
    connection.execute(delete(lesions).where(access.owns(lesions), ~exists().where(images.c.lesion_id == lesions.c.id)))
    unseen = ~exists().where(images.c.patient_id == patients.c.id)
    connection.execute(delete(patients).where(access.owns(patients), unseen))


def _delete_objects(access: Access, count: int) -> Erased:
    # If the store is away, the workers' sweepers finish this.
    with suppress(UnavailableError):
        if count <= _AT_ONCE:
            contents.delete_unused(access.servers, access.clinic_id)
        packs.delete_orphans(access.servers)
        unpacking.delete_spent_parts(access.servers, access.clinic_id)
    return Erased(files=count)
