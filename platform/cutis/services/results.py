"""Stores results as new versions. Nothing is overwritten."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, Row, Table, bindparam, case, func, select, update
from sqlalchemy.dialects.postgresql import insert

from cutis.classification.estimate import Estimate
from cutis.concerns import OUTLINE_REJECTED, Status
from cutis.exports.masks import encode_mask
from cutis.exports.rows import measurement_cells
from cutis.features.catalogue import FEATURES
from cutis.pipeline import Pipeline, Result
from cutis.segmentation.outline import Outline
from cutis.storage.tables import estimates, images, masks, measurements


def store_outlines(
    connection: Connection, clinic_id: int, results: Mapping[int, Result], makers: Mapping[int, Pipeline]
) -> None:
    """Both are by image id."""
    rows = {key: mask_cells(result.outline) | {"model": makers[key].method.label} for key, result in results.items()}
    add_versions(connection, masks, clinic_id, rows)
    unreviewed = {"review": None, "reviewer_id": None}
    update_images(connection, {key: {"confidence": row["confidence"], **unreviewed} for key, row in rows.items()})
    store_estimates(connection, clinic_id, {key: one.estimate for key, one in results.items() if one.estimate}, makers)


def store_estimates(
    connection: Connection, clinic_id: int, found: Mapping[int, Estimate], makers: Mapping[int, Pipeline]
) -> None:
    """With each image's current mask, unless that has one."""
    if not found:
        return
    rows = [
        {
            "clinic_id": clinic_id,
            "mask_id": mask_id,
            "model": makers[image_id].classifier.card.label,
            "heat_map": found[image_id].heat_map.tolist(),
            **found[image_id].probabilities,
        }
        for image_id, mask_id in _current_masks(connection, found)
    ]
    connection.execute(insert(estimates).on_conflict_do_nothing(), rows)


def _current_masks(connection: Connection, image_ids: Collection[int]) -> Iterable[Row[int, int]]:
    current = select(masks.c.image_id, masks.c.id).where(masks.c.image_id.in_(image_ids), masks.c.is_current)
    return connection.execute(current)


def mask_cells(outline: Outline) -> dict[str, Any]:
    return {
        "png": encode_mask(outline.mask),
        "regions_png": None if outline.regions is None else encode_mask(outline.regions),
        "confidence": outline.confidence,
        "concerns": sorted(outline.concerns),
    }


def store_measurements(connection: Connection, clinic_id: int, results: Mapping[int, Result]) -> None:
    """Of each image's current mask."""
    if not results:
        return
    rows = {
        image_id: {
            "mask_id": mask_id,
            "concerns": sorted(results[image_id].concerns),
            **dict.fromkeys(FEATURES),
            **measurement_cells(results[image_id]),
        }
        for image_id, mask_id in _current_masks(connection, results)
    }
    add_versions(connection, measurements, clinic_id, rows)
    outcomes = [
        {"image": key, "found": one.status, "why": one.reason, "width_px": one.size[0], "height_px": one.size[1]}
        for key, one in results.items()
    ]
    # A person's verdict outranks the checks, even one that came while this was being measured.
    rejected, vouched = images.c.review == "rejected", images.c.review.is_not(None)
    status = case((rejected, Status.REJECTED.value), (vouched, Status.OK.value), else_=bindparam("found"))
    reason = case((rejected, OUTLINE_REJECTED), else_=bindparam("why"))
    connection.execute(update(images).filter_by(id=bindparam("image")).values(status=status, reason=reason), outcomes)


def store_rejections(connection: Connection, reasons: Mapping[int, str]) -> None:
    update_images(connection, {key: {"status": Status.REJECTED, "reason": reason} for key, reason in reasons.items()})


def update_images(connection: Connection, values: Mapping[int, Mapping[str, Any]]) -> None:
    """Every image gets the same columns."""
    if values:
        rows = [{"image": image_id, **columns} for image_id, columns in values.items()]
        connection.execute(update(images).where(images.c.id == bindparam("image")), rows)


def add_versions(
    connection: Connection, table: Table, clinic_id: int, rows: Mapping[int, Mapping[str, Any]]
) -> dict[int, int]:
    """Returns the new rows' ids by image id. The caller's locks keep other writers away."""
    if not rows:
        return {}
    theirs = table.c.image_id.in_(rows)
    last = dict(
        connection.execute(select(table.c.image_id, func.max(table.c.version)).where(theirs).group_by("image_id")).all()
    )
    if last:
        connection.execute(update(table).where(theirs, table.c.is_current).values(is_current=False))
    added = [
        {"clinic_id": clinic_id, "image_id": image_id, "version": last.get(image_id, 0) + 1, **row}
        for image_id, row in rows.items()
    ]
    return {
        row.image_id: row.id for row in connection.execute(insert(table).returning(table.c.image_id, table.c.id), added)
    }
