"""A selection as SQL. The portal, the API, the command line and the exports all choose images through it."""

from typing import Any

from sqlalchemy import ColumnElement, FromClause, Select, Text, func, select

from cutis.concerns import NOT_CLASSIFIED, Status
from cutis.features.catalogue import FEATURES
from cutis.schemas.search import Selection
from cutis.services.access import Access
from cutis.storage.tables import (
    ABSORBED,
    BARE_NAME,
    FOLDED_FACTS,
    clinics,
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

MEASURED = ("mm_per_pixel", *FEATURES)
_LAST_CHARACTER = "\U0010ffff"
_classifier_on = (
    select(clinics.c.classify).where(clinics.c.id == images.c.clinic_id).correlate(images).scalar_subquery()
)
_standing = (images.c.status != Status.REJECTED) & images.c.review.is_distinct_from("rejected")


def measures_the_image(table: FromClause) -> ColumnElement[bool]:
    return (table.c.image_id == images.c.id) & table.c.is_current & _standing


WITH_MEASUREMENTS = images.outerjoin(measurements, measures_the_image(measurements))
RESULTS = (
    WITH_MEASUREMENTS.join(studies, studies.c.id == images.c.study_id)
    # An outline that a person rejected has no measurements, but it can still be looked at and corrected.
    .outerjoin(
        masks, (masks.c.image_id == images.c.id) & masks.c.is_current & (_standing | images.c.review.is_not(None))
    )
    .outerjoin(
        estimates,
        (estimates.c.mask_id == masks.c.id) & ~measurements.c.concerns.overlap(sorted(NOT_CLASSIFIED)) & _classifier_on,
    )
    .outerjoin(overlaps, overlaps.c.mask_id == masks.c.id)
    .outerjoin(patients, patients.c.id == images.c.patient_id)
    .outerjoin(lesions, lesions.c.id == images.c.lesion_id)
    .outerjoin(users, users.c.id == images.c.reviewer_id)
)


def field(name: str) -> ColumnElement[Any]:
    return (measurements if name in MEASURED else images).c[name]


def selected(
    access: Access, selection: Selection, *cells: ColumnElement[Any], source: FromClause = RESULTS
) -> Select[*tuple[Any, ...]]:
    return select(*cells).select_from(source).where(access.owns(images), *_conditions(access, selection))


def lean_source(selection: Selection, *also: str) -> FromClause:
    """The fewest tables that the selection and these fields need, which leaves the planner little to get wrong."""
    return WITH_MEASUREMENTS if {*selection.bounds(), *also} & set(MEASURED) else images


def starts_with(folded: ColumnElement[str], start: ColumnElement[str]) -> ColumnElement[bool]:
    """As a range, since LIKE cannot use an index under row-level security."""
    return (folded >= start) & (folded <= start.concat(_LAST_CHARACTER))


def _conditions(access: Access, selection: Selection) -> list[ColumnElement[bool]]:
    found = [images.c.status != ABSORBED]
    for name in ("study_id", "patient_id", "lesion_id", "status", "sex", "skin_type", "image_type"):
        if (value := getattr(selection, name)) is not None:
            found.append(images.c[name] == value)
    for name in FOLDED_FACTS:
        if text := getattr(selection, name):
            found.append(images.c[f"{name}_folded"] == func.lower(text))
    for name, (least, most) in selection.bounds().items():
        found += [field(name) >= least] if least is not None else []
        found += [field(name) <= most] if most is not None else []
    if selection.review:
        found.append(images.c.review == (None if selection.review == "none" else selection.review))
    if selection.unassigned is not None:
        found.append(images.c.patient_id.is_(None) if selection.unassigned else images.c.patient_id.is_not(None))
    if selection.file:
        found.append(
            starts_with(
                images.c.stem,
                func.regexp_replace(func.lower(selection.file), BARE_NAME, "", "g", type_=Text),
            )
        )
    if selection.patient:
        named = select(patients.c.id).where(
            access.owns(patients), patients.c.code_folded == func.lower(selection.patient)
        )
        found.append(images.c.patient_id.in_(named.correlate(None)))
    if selection.lesion:
        named = select(lesions.c.id).where(access.owns(lesions), lesions.c.code == selection.lesion)
        found.append(images.c.lesion_id.in_(named.correlate(None)))
    if selection.column:
        having = select(image_extras.c.image_id).where(image_extras.c.title == selection.column)
        found.append(
            images.c.id.in_(having.where(image_extras.c.value == selection.value) if selection.value else having)
        )
    return found
