"""Who viewed, changed or exported what."""

from sqlalchemy import any_, func, insert, inspect, literal, select

from cutis.schemas.base import Role
from cutis.schemas.clinic import AuditEntry, AuditKind, AuditPage, AuditQuery
from cutis.services.access import Access, Servers
from cutis.storage.tables import audit_log, clinics, users

_PAGE = 100
_IMAGES = audit_log.c.image_ids[1:100].label("image_ids"), func.cardinality(audit_log.c.image_ids).label("images")


def record(access: Access, kind: AuditKind, request: str) -> None:
    """`request` must hold no patient data."""
    row = {"clinic_id": access.clinic_id, "user_id": access.account.id, "kind": kind, "request": request}
    with access.reading() as connection:
        connection.execute(insert(audit_log), row | {"image_ids": sorted(access.seen)})


def record_command(servers: Servers, command: str, clinic_id: int | None = None, kind: AuditKind = "change") -> None:
    """What an operator did, who has no account. Without a clinic, it concerns them all."""
    with servers.database.owner() as connection:
        # A backup may be of a version from before the log.
        if inspect(connection).has_table(audit_log.name):
            concerned = [clinic_id] if clinic_id else connection.scalars(select(clinics.c.id)).all()
            for each in concerned:
                connection.execute(insert(audit_log).values(clinic_id=each, kind=kind, request=command, image_ids=[]))


def list_entries(access: Access, query: AuditQuery) -> AuditPage:
    """Newest first."""
    access.insist_on(Role.ADMINISTRATOR)
    found = (
        select(*audit_log.c["id", "created_at", "kind", "request"], users.c.login, *_IMAGES)
        .outerjoin_from(audit_log, users)
        .where(access.owns(audit_log))
    )
    if query.login:
        found = found.where(users.c.login == query.login.casefold())
    if query.kind:
        found = found.where(audit_log.c.kind == query.kind)
    if query.image_id is not None:
        found = found.where(literal(query.image_id, audit_log.c.id.type) == any_(audit_log.c.image_ids))
    if query.before is not None:
        found = found.where(audit_log.c.id < query.before)
    with access.reading() as connection:
        rows = connection.execute(found.order_by(audit_log.c.id.desc()).limit(_PAGE + 1)).mappings()
        entries = [AuditEntry(**row) for row in rows]
    return AuditPage(entries=entries[:_PAGE], next=entries[_PAGE - 1].id if len(entries) > _PAGE else None)
