from collections.abc import Callable, Iterable

from apiflask import APIBlueprint
from flask import Response

from cutis.evaluation.cohort_figures import CohortReport
from cutis.schemas.search import Selection, StatisticsQuery
from cutis.services import downloads, reports, result_tables, search, statistics
from cutis.services.access import Access
from cutis_web.api.files import attachment, described
from cutis_web.security import access

blueprint = APIBlueprint("exports", __name__)
_WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
EXPORTS: dict[str, tuple[str, str, Callable[[Access, Selection], bytes | Iterable[bytes]]]] = {
    "results.csv": ("CSV", "text/csv", result_tables.results_csv),
    "results.xlsx": ("Excel workbook", _WORKBOOK, result_tables.results_xlsx),
    "results.parquet": ("Parquet", "application/vnd.apache.parquet", result_tables.results_parquet),
    "masks.zip": ("PNG masks", "application/zip", downloads.masks_zip),
    "coco.json": ("COCO JSON", "application/json", downloads.coco_json),
    "dicom.zip": ("DICOM SEG with images", "application/zip", downloads.dicom_zip),
    "report.pdf": ("PDF report", "application/pdf", reports.report_pdf),
    "research.zip": ("Research data set of consenting patients", "application/zip", downloads.research_zip),
}


def _add_export(name: str) -> None:
    words, media_type, make = EXPORTS[name]

    @blueprint.get(f"/exports/{name}", endpoint=name.replace(".", "_"))
    @blueprint.input(Selection, location="query")
    @blueprint.doc(summary=f"Export a selection: {words}", responses=described(media_type))
    def export(query_data: Selection) -> Response:
        search.note_as_seen(access(), query_data)
        return attachment(make(access(), query_data), name, media_type)


for _name in EXPORTS:
    _add_export(_name)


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


@blueprint.get("/studies/<int:study_id>/accuracy.html")
@blueprint.doc(responses=described("text/html"))
def export_accuracy(study_id: int) -> Response:
    """Get the report on a study's outlines against its reference masks"""
    return attachment(reports.accuracy_report(access(), study_id, True).encode(), "accuracy.html", "text/html")
