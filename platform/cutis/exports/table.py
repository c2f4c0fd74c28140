"""results.csv: one definition of its columns and cells for `cutis analyze` and the platform."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping

from cutis.features.catalogue import FEATURES
from cutis.intake.facts import Facts
from cutis.intake.names import column_key
from cutis.models.classes import PROBABILITY_COLUMNS
from cutis.segmentation.overlap import SCORES

Row = Mapping[str, object]
CONTENT = " content"
"""A row's key for its file's hash, where that is known. It is not exported, and no sheet's title can equal it."""

_COLUMNS = (
    *("file", "status", "reason", "duplicate_of", "confidence", "width_px", "height_px"),
    *FEATURES,
    *Facts.model_fields,
    *("calibration", "model", "feature_version", "review", "reviewer"),
)
_COMPARED = ("reference_mask", *SCORES)
_RESERVED = frozenset(map(column_key, (*_COLUMNS, *PROBABILITY_COLUMNS, *_COMPARED, "study")))
FORMULA = re.compile(r"^(?=[-=+@\t\r])(?![-+][0-9]+([.,][0-9]+)?\Z)")
"""The start of text that a spreadsheet would run. PostgreSQL reads this pattern the same way."""
_FLUSH_CHARACTERS = 2**16


def result_columns(
    extra_titles: Iterable[str] = (), *, classified: bool = False, compared: bool = False, with_study: bool = False
) -> list[str]:
    optional = [*PROBABILITY_COLUMNS * classified, *_COMPARED * compared, *("study",) * with_study]
    return [*_COLUMNS, *optional, *sorted(map(extra_column, extra_titles))]


def extra_column(title: str) -> str:
    """A sheet's own column keeps its title, unless that would pass for one of ours."""
    return f"sheet_{title}" if re.sub("^(sheet)+", "", column_key(title)) in _RESERVED else title


def csv_chunks(columns: list[str], rows: Iterable[Row]) -> Iterator[bytes]:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    for row in rows:
        writer.writerow(map(_cell, map(row.get, columns)))
        if text.tell() > _FLUSH_CHARACTERS:
            yield text.getvalue().encode()
            text.seek(0)
            text.truncate()
    yield text.getvalue().encode()


def _cell(value: object) -> object:
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, str) and FORMULA.match(value):
        return f"'{value}"
    return value
