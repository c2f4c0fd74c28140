"""What a clinic says about its images, singly or by sheet. A change that bears on a result measures it again."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, func, select, update
from sqlalchemy.dialects.postgresql import insert

from cutis.errors import ConflictError
from cutis.features.calibration import ruler_scale
from cutis.intake.dates import DateOrder
from cutis.intake.facts import MEASURED_FACTS, Facts
from cutis.intake.sheets import match_rows, read_sheet
from cutis.schemas.images import Image, Ruler
from cutis.schemas.studies import SheetReceipt
from cutis.services import codes, ledger, search
from cutis.services.access import Access
from cutis.services.queues import Queue
from cutis.services.results import update_images
from cutis.storage.tables import archives, image_extras, images, lesions, patients, studies

_STORED = [name for name in Facts.model_fields if name not in ("patient", "lesion")]
_UNMATCHED_SHOWN = 5


def edit_facts(access: Access, image_id: int, facts: Facts) -> Image:
    """Sets the facts that were given, and clears those given as null."""
    with access.writing() as connection:
        access.require(connection, images, image_id, "image")
        apply_changes(access, connection, {image_id: facts.model_dump(exclude_unset=True)})
    access.servers.queues.wake(Queue.CPU)
    return search.get_image(access, image_id)


def apply_sheet(access: Access, study_id: int, content: bytes, date_order: DateOrder | None) -> SheetReceipt:
    """Whole or not at all. An empty cell leaves what is stored."""
    with access.writing() as connection:
        access.require(connection, studies, study_id, "study")
        if connection.scalar(select(archives.c.id).filter_by(study_id=study_id, state="unpacking").limit(1)):
            raise ConflictError("A zip of this study is still being unpacked. Send the sheet once it is.")
    matches = match_rows(read_sheet(content, date_order), search.photo_names(access, study_id))
    with access.writing() as connection:
        in_study = select(images.c.file, images.c.id).where(access.owns(images), images.c.study_id == study_id)
        rows = {
            found.id: matches.rows[found.file] for found in connection.execute(in_study) if found.file in matches.rows
        }
        apply_changes(access, connection, {key: row.facts.model_dump(exclude_none=True) for key, row in rows.items()})
        extras = [
            {"clinic_id": access.clinic_id, "image_id": key, "title": title, "value": value}
            for key, row in rows.items()
            for title, value in row.extras.items()
        ]
        if extras:
            statement = insert(image_extras)
            replacing = {"value": statement.excluded.value}
            connection.execute(
                statement.on_conflict_do_update(index_elements=["image_id", "title"], set_=replacing), extras
            )
    access.servers.queues.wake(Queue.CPU)
    unmatched = [row.file for row in matches.unmatched]
    return SheetReceipt(matched=len(rows), unmatched=len(unmatched), first_unmatched=unmatched[:_UNMATCHED_SHOWN])


def set_ruler(access: Access, image_id: int, ruler: Ruler | None) -> Image:
    """None removes it, and the image goes back to any other calibration it has."""
    with access.writing() as connection:
        access.require(connection, images, image_id, "image")
        this = images.c.id == image_id
        width, height = connection.execute(select(images.c.width_px, images.c.height_px).where(this)).one()
        if width is None:
            raise ConflictError("The image must be analysed before it can be calibrated.")
        scale = ruler_scale(ruler.start, ruler.end, ruler.millimetres, (width, height)) if ruler else None
        ledger.enqueue(connection, this, ledger.Stage.REMEASURE)
        connection.execute(update(images).where(this).values(ruler_mm_per_pixel=scale))
    access.servers.queues.wake(Queue.CPU)
    return search.get_image(access, image_id)


def lock_patients(access: Access, connection: Connection) -> None:
    """One editor a clinic at a time, so that two edits of an image cannot each undo the other."""
    connection.execute(select(func.pg_advisory_xact_lock(access.clinic_id)))


def apply_changes(access: Access, connection: Connection, changes: Mapping[int, dict[str, Any]]) -> None:
    lock_patients(access, connection)
    stored = (
        select(images.c.id, *images.c[tuple(_STORED)], patients.c.code.label("patient"), lesions.c.code.label("lesion"))
        .outerjoin_from(images, patients, patients.c.id == images.c.patient_id)
        .outerjoin(lesions, lesions.c.id == images.c.lesion_id)
        .where(access.owns(images), ledger.among(changes))
    )
    old = {row["id"]: dict(row) for row in connection.execute(stored).mappings()}
    new = {key: old[key] | changes[key] for key in old}
    stale = [key for key in old if any(old[key][name] != new[key][name] for name in MEASURED_FACTS)]
    ledger.lock_jobs(connection, ledger.among(changes))
    ledger.enqueue(connection, ledger.among(stale), ledger.Stage.REMEASURE)

    patient_ids = codes.patient_ids(access, connection, {one["patient"] for one in new.values() if one["patient"]})
    for one in new.values():
        one["patient_id"] = patient_ids.get(one["patient"])
    wanted = {(one["lesion"], one["patient_id"]) for one in new.values() if one["lesion"]}
    lesion_ids = codes.lesion_ids(access, connection, wanted)
    for one in new.values():
        one["lesion_id"] = lesion_ids.get((one["lesion"], one["patient_id"]))
    columns = (*_STORED, "patient_id", "lesion_id")
    update_images(connection, {key: {name: one[name] for name in columns} for key, one in new.items()})
