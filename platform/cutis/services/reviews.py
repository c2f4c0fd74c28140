"""A person's word on an outline. Each is about one version, so two people at once cannot overwrite each other."""

from typing import Any

import cv2
import numpy as np
from sqlalchemy import Connection, Row, delete, insert, literal, select, update

from cutis.concerns import OUTLINE_REJECTED, Concern, Status
from cutis.errors import ConflictError, CutisError
from cutis.exports.masks import decode_mask
from cutis.grids import WORKING_SIDE, fit, resize_mask, size_of
from cutis.intake.masks import read_mask
from cutis.schemas.base import Role
from cutis.schemas.images import Image, ImagePage, NewReview, Pick, Review, ReviewQuery, Reviews
from cutis.schemas.search import ImageQuery, Verdict
from cutis.segmentation.outline import Outline, given_outline, largest_part
from cutis.services import ledger, results, search
from cutis.services.access import Access
from cutis.services.queues import Queue
from cutis.storage.tables import estimates, images, jobs, masks, measurements, reviews, users

_QUEUE = {"status": Status.NEEDS_REVIEW, "sort": "confidence"}


def queue(access: Access, query: ReviewQuery) -> ImagePage:
    if query.after is not None:
        last = search.get_cells(access, query.after, images.c.confidence, *masks.c["author_id", "concerns"])
        if last["confidence"] is None and (last["author_id"] or Concern.PICKED in (last["concerns"] or ())):
            # It was corrected since, and has lost its place. Starting again misses nothing.
            query = query.model_copy(update={"after": None})
    return search.find_images(access, ImageQuery.model_validate(_QUEUE | query.model_dump()))


def list_reviews(access: Access, image_id: int) -> Reviews:
    query = (
        select(
            masks.c.version.label("mask_version"), users.c.login.label("reviewer"), *reviews.c["verdict", "created_at"]
        )
        .join_from(reviews, masks, masks.c.id == reviews.c.mask_id)
        .join(users, users.c.id == reviews.c.reviewer_id)
        .where(access.owns(reviews), masks.c.image_id == image_id)
    )
    with access.reading() as connection:
        access.require(connection, images, image_id, "image")
        return Reviews(
            reviews=[Review(**row) for row in connection.execute(query.order_by(reviews.c.id.desc())).mappings()]
        )


def judge(access: Access, review: NewReview) -> Image:
    this = images.c.id == review.image_id
    with access.writing() as connection:
        seen = _lock(access, connection, review.image_id, review.mask_version)
        # Approving one's own drawing does not make it the model's.
        verdict: Verdict = "corrected" if review.verdict == "approved" and seen.author_id else review.verdict
        _record(access, connection, review.image_id, seen.mask_id, verdict)
        if verdict == "rejected":
            results.store_rejections(connection, {review.image_id: OUTLINE_REJECTED})
            ledger.compare_again(connection, this)
        elif seen.status in (Status.PENDING, Status.REJECTED):
            _measure_again(connection, review.image_id)
        else:
            connection.execute(update(images).where(this).values(status=Status.OK))
    access.servers.queues.wake(Queue.CPU)
    return search.get_image(access, review.image_id)


def correct(access: Access, image_id: int, mask_version: int, content: bytes) -> Image:
    """`content` is a mask of the upright original's size, or of its working copy's."""
    access.insist_on(Role.CLINICIAN)
    image = search.get_image(access, image_id)
    if not (image.width_px and image.height_px):
        raise ConflictError("The image has no outline to correct.")
    drawn, size = read_mask(content), (image.width_px, image.height_px)
    working = fit(size, WORKING_SIDE)
    if size_of(drawn) not in (size, working):
        raise CutisError("The mask must be {} × {} pixels, or {} × {}.".format(*size, *working))
    with access.writing() as connection:
        seen = _lock(access, connection, image_id, mask_version)
        cells = results.mask_cells(given_outline(resize_mask(drawn, working))) | {"author_id": access.account.id}
        _record(access, connection, image_id, _replace(access, connection, image_id, seen, cells), "corrected")
    access.servers.queues.wake(Queue.CPU)
    return search.get_image(access, image_id)


def pick(access: Access, image_id: int, point: Pick) -> Image:
    """Of several lesions that were found in one photograph, the one nearest to the point. It is left for review."""
    with access.writing() as connection:
        seen = _lock(access, connection, image_id, point.mask_version)
        if seen.regions_png is None:
            raise ConflictError("Only one lesion was found in this image. Draw the other one instead.")
        if point.x > seen.width_px or point.y > seen.height_px:
            raise CutisError("The point lies outside the image.")
        regions = decode_mask(seen.regions_png)
        _, parts = cv2.connectedComponents(regions.view(np.uint8))
        rows, columns = np.nonzero(regions)
        scale = regions.shape[1] / seen.width_px
        nearest = np.hypot(columns - point.x * scale, rows - point.y * scale).argmin()
        lesion, _ = largest_part(parts == parts[rows[nearest], columns[nearest]])
        cells = results.mask_cells(Outline(lesion, None, frozenset({Concern.PICKED}), regions))
        _replace(access, connection, image_id, seen, cells | {"model": seen.model, "author_id": seen.author_id})
    access.servers.queues.wake(Queue.CPU)
    return search.get_image(access, image_id)


def _lock(access: Access, connection: Connection, image_id: int, mask_version: int) -> Row[Any]:
    """The image with its current mask, which must be the one that the person saw. An analysis under way ends."""
    this = access.owns(images) & (images.c.id == image_id)
    access.require(connection, images, image_id, "image")
    theirs = ledger.lock_jobs(connection, this)
    connection.execute(select(images.c.id).where(this).with_for_update(key_share=True))
    current = (
        select(*images.c["status", "width_px", "height_px"], masks.c.id.label("mask_id"))
        .add_columns(*masks.c["version", "model", "author_id", "regions_png"])
        .join_from(images, masks, (masks.c.image_id == images.c.id) & masks.c.is_current)
    )
    if (seen := connection.execute(current.where(this)).first()) is None:
        raise ConflictError("The image has no outline to review.")
    if seen.version != mask_version:
        raise ConflictError(
            f"The outline has changed since you opened it, and is now version {seen.version}. Look at that one first."
        )
    connection.execute(delete(jobs).where(theirs))
    return seen


def _replace(access: Access, connection: Connection, image_id: int, seen: Row[Any], cells: dict[str, Any]) -> int:
    """Returns the new mask's id."""
    mask_id = results.add_versions(connection, masks, access.clinic_id, {image_id: cells})[image_id]
    # The classifier never saw the outline, so its estimate still holds.
    kept = [column for column in estimates.c if column.name not in ("id", "mask_id")]
    earlier = select(literal(mask_id), *kept).where(estimates.c.mask_id == seen.mask_id)
    connection.execute(insert(estimates).from_select(["mask_id", *kept], earlier))
    connection.execute(update(measurements).filter_by(image_id=image_id, is_current=True).values(is_current=False))
    connection.execute(update(images).filter_by(id=image_id).values(confidence=None, review=None, reviewer_id=None))
    _measure_again(connection, image_id)
    return mask_id


def _record(access: Access, connection: Connection, image_id: int, mask_id: int, verdict: Verdict) -> None:
    reviewer = {"reviewer_id": access.account.id}
    connection.execute(insert(reviews).values(clinic_id=access.clinic_id, mask_id=mask_id, verdict=verdict, **reviewer))
    connection.execute(update(images).filter_by(id=image_id).values(review=verdict, **reviewer))


def _measure_again(connection: Connection, image_id: int) -> None:
    connection.execute(update(images).filter_by(id=image_id).values(status=Status.PENDING))
    ledger.enqueue(connection, images.c.id == image_id, ledger.Stage.REMEASURE)
