"""Lesions, and how each changed from visit to visit."""

from itertools import pairwise

from sqlalchemy import ColumnElement, func, select

from cutis.concerns import Status
from cutis.errors import NotFoundError
from cutis.features.change import compare
from cutis.schemas import Comparison, Image, Lesion, LesionHistory, LesionPage, LesionQuery, Selection
from cutis.services import search
from cutis.services.access import Access
from cutis.storage.tables import images, lesions, patients

_PAGE = 100


def list_lesions(access: Access, query: LesionQuery) -> LesionPage:
    conditions = [lesions.c.id > (query.after or 0)]
    if query.patient:
        conditions.append(patients.c.code == query.patient)
    found = _read(access, *conditions)
    return LesionPage(lesions=found[:_PAGE], next=found[_PAGE - 1].id if len(found) > _PAGE else None)


def get_history(access: Access, lesion_id: int) -> LesionHistory:
    """A visit is a date, and its surest outline stands for it. Undated images are not compared."""
    if not (found := _read(access, lesions.c.id == lesion_id)):
        raise NotFoundError(f"There is no lesion {lesion_id}.")
    all_images = sorted(search.all_images(access, Selection(lesion_id=lesion_id)), key=lambda one: str(one.facts.date))
    measured = [one for one in all_images if one.facts.date and one.features and one.status != Status.PENDING]
    visits = {one.facts.date: one for one in sorted(measured, key=lambda one: (one.facts.date, *_merit(one)))}
    comparisons = [
        Comparison(
            before=before,
            after=after,
            changes=compare(before.features, after.features, before.partial or after.partial),
            cautions=_cautions(before, after),
        )
        for before, after in pairwise(visits.values())
    ]
    return LesionHistory(lesion=found[0], images=all_images, comparisons=comparisons)


def _merit(image: Image) -> tuple[bool, bool, float]:
    return image.status == Status.OK, image.mm_per_pixel is not None, image.confidence or 0


def _cautions(before: Image, after: Image) -> list[str]:
    def circumstances(image: Image) -> dict[str, object]:
        return {
            "device": image.facts.device,
            "type of image": image.facts.image_type,
            "calibration": image.calibration,
            "model": image.model,
            "feature version": image.feature_version,
            "review state": "needs review" if image.status == Status.NEEDS_REVIEW else "not reviewed",
        }

    first, second = circumstances(before), circumstances(after)
    cautions = [
        f"The {what} differs: {first[what] or 'none recorded'}, then {second[what] or 'none recorded'}."
        for what in first
        if first[what] != second[what]
    ]
    if before.status == after.status == Status.NEEDS_REVIEW:
        cautions.append("Both outlines need review.")
    return cautions


def _read(access: Access, *conditions: ColumnElement[bool]) -> list[Lesion]:
    query = (
        select(lesions.c.id, lesions.c.code, patients.c.code.label("patient"))
        .add_columns(func.count().label("images"), func.max(images.c.date).label("last_visit"))
        .join_from(lesions, images, images.c.lesion_id == lesions.c.id)
        .outerjoin(patients, patients.c.id == lesions.c.patient_id)
        .where(access.owns(lesions), *conditions)
        .group_by(lesions.c.id, patients.c.code)
        .order_by(lesions.c.id)
        .limit(_PAGE + 1)
    )
    with access.reading() as connection:
        return [Lesion(**row) for row in connection.execute(query).mappings()]
