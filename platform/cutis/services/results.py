"""Stores a chunk's results as new versions. Nothing is overwritten."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, Table, bindparam, insert, select, update

from cutis.concerns import Status
from cutis.exports.masks import encode_mask
from cutis.exports.rows import measurement_cells
from cutis.features.catalogue import FEATURES
from cutis.pipeline import Pipeline, Result
from cutis.storage.tables import estimates, images, masks, measurements


def store_outlines(connection: Connection, clinic_id: int, results: Mapping[int, Result], pipeline: Pipeline) -> None:
    """`results` is by image id."""
    rows = {
        image_id: {
            "png": encode_mask(result.outline.mask),
            "model": pipeline.card.label,
            "confidence": result.outline.confidence,
            "concerns": sorted(result.outline.concerns),
        }
        for image_id, result in results.items()
    }
    mask_ids = _add_versions(connection, masks, clinic_id, rows)
    classified = [
        {
            "clinic_id": clinic_id,
            "mask_id": mask_ids[image_id],
            "model": pipeline.classifier_card.label,
            "heat_map": result.estimate.heat_map.tolist(),
            **result.estimate.probabilities,
        }
        for image_id, result in results.items()
        if result.estimate
    ]
    if classified:
        connection.execute(insert(estimates), classified)


def store_measurements(connection: Connection, clinic_id: int, results: Mapping[int, Result]) -> None:
    """Of each image's current mask."""
    current = select(masks.c.image_id, masks.c.id).where(masks.c.image_id.in_(results), masks.c.is_current)
    rows = {
        image_id: {
            "mask_id": mask_id,
            "concerns": sorted(results[image_id].concerns),
            **dict.fromkeys(FEATURES),
            **measurement_cells(results[image_id]),
        }
        for image_id, mask_id in connection.execute(current)
    }
    _add_versions(connection, measurements, clinic_id, rows)
    outcomes = {
        image_id: {"status": r.status, "reason": r.reason, "width_px": r.size[0], "height_px": r.size[1]}
        for image_id, r in results.items()
    }
    update_images(connection, outcomes)


def store_rejections(connection: Connection, reasons: Mapping[int, str]) -> None:
    update_images(connection, {key: {"status": Status.REJECTED, "reason": reason} for key, reason in reasons.items()})


def update_images(connection: Connection, values: Mapping[int, Mapping[str, Any]]) -> None:
    """Every image gets the same columns."""
    if values:
        rows = [{"image": image_id, **columns} for image_id, columns in values.items()]
        connection.execute(update(images).where(images.c.id == bindparam("image")), rows)


def _add_versions(
    connection: Connection, table: Table, clinic_id: int, rows: Mapping[int, Mapping[str, Any]]
) -> dict[int, int]:
    """Returns the new rows' ids by image id. The caller's lock on the jobs keeps other writers away."""
    if not rows:
        return {}
    retired = update(table).where(table.c.image_id.in_(rows), table.c.is_current).values(is_current=False)
    last = {
        row.image_id: row.version for row in connection.execute(retired.returning(table.c.image_id, table.c.version))
    }
    added = [
        {"clinic_id": clinic_id, "image_id": image_id, "version": last.get(image_id, 0) + 1, **row}
        for image_id, row in rows.items()
    ]
    return {
        row.image_id: row.id for row in connection.execute(insert(table).returning(table.c.image_id, table.c.id), added)
    }
