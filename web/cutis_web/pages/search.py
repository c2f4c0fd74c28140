from apiflask import APIBlueprint
from flask import render_template, request
from markupsafe import Markup

from cutis.errors import CutisError
from cutis.exports.table import result_columns
from cutis.features.catalogue import FEATURES
from cutis.schemas.search import ImageQuery, StatisticsQuery
from cutis.services import result_tables, search, statistics, studies
from cutis_web.queries import GALLERY, query
from cutis_web.security import access

blueprint = APIBlueprint("search_pages", __name__, enable_openapi=False)


@blueprint.get("/search")
def find() -> str:
    asked = query(ImageQuery, limit=GALLERY)
    return render_template("search.html", page=search.find_images(access(), asked), asked=asked)


@blueprint.get("/statistics")
def compare_groups() -> str:
    asked = query(StatisticsQuery, group_by="diagnosis", features="asymmetry")
    # Listing the sheets' own columns of a whole clinic would read all of them.
    columns = result_tables.columns_of(access(), asked)[0] if asked.study_id else result_columns(with_study=True)
    report = problem = None
    if "group_by" in request.args:
        try:
            report = Markup(statistics.report_fragment(access(), asked))
        except CutisError as error:
            problem = str(error)
    return render_template(
        "statistics.html",
        asked=asked,
        selection=asked.filters(),
        study=studies.get_study(access(), asked.study_id) if asked.study_id else None,
        columns=[(name, name) for name in columns if name not in FEATURES or FEATURES[name].unit.startswith("of ")],
        report=report,
        problem=problem,
    )
