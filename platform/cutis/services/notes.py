"""What people write about an image."""

from sqlalchemy import insert, select

from cutis.schemas.images import Note, Notes
from cutis.services.access import Access
from cutis.storage.tables import images, notes, users


def add_note(access: Access, image_id: int, text: str) -> Notes:
    with access.writing() as connection:
        access.require(connection, images, image_id, "image")
        row = {"clinic_id": access.clinic_id, "image_id": image_id, "author_id": access.account.id, "text": text}
        connection.execute(insert(notes).values(row))
    return list_notes(access, image_id)


def list_notes(access: Access, image_id: int) -> Notes:
    query = (
        select(notes.c.text, notes.c.created_at, users.c.login.label("author"))
        .join_from(notes, users, users.c.id == notes.c.author_id)
        .where(access.owns(notes), notes.c.image_id == image_id)
    )
    with access.reading() as connection:
        access.require(connection, images, image_id, "image")
        return Notes(notes=[Note(**row) for row in connection.execute(query.order_by(notes.c.id)).mappings()])
