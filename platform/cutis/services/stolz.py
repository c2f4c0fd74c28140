"""A clinician's Stolz score for an image. It belongs to the outline that they saw, and lapses with it."""

from sqlalchemy import insert, select

from cutis.errors import ConflictError
from cutis.features.stolz import StolzEntry
from cutis.schemas.images import Image, NewStolzScore, StolzScore
from cutis.services import search
from cutis.services.access import Access
from cutis.storage.tables import masks, stolz_entries, users

_PARTS = ("asymmetry", "border", "colours", "structures")


def why_not_scorable(image: Image) -> str | None:
    if image.facts.image_type == "clinical":
        return "The Stolz score is for dermoscopic images, and this one is recorded as a clinical photo."
    return None if image.features else "The Stolz score needs a measured lesion."


def enter_score(access: Access, image_id: int, entry: NewStolzScore) -> StolzScore | None:
    image = search.get_image(access, image_id)
    with access.writing() as connection:
        if reason := why_not_scorable(image):
            raise ConflictError(reason)
        if entry.mask_version != image.mask_version:
            raise ConflictError("The image has a new outline. Look at it again before scoring.")
        outline = select(masks.c.id).where(masks.c.image_id == image_id, masks.c.version == image.mask_version)
        connection.execute(
            insert(stolz_entries).values(
                clinic_id=access.clinic_id,
                mask_id=outline.scalar_subquery(),
                clinician_id=access.account.id,
                **entry.model_dump(include=set(_PARTS)),
            )
        )
    return current_score(access, image)


def current_score(access: Access, image: Image) -> StolzScore | None:
    latest = (
        select(*stolz_entries.c[*_PARTS, "created_at"], users.c.login)
        .join_from(stolz_entries, masks, masks.c.id == stolz_entries.c.mask_id)
        .join(users, users.c.id == stolz_entries.c.clinician_id)
        .where(access.owns(stolz_entries), masks.c.image_id == image.id, masks.c.is_current)
        .order_by(stolz_entries.c.id.desc())
    )
    with access.reading() as connection:
        row = connection.execute(latest).mappings().first()
    if row is None or why_not_scorable(image):
        return None
    entry = StolzEntry(melanocytic=True, dermoscopic=True, **{name: row[name] for name in _PARTS})
    return StolzScore(
        entry=entry, total=entry.total(), partial=image.partial, clinician=row["login"], created_at=row["created_at"]
    )
