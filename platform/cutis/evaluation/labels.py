"""The tables of labels that come with ISIC, PH2 and HAM10000, under one set of names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from cutis.intake.cells import NoHeaderError, read_table
from cutis.intake.entries import Entry
from cutis.intake.names import IMAGE_SUFFIXES, column_key, split_suffix
from cutis.models.classes import class_named

Labels = dict[str, str]
"""Any of image, dx, diagnosis, patient, lesion, clinic, split and review."""

_TABLE = re.compile(r"(\.(csv|tsv|tab)|_metadata|ph2_dataset\.txt)$", re.IGNORECASE)
_NAMES = {
    **dict.fromkeys(("imageid", "isicid", "imagename", "name", "file"), "image"),
    "patientid": "patient",
    "lesionid": "lesion",
    "dataset": "clinic",
}
_ONE_HOT = {name: name for name in ("mel", "nv", "bcc", "akiec", "ak", "scc", "bkl", "df", "vasc")}
_ONE_HOT |= {"melanoma": "mel", "seborrheickeratosis": "bkl"}
_PH2 = {"0": "common nevus", "1": "atypical nevus", "2": "melanoma"}


def read_labels(entries: Iterable[Entry], shared: Path) -> dict[str, Labels]:
    """By each image's bare name in small letters. `shared` is a table that may lie above a split's folder."""
    tables = [shared.read_bytes()] if shared.is_file() else []
    tables += [entry.read() for entry in entries if _TABLE.search(entry.name)]
    labels: defaultdict[str, Labels] = defaultdict(dict)
    for row in (row for content in tables for row in _rows(content)):
        name = row["image"].casefold().rpartition("/")[2]
        stem, suffix = split_suffix(name)
        labels[stem if suffix in IMAGE_SUFFIXES else name] |= row
    return labels


def _rows(content: bytes) -> Iterator[Labels]:
    try:
        table = read_table(content, lambda cells: len(cells) * ("image" in map(_name, cells)), "")
    except NoHeaderError:
        return
    for _, cells in table.rows:
        row = {_name(title): cell for title, cell in zip(table.header, cells, strict=True) if cell}
        marked = [dx for title, dx in _ONE_HOT.items() if row.get(title) in ("1", "1.0")]
        # ISIC 2017's table has no column for nevi.
        implied = marked[0] if marked else "nv" if "seborrheickeratosis" in row else None
        if diagnosis := row.get("diagnosis") or row.get("dx") or implied or _PH2.get(row.get("clinicaldiagnosis", "")):
            row = {"diagnosis": diagnosis, "dx": class_named(diagnosis) or ""} | row
        if "image" in row:
            yield row


def _name(title: str) -> str:
    return _NAMES.get(column_key(title), column_key(title))
