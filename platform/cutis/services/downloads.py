"""Files made from stored results: the table, masks and pictures. Large ones are streamed."""

import datetime
import stat
from collections.abc import Iterator
from functools import cache
from typing import Literal

import numpy as np
from sqlalchemy import func, select
from stream_zip import NO_COMPRESSION_64, stream_zip

from cutis.arrays import Pixels
from cutis.errors import NotFoundError
from cutis.exports.masks import decode_mask, encode_mask
from cutis.exports.pictures import PREVIEW_SIDE, View, decode_jpeg, explanation_picture, heat_map_picture
from cutis.exports.table import CONTENT, Row, csv_chunks, extra_column, result_columns
from cutis.features.catalogue import FEATURES
from cutis.intake.names import heat_map_name, mask_names
from cutis.schemas import Selection
from cutis.services import search, uploads
from cutis.services.access import Access
from cutis.storage.objects import original_key, preview_key
from cutis.storage.tables import estimates, image_extras, images, masks, measurements, studies

Picture = Literal[View, "photo", "heat-map"]
_THUMBNAIL_SIDE = 400
_MASK_CELLS = (
    *images.c["id", "study_id", "file", "sha256", "width_px", "height_px"],
    masks.c.png,
    estimates.c.heat_map,
)


def result_rows(access: Access, selection: Selection) -> tuple[list[str], Iterator[Row]]:
    """The columns and rows of results.csv. A selection across studies gets a `study` column too."""
    chosen = search.selected(access, selection, images.c.id)
    with access.reading() as connection:
        if selection.study_id is not None:
            access.require(connection, studies, selection.study_id, "study")
        titles = connection.scalars(select(image_extras.c.title).distinct().where(image_extras.c.image_id.in_(chosen)))
        classified = connection.scalar(search.selected(access, selection, func.count(estimates.c.id)))
        columns = result_columns(bool(classified), titles, with_study=selection.study_id is None)
    ours = result_columns(classified=True, with_study=True)

    def exported(row: search.Cells) -> Row:
        extras = {extra_column(title): value for title, value in (row["extras"] or {}).items()}
        return {name: row[name] for name in ours} | extras | {CONTENT: row["sha256"]}

    return columns, map(exported, search.all_rows(access, selection))


def results_csv(access: Access, selection: Selection) -> Iterator[bytes]:
    return csv_chunks(*result_rows(access, selection))


def masks_zip(access: Access, selection: Selection) -> Iterator[bytes]:
    """Laid out as `cutis analyze` writes them; across studies, in a folder for each."""

    @cache
    def names(study_id: int) -> dict[str, str]:
        return mask_names(uploads.manifest(access, study_id).files)

    def files() -> Iterator[tuple[str, bytes]]:
        for row in search.all_rows(access, selection, _MASK_CELLS, page=200):
            # A file that arrived after the names were settled belongs to the next download.
            if row["png"] and (name := names(row["study_id"]).get(row["file"])):
                name = name if selection.study_id else f"study-{row['study_id']}/{name}"
                yield f"masks/{name}", _full_size_mask(row)
                if row["heat_map"]:
                    yield f"heat_maps/{heat_map_name(name)}", _heat_map(access, row)

    if selection.study_id is not None:
        names(selection.study_id)
    now = datetime.datetime.now(datetime.UTC)
    return iter(stream_zip((name, now, stat.S_IFREG | 0o644, NO_COMPRESSION_64, [data]) for name, data in files()))


def mask_png(access: Access, image_id: int) -> bytes:
    return _full_size_mask(_analysed(access, image_id))


def original(access: Access, image_id: int) -> tuple[str, Iterator[bytes]]:
    """The file's name, and its content byte for byte."""
    row = search.get_cells(access, image_id, images.c.file, images.c.sha256)
    if row["sha256"] is None:
        raise NotFoundError("This file was never received.")
    return row["file"], access.servers.objects.stream(original_key(access.clinic_id, row["sha256"]))


def picture(access: Access, image_id: int, kind: Picture, thumbnail: bool) -> bytes:
    row = _analysed(access, image_id)
    if kind == "photo":
        return access.servers.objects.get(preview_key(access.clinic_id, row["sha256"]))
    if kind == "heat-map":
        return _heat_map(access, row)
    features = search.filled(row, FEATURES)
    side = _THUMBNAIL_SIDE if thumbnail else PREVIEW_SIDE
    return explanation_picture(kind, _preview(access, row), decode_mask(row["png"]), features, side)


def _analysed(access: Access, image_id: int) -> search.Cells:
    row = search.get_cells(access, image_id, *_MASK_CELLS, *measurements.c[tuple(FEATURES)])
    if row["png"] is None:
        raise NotFoundError("This image has no outline: it is still waiting, or was rejected.")
    return row


def _full_size_mask(row: search.Cells) -> bytes:
    return encode_mask(decode_mask(row["png"]), (row["width_px"], row["height_px"]))


def _preview(access: Access, row: search.Cells) -> Pixels:
    return decode_jpeg(access.servers.objects.get(preview_key(access.clinic_id, row["sha256"])))


def _heat_map(access: Access, row: search.Cells) -> bytes:
    if not row["heat_map"]:
        raise NotFoundError("This image was not classified.")
    return heat_map_picture(_preview(access, row), np.array(row["heat_map"], np.float32))
