"""Reads results.csv back, also after a spreadsheet has saved it."""

import math
import re
from collections import Counter
from contextlib import suppress

from cutis.errors import CutisError
from cutis.features.catalogue import FEATURES
from cutis.intake.cells import read_table
from cutis.intake.names import column_key

_OURS = {
    column_key(name): name
    for name in (*FEATURES, "file", "status", "reason", "duplicate_of", "patient", "lesion", "study")
}


def read_results(content: bytes) -> tuple[list[str], list[dict[str, object]]]:
    table = read_table(
        content,
        lambda cells: sum(_OURS.get(column_key(cell)) in FEATURES for cell in cells),
        "The file has no column of measurements. Give a results.csv from cutis analyze or cutis download.",
    )
    columns = [_OURS.get(column_key(title), title) for title in table.header]
    if twice := [name for name, count in Counter(columns).items() if name and count > 1]:
        raise CutisError(f"Two columns could be {twice[0]}. Rename one.")
    rows: list[dict[str, object]] = [
        {
            name: _number(text, number, name) if name in FEATURES else text
            for name, text in zip(columns, cells, strict=True)
            if text
        }
        for number, cells in table.rows
    ]
    return columns, rows


def find_column(columns: list[str], wanted: str) -> str:
    found = [name for name in columns if name == wanted] or [c for c in columns if column_key(c) == column_key(wanted)]
    if not found:
        others = ", ".join(name for name in columns if name not in FEATURES)
        raise CutisError(f"There is no column {wanted}. Besides the measurements there are: {others}.")
    return found[0]


def _number(text: str, row: int, column: str) -> float:
    # Only sizes in pixels reach a thousand, and only there can 12,345 mean two things.
    if FEATURES[column].unit.startswith("px") and re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", text):
        raise CutisError(f'Row {row}, column {column}: "{text}" has a thousands separator. Save numbers without one.')
    with suppress(ValueError):
        if math.isfinite(value := float(text.replace(",", "."))):
            return value
    raise CutisError(f'Row {row}, column {column}: "{text[:60]}" is not a number.')
