"""Erasing a study or a patient: the rows, and the objects that nothing else uses."""

from contextlib import suppress

from sqlalchemy import ColumnElement, Connection, delete, exists, select, tuple_

from cutis.errors import UnavailableError
from cutis.schemas.base import Erased, Role
from cutis.services import contents, facts, ledger, packs, unpacking
from cutis.services.access import Access
from cutis.storage.tables import images, lesions, masks, overlaps, patients, studies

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
        count = _delete_files(access, connection, ledger.among(_files_of(connection, patient_id)))
        connection.execute(delete(lesions).filter_by(patient_id=patient_id))
        connection.execute(delete(patients).filter_by(id=patient_id))
    return _delete_objects(access, count)


def _files_of(connection: Connection, patient_id: int) -> list[int]:
    """Their images, and the reference masks that are paired with those or could belong to nobody else's."""
    own = connection.scalars(select(images.c.id).filter_by(patient_id=patient_id)).all()
    other = images.alias()
    rival = exists().where(
        other.c.study_id == images.c.study_id, other.c.stem == images.c.stem, other.c.role == "photo"
    )
    paired = select(overlaps.c.source_id).join(masks, masks.c.id == overlaps.c.mask_id)
    paired = paired.where(masks.c.image_id.in_(select(other.c.id).where(other.c.patient_id == patient_id)))
    named = select(other.c.study_id, other.c.stem).where(other.c.patient_id == patient_id)
    references = select(images.c.id).where(
        images.c.role == "mask",
        tuple_(images.c.study_id, images.c.stem).in_(named),
        images.c.id.in_(paired) | ~rival.where(other.c.patient_id.is_distinct_from(patient_id)),
    )
    return [*own, *connection.scalars(references)]


def _delete_files(access: Access, connection: Connection, chosen: ColumnElement[bool]) -> int:
    ledger.lock_jobs(connection, chosen)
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
