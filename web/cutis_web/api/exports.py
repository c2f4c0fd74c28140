from apiflask import APIBlueprint
from flask import Response

from cutis.evaluation.cohort_figures import CohortReport
from cutis.schemas import Selection, StatisticsQuery
from cutis.services import downloads, statistics
from cutis_web.api.files import attachment, described
from cutis_web.security import access

blueprint = APIBlueprint("exports", __name__)


@blueprint.get("/exports/results.csv")
@blueprint.input(Selection, location="query")
@blueprint.doc(responses=described("text/csv"))
def export_results(query_data: Selection) -> Response:
    """Get a selection's results, as cutis analyze writes them"""
    return attachment(downloads.results_csv(access(), query_data), "results.csv", "text/csv")


@blueprint.get("/exports/masks.zip")
@blueprint.input(Selection, location="query")
@blueprint.doc(responses=described("application/zip"))
def export_masks(query_data: Selection) -> Response:
    """Get a selection's masks"""
    return attachment(downloads.masks_zip(access(), query_data), "masks.zip", "application/zip")


@blueprint.get("/statistics")
@blueprint.input(StatisticsQuery, location="query")
@blueprint.output(CohortReport)
def compare_groups(query_data: StatisticsQuery) -> CohortReport:
    """Test whether a selection's measurements differ between groups"""
    return statistics.compare_selection(access(), query_data).report


@blueprint.get("/exports/statistics.html")
@blueprint.input(StatisticsQuery, location="query")
@blueprint.doc(responses=described("text/html"))
def export_statistics(query_data: StatisticsQuery) -> Response:
    """Get that comparison as a report with box plots"""
    return attachment(statistics.whole_report(access(), query_data).encode(), "statistics.html", "text/html")
