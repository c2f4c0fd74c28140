"""Images with their current results: one, a page of a selection, or all of it."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Select, func, literal, literal_column, select, tuple_

from cutis.errors import CutisError, NotFoundError
from cutis.features.catalogue import FEATURES
from cutis.intake.facts import Facts
from cutis.models.classes import PROBABILITY_COLUMNS
from cutis.schemas.images import Image, ImagePage, Version, Versions
from cutis.schemas.search import Histogram, HistogramQuery, ImageQuery, Selection
from cutis.segmentation.overlap import SCORES
from cutis.services.access import Access
from cutis.services.arrivals import first_files
from cutis.services.ledger import among
from cutis.services.selections import (
    MEASURED,
    RESULTS,
    WITH_MEASUREMENTS,
    field,
    lean_source,
    measures_the_image,
    selected,
)
from cutis.storage.tables import (
    ABSORBED,
    estimates,
    image_extras,
    images,
    lesions,
    masks,
    measurements,
    overlaps,
    patients,
    studies,
    users,
)

Cells = dict[str, Any]
Ids = Select[*tuple[Any, ...]]
HISTOGRAM_IMAGES = 2000
_BINS = 24
_extras = (
    select(func.json_object_agg(image_extras.c.title, image_extras.c.value))
    .where(image_extras.c.image_id == images.c.id)
    .scalar_subquery()
)
_OWN_FACTS = [name for name in Facts.model_fields if name not in ("patient", "lesion", "mm_per_pixel")]
CELLS = (
    *images.c["id", "study_id", "file", "sha256", "status", "reason", "review", "duplicate_of"],
    *images.c["width_px", "height_px", "patient_id", "lesion_id", *_OWN_FACTS],
    images.c.mm_per_pixel.label("declared_mm_per_pixel"),
    studies.c.name.label("study"),
    patients.c.code.label("patient"),
    lesions.c.code.label("lesion"),
    users.c.login.label("reviewer"),
    _extras.label("extras"),
    masks.c.version.label("mask_version"),
    masks.c.regions_png.is_not(None).label("can_pick"),
    *masks.c["model", "confidence"],
    measurements.c.version.label("measurement_version"),
    *measurements.c["concerns", "feature_version", "calibration", *MEASURED],
    *estimates.c[PROBABILITY_COLUMNS],
    *overlaps.c["reference_mask", *SCORES],
)


def find_images(access: Access, query: ImageQuery) -> ImagePage:
    with access.reading() as connection:
        ids = _ids(access, connection, query, query.limit + 1)
        found = _images(access, connection, ids[: query.limit])
    return ImagePage(images=found, next=ids[query.limit - 1] if len(ids) > query.limit else None)


def get_image(access: Access, image_id: int) -> Image:
    with access.reading() as connection:
        if not (found := _images(access, connection, [image_id])):
            raise NotFoundError(f"There is no image {image_id}.")
    return found[0]


def get_cells(access: Access, image_id: int, *cells: ColumnElement[Any]) -> Cells:
    with access.reading() as connection:
        if not (rows := _fetch(access, connection, [image_id], (images.c.id, *cells))):
            raise NotFoundError(f"There is no image {image_id}.")
    return rows[0]


def all_rows(
    access: Access, selection: Selection, cells: tuple[ColumnElement[Any], ...] = CELLS, page: int = 1000
) -> Iterator[Cells]:
    """A page a transaction, so that a slow download holds no connection. `cells` must include the image's id."""
    query = ImageQuery.model_validate(selection.filters())
    while True:
        with access.reading() as connection:
            ids = _ids(access, connection, query, page)
            rows = _fetch(access, connection, ids, cells)
        yield from rows
        if len(ids) < page:
            return
        query.after = ids[-1]


def note_as_seen(access: Access, selection: Selection) -> None:
    """For an export, whose rows are read only after it has gone into the audit log."""
    with access.reading() as connection:
        access.seen.update(connection.scalars(selected(access, selection, images.c.id, source=lean_source(selection))))


def refuse_beyond(access: Access, selection: Selection, most: int, what: str) -> None:
    with access.reading() as connection:
        if connection.scalar(
            selected(access, selection, images.c.id, source=lean_source(selection)).offset(most).limit(1)
        ):
            raise CutisError(f"{what} holds at most {most:,} images. Narrow the selection.")


def photo_names(access: Access, study_id: int) -> list[str]:
    query = select(images.c.file).filter_by(clinic_id=access.clinic_id, study_id=study_id, role="photo")
    with access.reading() as connection:
        return list(connection.scalars(query))


def histogram(access: Access, query: HistogramQuery) -> Histogram:
    column, source = field(query.of), lean_source(query)
    if query.of in MEASURED:
        # Joined apart, so that a range is answered from its index alone and only the sample's rows are read.
        sampled = measurements.alias()
        column, source = sampled.c[query.of], source.join(sampled, measures_the_image(sampled))
    newest = selected(access, query, column, source=source).where(column.is_not(None))
    with access.reading() as connection:
        values = connection.scalars(newest.order_by(images.c.id.desc()).limit(HISTOGRAM_IMAGES + 1)).all()
    if not values:
        return Histogram(edges=[], counts=[], sampled=False)
    counts, edges = np.histogram(values[:HISTOGRAM_IMAGES], min(_BINS, len(set(values))))
    return Histogram(edges=edges.tolist(), counts=counts.tolist(), sampled=len(values) > HISTOGRAM_IMAGES)


def list_versions(access: Access, image_id: int) -> Versions:
    query = (
        select(masks.c.version.label("mask_version"), masks.c.model, users.c.login.label("author"))
        .add_columns(
            measurements.c.version.label("measurement_version"), *measurements.c["feature_version", "calibration"]
        )
        .add_columns(
            *(func.coalesce(measurements.c[name], masks.c[name]).label(name) for name in ("created_at", "is_current"))
        )
        .outerjoin_from(masks, measurements, masks.c.id == measurements.c.mask_id)
        .outerjoin(users, users.c.id == masks.c.author_id)
        .where(access.owns(masks), masks.c.image_id == image_id)
        .order_by(masks.c.version.desc(), measurements.c.version.desc())
    )
    with access.reading() as connection:
        access.require(connection, images, image_id, "image")
        return Versions(versions=[Version(**row) for row in connection.execute(query).mappings()])


def filled(row: Cells, names: Iterable[str]) -> dict[str, float]:
    return {name: row[name] for name in names if row[name] is not None}


def _ids(access: Access, connection: Connection, query: ImageQuery, limit: int) -> list[int]:
    """A page's ids. The order is made of runs that each follow one index, and a page may span two."""
    keys = (images.c.study_id, images.c.file) if query.sort == "file" else (field(query.sort),)
    last = None
    if query.after is not None:
        cursor = select(*keys).select_from(WITH_MEASUREMENTS).where(access.owns(images), images.c.id == query.after)
        if (last := connection.execute(cursor).first()) is None:
            raise NotFoundError(f"There is no image {query.after} to go on from.")
    chosen = selected(access, query, images.c.id, source=lean_source(query, query.sort))
    ids: list[int] = []
    for run in (_by_file if query.sort == "file" else _by_value)(chosen, query, last):
        if len(ids) < limit:
            ids += connection.scalars(run.limit(limit - len(ids)))
    return ids


def _by_file(chosen: Ids, query: ImageQuery, last: Any) -> list[Ids]:
    ordered = _ordered(chosen, query, images.c.study_id, images.c.file)
    if last is None:
        return [ordered]
    # In two steps: the planner takes (study, file) > (a, b) for next to no rows, and then sorts the whole study.
    return [
        ordered.where(images.c.study_id == last.study_id, _beyond(query, images.c.file, last.file)),
        ordered.where(_beyond(query, images.c.study_id, last.study_id)),
    ]


def _by_value(chosen: Ids, query: ImageQuery, last: Any) -> list[Ids]:
    column = field(query.sort)
    image_id = measurements.c.image_id if query.sort in MEASURED else images.c.id
    # A study's rows lie together, and sorting them beats walking the whole clinic's index. Adding 0 rules that out.
    order = column if query.study_id is None else column + literal_column("0")
    having = _ordered(chosen.where(order.is_not(None)), query, order, image_id)
    lacking = _ordered(chosen.where(column.is_(None)), query, images.c.id)
    if last is not None and last[0] is None:
        return [lacking.where(_beyond(query, images.c.id, query.after))]
    if last is not None:
        place = tuple_(literal(last[0], column.type), literal(query.after, images.c.id.type))
        having = having.where(_beyond(query, tuple_(column, image_id), place))
    return [having] if query.sort in query.bounds() else [having, lacking]


def _ordered(chosen: Ids, query: ImageQuery, *columns: ColumnElement[Any]) -> Ids:
    return chosen.order_by(*(column.desc() if query.descending else column for column in columns))


def _beyond(query: ImageQuery, column: ColumnElement[Any], value: object) -> ColumnElement[bool]:
    return column < value if query.descending else column > value


def _fetch(
    access: Access, connection: Connection, ids: list[int], cells: tuple[ColumnElement[Any], ...]
) -> list[Cells]:
    query = select(*cells).select_from(RESULTS).where(access.owns(images), among(ids), images.c.status != ABSORBED)
    result = connection.execute(query)
    names = list(result.keys())
    rows = {row["id"]: row for row in (dict(zip(names, values, strict=True)) for values in result)}
    return [rows[key] for key in ids if key in rows]


def _images(access: Access, connection: Connection, ids: list[int]) -> list[Image]:
    rows = _fetch(access, connection, ids, CELLS)
    access.seen.update(row["id"] for row in rows)
    firsts = first_files(connection, access.clinic_id, (row["sha256"] for row in rows))
    found = []
    for row in rows:
        first = firsts.get(row["sha256"])
        nested = {
            "facts": {name: row[name] for name in Facts.model_fields} | {"mm_per_pixel": row["declared_mm_per_pixel"]},
            "same_as": first if first and first.study != row["study"] else None,
            "concerns": row["concerns"] or [],
            "extras": row["extras"] or {},
            "features": filled(row, FEATURES),
            "probabilities": filled(row, PROBABILITY_COLUMNS),
            "overlap": filled(row, SCORES),
        }
        found.append(Image.model_validate(row | nested))
    return found
