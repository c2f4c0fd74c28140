"""results.csv as an xlsx workbook."""

import datetime
from collections.abc import Iterable
from typing import IO

import xlsxwriter

from cutis.exports.table import Row

MOST_ROWS = 2**20 - 1


def write_workbook(columns: list[str], rows: Iterable[Row], file: IO[bytes]) -> None:
    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as workbook:
        sheet, day = workbook.add_worksheet("Results"), workbook.add_format({"num_format": "yyyy-mm-dd"})
        sheet.freeze_panes(1, 1)
        sheet.set_column(0, len(columns) - 1, 16)
        for place, title in enumerate(columns):
            sheet.write_string(0, place, title)
        for number, row in enumerate(rows, 1):
            for place, value in enumerate(map(row.get, columns)):
                # Never `write`, which takes text that starts with = for a formula.
                if isinstance(value, int | float):
                    sheet.write_number(number, place, value)
                elif isinstance(value, datetime.date):
                    sheet.write_datetime(number, place, value, day)
                elif value:
                    sheet.write_string(number, place, str(value))
