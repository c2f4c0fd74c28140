"""Text tables and workbooks become rows of text cells, from the header down."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice

import charset_normalizer
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from cutis.errors import CutisError
from cutis.intake.entries import ZIP_ERRORS
from cutis.intake.limits import MAX_SHEET_BYTES, MAX_SHEET_COLUMNS, MAX_SHEET_ROWS, MAX_WORKBOOK_CELLS

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
_LONGEST_TITLE = 200
_WORKBOOK_EXPANSION = 8
_ODS_MERGED_ROWS = re.compile(rb'number-rows-spanned="(?!1")')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^/>]*>')


class NoHeaderError(CutisError):
    """No row looks like the header that the caller wants."""


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[tuple[int, list[str]]]
    """Each with the number that a spreadsheet shows for it, and as long as the header. No empty ones."""


def read_table(content: bytes, header_score: Callable[[list[str]], int], missing_header: str) -> Table:
    """The table under the row that scores best as a header, over all separators or worksheets; 0 means not one."""
    if len(content) > MAX_SHEET_BYTES:
        raise CutisError(f"The sheet is larger than {MAX_SHEET_BYTES // 2**20} MB. Split it.")
    readings = _worksheets(content) if content.startswith(_WORKBOOK_SIGNATURES) else _text_readings(content)
    best: tuple[int, int, Callable[[], Iterable[list[str]]]] | None = None
    for reading in readings:
        # The wrong separator may well trip the parser; the right one's errors come again below.
        with suppress(csv.Error):
            for index, cells in enumerate(islice(reading(), _HEADER_WITHIN)):
                if (score := header_score(cells)) > (best[0] if best else 0):
                    best = score, index, reading
    if best is None:
        raise NoHeaderError(missing_header)
    try:
        return _table(islice(enumerate(best[2](), 1), best[1], None))
    except csv.Error as error:
        raise CutisError(f"The sheet cannot be read ({error}). Look for a stray quotation mark.") from error


def _table(numbered: Iterator[tuple[int, list[str]]]) -> Table:
    _, header = next(numbered)
    while not header[-1]:
        header.pop()
    if len(header) > MAX_SHEET_COLUMNS:
        raise CutisError(f"The sheet has more than {MAX_SHEET_COLUMNS} columns.")
    if max(map(len, header)) > _LONGEST_TITLE:
        raise CutisError(f"A column's title is longer than {_LONGEST_TITLE} characters.")
    rows = []
    for number, cells in numbered:
        if any(cells[len(header) :]):
            raise CutisError(f"Row {number} has more cells than the header. Quote cells that hold the separator.")
        if any(cells) and cells[: len(header)] != header:
            rows.append((number, (cells + [""] * len(header))[: len(header)]))
        if len(rows) > MAX_SHEET_ROWS:
            raise CutisError(f"The sheet has more than {MAX_SHEET_ROWS:,} rows. Split it.")
    return Table(header, rows)


def _text_readings(content: bytes) -> Iterator[Callable[[], Iterable[list[str]]]]:
    match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
    if match is None:
        raise CutisError("The sheet is not text or a workbook. Save it as CSV UTF-8 or as xlsx.")
    text = str(match).rstrip("\x1a")
    for separator in _SEPARATORS:

        def rows(separator: str = separator) -> Iterable[list[str]]:
            lines = io.StringIO(text, newline="")
            return map(_texts, csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))

        yield rows


def _worksheets(content: bytes) -> Iterator[Callable[[], Iterable[list[str]]]]:
    try:
        is_ods = False
        if content.startswith(b"PK"):
            _check_extent(package := zipfile.ZipFile(io.BytesIO(content)))
            is_ods = "content.xml" in package.namelist()
            # The reader cannot see an ods's merged cells, so all but their first rows would lose the value.
            if is_ods and _ODS_MERGED_ROWS.search(package.read("content.xml")):
                raise CutisError("The sheet has cells merged over several rows. Save it as xlsx.")
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in workbook.sheet_names]
    except (CalamineError, *ZIP_ERRORS) as error:
        raise CutisError("The workbook is damaged or has a password. Save it again as xlsx or CSV.") from error
    for sheet in sheets:
        if sheet.height:
            yield partial(_unmerged, sheet, [] if is_ods else sheet.merged_cell_ranges or [])


def _check_extent(workbook: zipfile.ZipFile) -> None:
    """The reader holds every cell up to the farthest filled one, so one stray cell can take gigabytes."""
    if sum(part.file_size for part in workbook.infolist()) > _WORKBOOK_EXPANSION * MAX_SHEET_BYTES:
        raise CutisError("The workbook is too large once unpacked. Save the one sheet as CSV.")
    cells = 0
    for name in (name for name in workbook.namelist() if name.startswith("xl/worksheets/")):
        letters, rows = "", 0
        with workbook.open(name) as part:
            while piece := part.read(2**20):
                if found := _FILLED_CELL.findall(piece):
                    letters = max(letters, *{one.decode() for one, _ in found}, key=lambda text: (len(text), text))
                    rows = max(rows, int(found[-1][1]))
        cells += rows * sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters)))
        if cells > MAX_WORKBOOK_CELLS:
            raise CutisError(
                f"The workbook reaches to column {letters}, row {rows:,}. Clear stray cells, or save as CSV."
            )


def _unmerged(sheet: CalamineSheet, merged: list[tuple[tuple[int, int], tuple[int, int]]]) -> Iterator[list[str]]:
    """A cell merged downwards, such as one patient over several images, fills each of its rows."""
    left = sheet.start[1] if sheet.start else 0
    reach = {(top, column - left): bottom for (top, column), (bottom, _) in merged}
    carried: dict[int, tuple[str, int]] = {}
    for number, cells in enumerate(map(_texts, sheet.iter_rows())):
        for column, (text, last) in carried.items():
            if number <= last and any(cells):
                cells[column] = text
        if reach:
            carried |= {at: (text, reach[number, at]) for at, text in enumerate(cells) if (number, at) in reach}
        yield cells


def _texts(cells: Sequence[object]) -> list[str]:
    whole = (int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells)
    return [str(cell).replace("\x00", "").strip() for cell in whole]
