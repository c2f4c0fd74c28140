from apiflask import APIBlueprint
from flask import render_template

from cutis.schemas.patients import LesionQuery, PatientQuery
from cutis.schemas.search import ImageQuery
from cutis.services import lesions, patients, search
from cutis_web.queries import GALLERY, query
from cutis_web.security import access

blueprint = APIBlueprint("patient_pages", __name__, enable_openapi=False)


@blueprint.get("/patients")
def patient_list() -> str:
    return render_template("patients.html", page=patients.list_patients(access(), query(PatientQuery)))


@blueprint.get("/patients/<int:patient_id>")
def patient(patient_id: int) -> str:
    asked = query(ImageQuery, sort="date", descending=True, limit=GALLERY)
    return render_template(
        "patient.html",
        patient=patients.get_patient(access(), patient_id),
        lesions=lesions.list_lesions(access(), LesionQuery(patient_id=patient_id)),
        page=search.find_images(access(), asked),
    )


@blueprint.get("/lesions")
def lesion_list() -> str:
    return render_template("lesions.html", page=lesions.list_lesions(access(), query(LesionQuery)))


@blueprint.get("/lesions/<int:lesion_id>")
def lesion(lesion_id: int) -> str:
    return render_template("lesion.html", history=lesions.get_history(access(), lesion_id))
