"""Lesions, and how each changed from visit to visit."""

from itertools import pairwise

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.sql.selectable import LateralFromClause

from cutis.concerns import Status
from cutis.errors import NotFoundError
from cutis.features.change import compare
from cutis.schemas.images import Image
from cutis.schemas.patients import Comparison, Diagnosis, Lesion, LesionHistory, LesionPage, LesionQuery
from cutis.schemas.search import ImageQuery
from cutis.services import facts, search
from cutis.services.access import Access
from cutis.storage.tables import images, lesions, patients

_PAGE = 100


def list_lesions(access: Access, query: LesionQuery) -> LesionPage:
    conditions = [lesions.c.id > (query.after or 0)]
    if query.patient:
        conditions.append(access.owns(patients) & (patients.c.code_folded == func.lower(query.patient)))
    if query.patient_id is not None:
        conditions.append(lesions.c.patient_id == query.patient_id)
    found = _read(access, *conditions)
    return LesionPage(lesions=found[:_PAGE], next=found[_PAGE - 1].id if len(found) > _PAGE else None)


def get_history(access: Access, lesion_id: int) -> LesionHistory:
    """A visit is a date, and its surest outline stands for it. Undated images are not compared."""
    if not (found := _read(access, lesions.c.id == lesion_id)):
        raise NotFoundError(f"There is no lesion {lesion_id}.")
    newest = ImageQuery.model_validate({"lesion_id": lesion_id, "sort": "date", "descending": True, "limit": 1000})
    all_images = search.find_images(access, newest).images[::-1]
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
    return LesionHistory(lesion=found[0], images=all_images, visits=list(visits.values()), comparisons=comparisons)


def set_diagnosis(access: Access, lesion_id: int, diagnosis: Diagnosis) -> LesionHistory:
    """On every image of the lesion."""
    with access.writing() as connection:
        access.require(connection, lesions, lesion_id, "lesion")
        theirs = connection.scalars(select(images.c.id).filter_by(lesion_id=lesion_id))
        facts.apply_changes(access, connection, {image_id: diagnosis.model_dump() for image_id in theirs})
    return get_history(access, lesion_id)


def _merit(image: Image) -> tuple[bool, bool, bool, float]:
    return bool(image.review), image.status == Status.OK, image.mm_per_pixel is not None, image.confidence or 0


def _cautions(before: Image, after: Image) -> list[str]:
    def circumstances(image: Image) -> dict[str, object]:
        return {
            "device": image.facts.device,
            "type of image": image.facts.image_type,
            "calibration": image.calibration,
            "model": image.model or "drawn by a person",
            "feature version": image.feature_version,
            "review state": image.review or ("needs review" if image.status == Status.NEEDS_REVIEW else "not reviewed"),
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


def visits_where(theirs: ColumnElement[bool]) -> LateralFromClause:
    return select(func.count().label("images"), func.max(images.c.date).label("last_visit")).where(theirs).lateral()


def _read(access: Access, *conditions: ColumnElement[bool]) -> list[Lesion]:
    visits = visits_where(images.c.lesion_id == lesions.c.id)
    query = (
        select(*lesions.c["id", "code", "patient_id"], patients.c.code.label("patient"), visits)
        .join_from(lesions, visits, visits.c.images > 0)
        .outerjoin(patients, patients.c.id == lesions.c.patient_id)
        .where(access.owns(lesions), *conditions)
        .order_by(lesions.c.id)
        .limit(_PAGE + 1)
    )
    with access.reading() as connection:
        return [Lesion(**row) for row in connection.execute(query).mappings()]
