"""The stage that pairs a reference mask with its image, and scores the outline against it."""

from collections import defaultdict
from typing import Any

from sqlalchemy import Row, delete, select, update
from sqlalchemy.dialects.postgresql import insert

from cutis.concerns import Status
from cutis.errors import NotFoundError, RejectedImageError
from cutis.exports.masks import decode_mask, encode_mask
from cutis.grids import resize_mask, size_of
from cutis.intake.masks import read_mask
from cutis.intake.pairing import IMAGE_REJECTED, UNPAIRED, pair_masks
from cutis.segmentation.overlap import overlap_scores
from cutis.services import ledger
from cutis.services.chunks import Chunk
from cutis.storage.tables import ABSORBED, images, jobs, masks, overlaps

_WAIT_SECONDS = 20
"""For an image that is still being analysed. Its result ends the wait at once."""


def compare(chunk: Chunk) -> None:
    rows = chunk.rows()
    namesakes = _namesakes(chunk, rows)
    scored, waiting = {}, []
    for row in rows:
        photos = {one.file: one for one in namesakes[row.study_id, row.stem] if one.role == "photo"}
        if any(one.status == Status.PENDING for one in photos.values()):
            waiting.append(row.id)
            continue
        pairs = pair_masks(photos, (one.file for one in namesakes[row.study_id, row.stem] if one.role == "mask"))
        try:
            scored[row.id] = _score(
                chunk, row, next((photos[n] for n, mask in pairs.items() if mask == row.file), None)
            )
        except (RejectedImageError, NotFoundError) as error:
            chunk.rejections[row.id] = str(error)

    with chunk.committing() as (connection, held):
        later = ledger.AFRESH | {"lease_until": ledger.after(_WAIT_SECONDS)}
        connection.execute(update(jobs).where(chunk.claim.held, jobs.c.image_id.in_(waiting)).values(later))
        done = held.intersection(scored)
        targets = [scored[key]["mask_id"] for key in done]
        unpaired = select(images.c.id).where(ledger.among(chunk.rejections), images.c.status == Status.REJECTED)
        connection.execute(delete(overlaps).where(overlaps.c.mask_id.in_(targets) | overlaps.c.source_id.in_(unpaired)))
        if done:
            connection.execute(insert(overlaps), [scored[key] for key in done])
        connection.execute(update(images).where(ledger.among(done)).values(status=ABSORBED))
        connection.execute(delete(jobs).where(chunk.claim.held))


def _namesakes(chunk: Chunk, rows: list[Row[Any]]) -> dict[tuple[int, str], list[Row[Any]]]:
    """No file with another stem bears on a pairing."""
    query = (
        select(*images.c["study_id", "stem", "file", "role", "status", "width_px", "height_px"])
        .add_columns(masks.c.id.label("mask_id"), masks.c.png)
        .outerjoin_from(images, masks, (masks.c.image_id == images.c.id) & masks.c.is_current)
        .where(images.c.clinic_id == chunk.clinic_id, images.c.study_id.in_({row.study_id for row in rows}))
        .where(images.c.stem.in_({row.stem for row in rows}))
    )
    found = defaultdict(list)
    with chunk.servers.database.clinic(chunk.clinic_id) as connection:
        for one in connection.execute(query):
            found[one.study_id, one.stem].append(one)
    return found


def _score(chunk: Chunk, source: Row[Any], photo: Row[Any] | None) -> dict[str, object]:
    if photo is None or photo.png is None:
        raise RejectedImageError(IMAGE_REJECTED if photo else UNPAIRED)
    size, outline = (photo.width_px, photo.height_px), decode_mask(photo.png)
    reference = read_mask(chunk.original(source), size)
    return {
        "clinic_id": chunk.clinic_id,
        "mask_id": photo.mask_id,
        "source_id": source.id,
        "reference_mask": source.file,
        "png": encode_mask(resize_mask(reference, size_of(outline))),
        **overlap_scores(resize_mask(outline, size), reference),
    }
