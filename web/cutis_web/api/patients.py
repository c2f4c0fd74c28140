from apiflask import APIBlueprint

from cutis.schemas.base import Erased
from cutis.schemas.patients import (
    Consent,
    Diagnosis,
    LesionHistory,
    LesionPage,
    LesionQuery,
    Merge,
    Patient,
    PatientPage,
    PatientQuery,
)
from cutis.services import erasure, lesions, patients
from cutis_web.security import access

blueprint = APIBlueprint("patients", __name__)


@blueprint.get("/lesions")
@blueprint.input(LesionQuery, location="query")
@blueprint.output(LesionPage)
def list_lesions(query_data: LesionQuery) -> LesionPage:
    """List lesions"""
    return lesions.list_lesions(access(), query_data)


@blueprint.get("/lesions/<int:lesion_id>")
@blueprint.output(LesionHistory)
def get_history(lesion_id: int) -> LesionHistory:
    """Get a lesion's images and its change from visit to visit"""
    return lesions.get_history(access(), lesion_id)


@blueprint.put("/lesions/<int:lesion_id>/diagnosis")
@blueprint.input(Diagnosis)
@blueprint.output(LesionHistory)
def set_diagnosis(lesion_id: int, json_data: Diagnosis) -> LesionHistory:
    """Enter the clinic's diagnosis, with its basis, on every image of a lesion"""
    return lesions.set_diagnosis(access(), lesion_id, json_data)


@blueprint.get("/patients")
@blueprint.input(PatientQuery, location="query")
@blueprint.output(PatientPage)
def list_patients(query_data: PatientQuery) -> PatientPage:
    """List patients by code"""
    return patients.list_patients(access(), query_data)


@blueprint.get("/patients/<int:patient_id>")
@blueprint.output(Patient)
def get_patient(patient_id: int) -> Patient:
    """Get a patient"""
    return patients.get_patient(access(), patient_id)


@blueprint.patch("/patients/<int:patient_id>")
@blueprint.input(Consent)
@blueprint.output(Patient)
def set_consent(patient_id: int, json_data: Consent) -> Patient:
    """Record whether a patient consents to research"""
    return patients.set_consent(access(), patient_id, json_data.research_consent)


@blueprint.post("/patients/<int:patient_id>/merge")
@blueprint.input(Merge)
@blueprint.output(Patient)
def merge(patient_id: int, json_data: Merge) -> Patient:
    """Merge a duplicate record into this patient"""
    return patients.merge(access(), patient_id, json_data.duplicate)


@blueprint.delete("/patients/<int:patient_id>")
@blueprint.output(Erased)
def erase_patient(patient_id: int) -> Erased:
    """Erase a patient with all their images, as an administrator"""
    return erasure.erase_patient(access(), patient_id)
