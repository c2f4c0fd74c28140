"""The comparison of groups, on any stored selection.

SciPy and matplotlib load on first use: they are large, and most web processes never need them.
"""

from typing import TYPE_CHECKING

from cutis.evaluation.results_file import find_column
from cutis.schemas.search import StatisticsQuery
from cutis.services import result_tables
from cutis.services.access import Access

if TYPE_CHECKING:
    from cutis.evaluation.cohorts import Cohorts


def compare_selection(access: Access, query: StatisticsQuery) -> "Cohorts":
    from cutis.evaluation.cohorts import compare_groups

    columns, rows = result_tables.result_rows(access, query)
    features = query.features.replace(",", " ").split()
    return compare_groups(rows, find_column(columns, query.group_by), features, query.all_images)


def whole_report(access: Access, query: StatisticsQuery) -> str:
    from cutis.evaluation.cohort_report import report_html

    return report_html(compare_selection(access, query))


def report_fragment(access: Access, query: StatisticsQuery) -> str:
    """The usual features in a table, and the one in `query` in detail, as HTML for a page."""
    from cutis.evaluation.cohort_report import report_html
    from cutis.evaluation.cohorts import DEFAULT_FEATURES

    wider = query.model_copy(update={"features": ",".join((*DEFAULT_FEATURES, query.features))})
    return report_html(compare_selection(access, wider), [query.features], whole_page=False)
