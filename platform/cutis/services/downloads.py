"""A selection's masks and images, streamed: as PNG files, COCO, DICOM, or a data set for research."""

import datetime
import secrets
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement
from stream_zip import NO_COMPRESSION_64, stream_zip

from cutis.arrays import Mask
from cutis.concerns import Concern, Status
from cutis.exports.coco import coco_chunks
from cutis.exports.masks import decode_mask
from cutis.exports.pictures import encode_jpeg
from cutis.exports.table import csv_chunks
from cutis.features.catalogue import FEATURES
from cutis.grids import resize_mask
from cutis.intake.names import heat_map_name, mask_names
from cutis.models.classes import class_named
from cutis.schemas.search import Selection
from cutis.services import pictures, search, studies
from cutis.services.access import Access
from cutis.storage.tables import images, masks, measurements, patients

Files = Iterable[tuple[str, bytes]]
_SHARED = ("sex", "skin_type", "image_type", "mm_per_pixel", *FEATURES)
_RESEARCH_COLUMNS = ["image", "patient", "lesion", "day", "age", "dx", "review", *_SHARED]
_OLDEST = 90


def masks_zip(access: Access, selection: Selection) -> Iterator[bytes]:
    """Laid out as `cutis analyze` writes them; across studies, in a folder for each."""
    rows = _named(access, selection)

    def files() -> Files:
        # Enlarging and packing the masks is nearly all of the work, and OpenCV does it without Python's lock.
        with ThreadPoolExecutor(2) as threads:
            while some := list(islice(rows, 50)):
                pngs = threads.map(pictures.full_size_mask, (row for _, row in some))
                for (name, row), png in zip(some, pngs, strict=True):
                    yield f"masks/{name}", png
                    if row["heat_map"]:
                        yield f"heat_maps/{heat_map_name(name)}", pictures.heat_map(access, row)

    return _zipped(files())


def coco_json(access: Access, selection: Selection) -> Iterator[bytes]:
    rows = _outlined(access, selection)
    return coco_chunks((row["id"], _in_folder(selection, row, row["file"]), _mask(row)) for row in rows)


def dicom_zip(access: Access, selection: Selection) -> Iterator[bytes]:
    from cutis.exports.dicom_seg import Subject, dicom_pair

    cells = (images.c.date, patients.c.code.label("patient"), measurements.c.mm_per_pixel, masks.c.model)
    rows, secret = _named(access, selection, *cells), access.servers.settings.secret_key.get_secret_value()

    def files() -> Files:
        for name, row in rows:
            visit = f"{access.clinic_id} {row['study_id']} {row['date']} {row['patient'] or ('image', row['id'])}"
            subject = Subject(visit, row["patient"], row["date"], row["mm_per_pixel"], row["model"])
            image, segmentation = dicom_pair(pictures.original_pixels(access, row), _mask(row), subject, secret)
            stem = name.removesuffix("_segmentation.png")
            yield from ((f"images/{stem}.dcm", image), (f"segmentations/{stem}.dcm", segmentation))

    return _zipped(files())


def research_zip(access: Access, selection: Selection) -> Iterator[bytes]:
    """Consenting patients only, under names drawn for this export, with no dates and none of the clinic's text."""
    facts = images.c["patient_id", "lesion_id", "date", "age", "diagnosis", *_SHARED[:3]]
    rows = _outlined(access, selection, patients.c.research_consent, *facts, *measurements.c["concerns", *_SHARED[3:]])
    alias: defaultdict[object, str] = defaultdict(lambda: secrets.token_hex(8))
    first_seen: dict[int, datetime.date] = {}

    def labels(row: search.Cells) -> dict[str, object]:
        return {
            "image": alias["image", row["id"]],
            "patient": alias["patient", row["patient_id"]],
            "lesion": row["lesion_id"] and alias["lesion", row["lesion_id"]],
            "day": row["date"] and (row["date"] - first_seen.setdefault(row["patient_id"], row["date"])).days,
            "age": row["age"] and min(int(row["age"]), _OLDEST),
            "dx": class_named(row["diagnosis"] or ""),
            "review": row["review"] or "unreviewed",
            **{name: row[name] for name in _SHARED},
        }

    def files() -> Files:
        lines = []
        for row in filter(_may_be_shared, rows):
            _, line = b"".join(csv_chunks(_RESEARCH_COLUMNS, [labels(row)])).split(b"\n", 1)
            lines.append(line)
            yield f"images/{alias['image', row['id']]}.jpg", encode_jpeg(pictures.original_pixels(access, row), 97)
            yield f"masks/{alias['image', row['id']]}_segmentation.png", pictures.full_size_mask(row)
        yield "labels.csv", b"".join([*csv_chunks(_RESEARCH_COLUMNS, ()), *sorted(lines)])

    return _zipped(files())


def _may_be_shared(row: search.Cells) -> bool:
    """Not a photographed label or letter, and not a phone photo, which may show a face, until a person has seen it."""
    doubts = {Concern.NOT_SKIN, Concern.NO_LESION, Concern.TOO_SMALL}
    doubts |= set() if row["review"] else {Concern.NOT_DERMOSCOPIC, Concern.UNFAMILIAR, Concern.NO_CONFIDENCE}
    return bool(row["research_consent"]) and row["status"] != Status.PENDING and doubts.isdisjoint(row["concerns"])


def _outlined(access: Access, selection: Selection, *cells: ColumnElement[Any]) -> Iterator[search.Cells]:
    if selection.study_id is not None:
        studies.get_study(access, selection.study_id)  # Before the answer starts, while it can still be a 404.
    rows = search.all_rows(access, selection, (*pictures.MASK_CELLS, images.c.review, *cells), page=200)
    return (row for row in rows if row["png"] and Status.REJECTED not in (row["status"], row["review"]))


def _named(access: Access, selection: Selection, *cells: ColumnElement[Any]) -> Iterator[tuple[str, search.Cells]]:
    """Each with its mask's name. A file that arrived after the names were settled belongs to the next download."""

    @lru_cache(maxsize=1)
    def names(study_id: int) -> dict[str, str]:
        return mask_names(search.photo_names(access, study_id))

    rows = _outlined(access, selection, *cells)
    return (
        (_in_folder(selection, row, name), row) for row in rows if (name := names(row["study_id"]).get(row["file"]))
    )


def _in_folder(selection: Selection, row: search.Cells, name: str) -> str:
    return name if selection.study_id else f"study-{row['study_id']}/{name}"


def _mask(row: search.Cells) -> Mask:
    return resize_mask(decode_mask(row["png"]), (row["width_px"], row["height_px"]))


def _zipped(files: Files) -> Iterator[bytes]:
    now = datetime.datetime.now(datetime.UTC)
    return iter(stream_zip((name, now, stat.S_IFREG | 0o644, NO_COMPRESSION_64, [data]) for name, data in files))
