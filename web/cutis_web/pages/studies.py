from apiflask import APIBlueprint
from flask import render_template
from markupsafe import Markup

from cutis.schemas.search import ImageQuery
from cutis.schemas.studies import StudyQuery
from cutis.services import clinics, reports, search, studies
from cutis_web.queries import GALLERY, query
from cutis_web.security import access

blueprint = APIBlueprint("studies_pages", __name__, enable_openapi=False)


@blueprint.get("/")
def home() -> str:
    page = studies.list_studies(access(), query(StudyQuery))
    return render_template("studies.html", page=page, methods=clinics.get_settings(access()).choices)


@blueprint.get("/studies/<int:study_id>")
def study(study_id: int) -> str:
    asked = query(ImageQuery, limit=GALLERY)
    return render_template(
        "study.html",
        study=studies.get_study(access(), study_id),
        page=search.find_images(access(), asked),
        asked=asked,
        methods=clinics.get_settings(access()).choices,
        has_references=reports.has_references(access(), study_id),
    )


@blueprint.get("/studies/<int:study_id>/accuracy")
def accuracy(study_id: int) -> str:
    report = Markup(reports.accuracy_report(access(), study_id, whole_page=False))
    return render_template("accuracy.html", study=studies.get_study(access(), study_id), report=report)
