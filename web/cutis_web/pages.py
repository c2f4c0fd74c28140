"""The portal's pages. They only read; their forms send changes to the API."""

from typing import get_args

from apiflask import APIBlueprint
from flask import render_template, request
from markupsafe import Markup
from pydantic import Field

from cutis.concerns import Status
from cutis.errors import CutisError
from cutis.features.catalogue import FEATURES
from cutis.features.stolz import CUT_OFFS, Structure
from cutis.intake.limits import MAX_FILE_BYTES
from cutis.models.classes import CLASSES
from cutis.schemas import RANGE_FIELDS, Id, ImageQuery, Input, LesionQuery, StatisticsQuery, StudyQuery
from cutis.services import clinics, downloads, lesions, search, statistics, stolz, studies
from cutis_web.queries import query
from cutis_web.security import access

blueprint = APIBlueprint("pages", __name__, enable_openapi=False)
_GALLERY = 48


class GalleryQuery(Input):
    status: Status | None = None
    feature: str = Field("area_px", pattern=f"^({'|'.join(RANGE_FIELDS)})$")
    least: float | None = None
    most: float | None = None
    after: Id | None = None


@blueprint.get("/")
def home() -> str:
    page = studies.list_studies(access(), query(StudyQuery))
    return render_template("studies.html", page=page, max_file_bytes=MAX_FILE_BYTES)


@blueprint.get("/studies/<int:study_id>")
def study(study_id: int) -> str:
    asked = query(GalleryQuery)
    selection: dict[str, object] = {"study_id": study_id, "status": asked.status}
    selection |= {f"{asked.feature}_min": asked.least, f"{asked.feature}_max": asked.most}
    return render_template(
        "study.html",
        study=studies.get_study(access(), study_id),
        page=search.find_images(
            access(), ImageQuery.model_validate(selection | {"after": asked.after, "limit": _GALLERY})
        ),
        asked=asked,
        selection=selection,
        max_file_bytes=MAX_FILE_BYTES,
    )


@blueprint.get("/images/<int:image_id>")
def image(image_id: int) -> str:
    found = search.get_image(access(), image_id)
    return render_template(
        "image.html",
        image=found,
        versions=search.list_versions(access(), image_id).versions,
        stolz=stolz.current_score(access(), found),
        why_no_stolz=stolz.why_not_scorable(found),
        structures=get_args(Structure),
        cut_offs=CUT_OFFS,
        classes=CLASSES,
    )


@blueprint.get("/lesions")
def lesion_list() -> str:
    return render_template("lesions.html", page=lesions.list_lesions(access(), query(LesionQuery)))


@blueprint.get("/lesions/<int:lesion_id>")
def lesion(lesion_id: int) -> str:
    return render_template("lesion.html", history=lesions.get_history(access(), lesion_id))


@blueprint.get("/statistics")
def compare_groups() -> str:
    asked = query(StatisticsQuery, group_by="diagnosis", features="asymmetry")
    columns, _ = downloads.result_rows(access(), asked)
    report = problem = None
    if "group_by" in request.args:
        try:
            report = Markup(statistics.report_fragment(access(), asked))
        except CutisError as error:
            problem = str(error)
    return render_template(
        "statistics.html",
        asked=asked,
        selection=asked.model_dump(exclude_none=True, exclude={"group_by", "features", "all_images"}),
        study=studies.get_study(access(), asked.study_id) if asked.study_id else None,
        columns=[(name, name) for name in columns if name not in FEATURES or FEATURES[name].unit.startswith("of ")],
        report=report,
        problem=problem,
    )


@blueprint.get("/settings")
def settings() -> str:
    return render_template(
        "settings.html", settings=clinics.get_settings(access()), devices=clinics.list_devices(access()).devices
    )
