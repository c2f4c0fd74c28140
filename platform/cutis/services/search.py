"""The one query layer: images with their current results, for the portal, the API and the exports."""

from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Select, func, null, select

from cutis.concerns import NOT_CLASSIFIED, Status
from cutis.errors import NotFoundError
from cutis.features.catalogue import FEATURES
from cutis.intake.facts import Facts
from cutis.models.classes import PROBABILITY_COLUMNS
from cutis.schemas import Image, ImagePage, ImageQuery, Selection, Version, Versions
from cutis.services.access import Access
from cutis.storage.tables import (
    clinics,
    estimates,
    image_extras,
    images,
    lesions,
    masks,
    measurements,
    patients,
    studies,
)

Cells = dict[str, Any]
_ORDER = (images.c.study_id, images.c.file)
_extras = (
    select(func.json_object_agg(image_extras.c.title, image_extras.c.value))
    .where(image_extras.c.image_id == images.c.id)
    .scalar_subquery()
)
_classifier_on = (
    select(clinics.c.classify).where(clinics.c.id == images.c.clinic_id).correlate(images).scalar_subquery()
)
RESULTS = (
    images.join(studies, studies.c.id == images.c.study_id)
    .outerjoin(
        measurements,
        (measurements.c.image_id == images.c.id) & measurements.c.is_current & (images.c.status != Status.REJECTED),
    )
    .outerjoin(masks, masks.c.id == measurements.c.mask_id)
    .outerjoin(
        estimates,
        (estimates.c.mask_id == masks.c.id) & ~measurements.c.concerns.overlap(sorted(NOT_CLASSIFIED)) & _classifier_on,
    )
    .outerjoin(patients, patients.c.id == images.c.patient_id)
    .outerjoin(lesions, lesions.c.id == images.c.lesion_id)
)
_OWN_FACTS = [name for name in Facts.model_fields if name not in ("patient", "lesion", "mm_per_pixel")]
_CELLS = (
    *images.c[
        "id", "study_id", "file", "sha256", "status", "reason", "width_px", "height_px", "lesion_id", *_OWN_FACTS
    ],
    images.c.mm_per_pixel.label("declared_mm_per_pixel"),
    studies.c.name.label("study"),
    patients.c.code.label("patient"),
    lesions.c.code.label("lesion"),
    null().label("duplicate_of"),
    _extras.label("extras"),
    masks.c.version.label("mask_version"),
    *masks.c["model", "confidence"],
    measurements.c.version.label("measurement_version"),
    *measurements.c["concerns", "feature_version", "calibration", "mm_per_pixel", *FEATURES],
    *estimates.c[PROBABILITY_COLUMNS],
)


def find_images(access: Access, query: ImageQuery) -> ImagePage:
    rows = _page(access, query, _CELLS, query.after, query.limit + 1)
    found = [_image(row) for row in rows[: query.limit]]
    return ImagePage(images=found, next=found[-1].id if len(rows) > query.limit else None)


def get_image(access: Access, image_id: int) -> Image:
    return _image(get_cells(access, image_id, *_CELLS))


def get_cells(access: Access, image_id: int, *cells: ColumnElement[Any]) -> Cells:
    query = select(*cells).select_from(RESULTS).where(access.owns(images), images.c.id == image_id)
    with access.reading() as connection:
        rows = _fetch(access, connection, query)
    if not rows:
        raise NotFoundError(f"There is no image {image_id}.")
    return rows[0]


def all_rows(
    access: Access, selection: Selection, cells: tuple[ColumnElement[Any], ...] = _CELLS, page: int = 2000
) -> Iterator[Cells]:
    """A page a transaction, so that a slow download holds no connection. `cells` must include the image's id."""
    after = None
    while rows := _page(access, selection, cells, after, page):
        yield from rows
        after = rows[-1]["id"]


def all_images(access: Access, selection: Selection) -> list[Image]:
    return [_image(row) for row in all_rows(access, selection)]


def selected(access: Access, selection: Selection, *cells: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    query = select(*cells).select_from(RESULTS).where(access.owns(images))
    for name in ("study_id", "lesion_id", "status"):
        if (value := getattr(selection, name)) is not None:
            query = query.where(images.c[name] == value)
    for name, (least, most) in selection.bounds().items():
        column: Column[float] = (measurements if name in FEATURES else masks).c[name]
        if least is not None:
            query = query.where(column >= least)
        if most is not None:
            query = query.where(column <= most)
    return query


def list_versions(access: Access, image_id: int) -> Versions:
    query = (
        select(
            measurements.c.version.label("measurement_version"), masks.c.version.label("mask_version"), masks.c.model
        )
        .add_columns(*measurements.c["feature_version", "calibration", "created_at", "is_current"])
        .join_from(measurements, masks, masks.c.id == measurements.c.mask_id)
        .where(access.owns(measurements), measurements.c.image_id == image_id)
        .order_by(measurements.c.version.desc())
    )
    with access.reading() as connection:
        access.require(connection, images, image_id, "image")
        return Versions(versions=[Version(**row) for row in connection.execute(query).mappings()])


def _page(
    access: Access, selection: Selection, cells: tuple[ColumnElement[Any], ...], after: int | None, limit: int
) -> list[Cells]:
    query = selected(access, selection, *cells).order_by(*_ORDER).limit(limit)
    with access.reading() as connection:
        if after is None:
            return _fetch(access, connection, query)
        last = connection.execute(select(*_ORDER).where(access.owns(images), images.c.id == after)).first()
        if last is None:
            raise NotFoundError(f"There is no image {after} to go on from.")
        # In two steps: the planner takes (study, file) > (a, b) for next to no rows, and then sorts the whole study.
        rows = _fetch(access, connection, query.where(images.c.study_id == last.study_id, images.c.file > last.file))
        if len(rows) < limit:
            rows += _fetch(access, connection, query.where(images.c.study_id > last.study_id).limit(limit - len(rows)))
        return rows


def _fetch(access: Access, connection: Connection, query: Select[*tuple[Any, ...]]) -> list[Cells]:
    result = connection.execute(query)
    names = list(result.keys())
    rows = [dict(zip(names, row, strict=True)) for row in result]
    if "duplicate_of" in names:
        # Once a page. As a subquery it scanned the study for every row whenever the planner's statistics were stale.
        twins = select(images.c.sha256, images.c.study_id, func.min(images.c.file)).group_by("sha256", "study_id")
        twins = twins.where(access.owns(images), images.c.sha256.in_({row["sha256"] for row in rows}))
        firsts = {(sha256, study_id): file for sha256, study_id, file in connection.execute(twins)}
        for row in rows:
            first = firsts.get((row["sha256"], row["study_id"]))
            row["duplicate_of"] = None if first == row["file"] else first
    return rows


def filled(row: Cells, names: Iterable[str]) -> dict[str, float]:
    return {name: row[name] for name in names if row[name] is not None}


def _image(row: Cells) -> Image:
    facts = {name: row[name] for name in Facts.model_fields} | {"mm_per_pixel": row["declared_mm_per_pixel"]}
    return Image.model_validate(
        {
            **row,
            "facts": facts,
            "concerns": row["concerns"] or [],
            "extras": row["extras"] or {},
            "features": filled(row, FEATURES),
            "probabilities": filled(row, PROBABILITY_COLUMNS),
        }
    )
