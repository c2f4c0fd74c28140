"""One image's files: its original, its masks, and pictures of it."""

import threading
from collections.abc import Iterator
from typing import Literal

import numpy as np
from sqlalchemy import select

from cutis.arrays import Pixels
from cutis.errors import NotFoundError
from cutis.exports import pictures
from cutis.exports.masks import decode_mask, encode_mask
from cutis.features.catalogue import FEATURES
from cutis.intake.photos import decode
from cutis.services import search
from cutis.services.access import Access
from cutis.storage.objects import original_key, preview_key
from cutis.storage.tables import estimates, images, masks, measurements

Picture = Literal[pictures.View, "photo", "heat-map", "regions"]
MASK_CELLS = (
    *images.c["id", "study_id", "file", "sha256", "status", "width_px", "height_px"],
    masks.c.png,
    estimates.c.heat_map,
)
_THUMBNAIL_SIDE, _LARGE_SIDE = 400, 2048
# A large original takes hundreds of megabytes to decode, and the portal has many threads.
_DECODING = threading.Lock()


def original(access: Access, image_id: int) -> tuple[str, Iterator[bytes]]:
    """The file's name, and its content byte for byte."""
    row = search.get_cells(access, image_id, images.c.file, images.c.sha256)
    if row["sha256"] is None:
        raise NotFoundError("This file was never received.")
    return row["file"], access.servers.objects.stream(original_key(access.clinic_id, row["sha256"]))


def mask_png(access: Access, image_id: int, version: int | None = None, working: bool = False) -> bytes:
    row = _outlined(access, image_id)
    if version is not None:
        with access.reading() as connection:
            row["png"] = connection.scalar(select(masks.c.png).filter_by(image_id=image_id, version=version))
        if row["png"] is None:
            raise NotFoundError(f"The image has no outline version {version}.")
    return bytes(row["png"]) if working else full_size_mask(row)


def picture(access: Access, image_id: int, kind: Picture, thumbnail: bool = False, large: bool = False) -> bytes:
    row = _outlined(access, image_id)
    if kind == "heat-map":
        return heat_map(access, row)
    side = _THUMBNAIL_SIDE if thumbnail else _LARGE_SIDE if large else pictures.PREVIEW_SIDE
    pixels = original_pixels(access, row, side) if large else preview(access, row, side)
    if kind == "photo":
        return pictures.encode_jpeg(pixels)
    if kind == "regions":
        return pictures.regions_picture(pixels, decode_mask(row["regions_png"] or row["png"]))
    return pictures.explanation_picture(kind, pixels, decode_mask(row["png"]), search.filled(row, FEATURES), side)


def full_size_mask(row: search.Cells) -> bytes:
    return encode_mask(decode_mask(row["png"]), (row["width_px"], row["height_px"]))


def heat_map(access: Access, row: search.Cells) -> bytes:
    if not row["heat_map"]:
        raise NotFoundError("This image was not classified.")
    return pictures.heat_map_picture(preview(access, row), np.array(row["heat_map"], np.float32))


def preview(access: Access, row: search.Cells, side: int = pictures.PREVIEW_SIDE) -> Pixels:
    key = preview_key if pictures.needs_preview((row["width_px"], row["height_px"])) else original_key
    return decode(access.servers.objects.get(key(access.clinic_id, row["sha256"])), side).pixels


def original_pixels(access: Access, row: search.Cells, side: int | None = None) -> Pixels:
    """Upright and in sRGB: at full size, or reduced to no less than `side`."""
    with _DECODING:
        content = access.servers.objects.get(original_key(access.clinic_id, row["sha256"]))
        return decode(content, side or max(row["width_px"], row["height_px"])).pixels


def _outlined(access: Access, image_id: int) -> search.Cells:
    row = search.get_cells(access, image_id, *MASK_CELLS[1:], masks.c.regions_png, *measurements.c[tuple(FEATURES)])
    if row["png"] is None:
        raise NotFoundError("This image has no outline: it is still waiting, or was rejected.")
    return row
