"""Patients, their consent to research, and merging one who was entered twice."""

from sqlalchemy import ColumnElement, Text, delete, func, literal, select, true, tuple_, update

from cutis.errors import CutisError, NotFoundError
from cutis.schemas.patients import Patient, PatientPage, PatientQuery
from cutis.services import facts
from cutis.services.access import Access
from cutis.services.lesions import visits_where
from cutis.services.selections import starts_with
from cutis.storage.tables import images, lesions, patients

_PAGE = 50
_ORDER = (patients.c.code_folded, patients.c.id)


def list_patients(access: Access, query: PatientQuery) -> PatientPage:
    conditions = [starts_with(patients.c.code_folded, func.lower(query.code, type_=Text))] if query.code else []
    if query.after is not None:
        last = select(patients.c.code_folded).where(patients.c.id == query.after).correlate(None).scalar_subquery()
        conditions.append(tuple_(*_ORDER) > tuple_(last, literal(query.after, patients.c.id.type)))
    found = _read(access, *conditions)
    return PatientPage(patients=found[:_PAGE], next=found[_PAGE - 1].id if len(found) > _PAGE else None)


def get_patient(access: Access, patient_id: int) -> Patient:
    if not (found := _read(access, patients.c.id == patient_id)):
        raise NotFoundError(f"There is no patient {patient_id}.")
    return found[0]


def set_consent(access: Access, patient_id: int, consents: bool) -> Patient:
    with access.writing() as connection:
        this = access.owns(patients) & (patients.c.id == patient_id)
        connection.execute(update(patients).where(this).values(research_consent=consents))
    return get_patient(access, patient_id)


def merge(access: Access, patient_id: int, duplicate_code: str) -> Patient:
    """Lesions with the same code become one. Consent remains only if both records had it."""
    ours = select(patients).where(access.owns(patients))
    with access.writing() as connection:
        facts.lock_patients(access, connection)
        access.require(connection, patients, patient_id, "patient")
        kept = connection.execute(ours.where(patients.c.id == patient_id)).one()
        duplicate = connection.execute(ours.where(patients.c.code == duplicate_code)).first()
        if duplicate is None or duplicate.id == kept.id:
            raise CutisError(f"There is no other patient with the code {duplicate_code}.")
        moved = connection.scalars(select(images.c.id).filter_by(patient_id=duplicate.id))
        facts.apply_changes(access, connection, {image_id: {"patient": kept.code} for image_id in moved})
        connection.execute(delete(lesions).filter_by(patient_id=duplicate.id))
        connection.execute(delete(patients).filter_by(id=duplicate.id))
        consents = kept.research_consent and duplicate.research_consent
        connection.execute(update(patients).filter_by(id=kept.id).values(research_consent=consents))
    return get_patient(access, patient_id)


def _read(access: Access, *conditions: ColumnElement[bool]) -> list[Patient]:
    visits = visits_where(images.c.patient_id == patients.c.id)
    query = select(*patients.c["id", "code", "research_consent"], visits).join_from(patients, visits, true())
    query = query.where(access.owns(patients), *conditions)
    with access.reading() as connection:
        return [Patient(**row) for row in connection.execute(query.order_by(*_ORDER).limit(_PAGE + 1)).mappings()]
