"""Finding or making patients and lesions by the codes that a clinic gives them."""

from typing import Any

from sqlalchemy import ARRAY, Connection, Table, Text, any_, func, literal, select
from sqlalchemy.dialects.postgresql import insert

from cutis.errors import CutisError
from cutis.services.access import Access
from cutis.storage.tables import lesions, patients

LesionKey = tuple[str, int | None]
"""A lesion's code and its patient's id."""


def patient_ids(access: Access, connection: Connection, codes: set[str]) -> dict[str, int]:
    given = func.unnest(literal(sorted(codes), ARRAY(Text))).column_valued()
    alike = select(patients.c.code).where(access.owns(patients), patients.c.code_folded.in_(select(func.lower(given))))
    keys = {(code,) for code in codes}
    _refuse_lookalikes("patients", keys, {(code,) for code in connection.scalars(alike)})
    return {code: row_id for (code,), row_id in _ids_for(access, connection, patients, keys).items()}


def lesion_ids(access: Access, connection: Connection, keys: set[LesionKey]) -> dict[LesionKey, int]:
    owners = literal(sorted({patient for _, patient in keys if patient is not None}), ARRAY(lesions.c.patient_id.type))
    siblings = select(lesions.c.code, lesions.c.patient_id).where(access.owns(lesions))
    stored = set(map(tuple, connection.execute(siblings.where(lesions.c.patient_id == any_(owners)))))
    if unowned := sorted(code for code, patient in keys if patient is None):
        given = func.unnest(literal(unowned, ARRAY(Text))).column_valued()
        alike = lesions.c.patient_id.is_(None) & func.lower(lesions.c.code).in_(select(func.lower(given)))
        stored.update(map(tuple, connection.execute(siblings.where(alike))))
    _refuse_lookalikes("lesions", keys, stored)
    return _ids_for(access, connection, lesions, keys)


def _refuse_lookalikes(kind: str, keys: set[Any], stored: set[Any]) -> None:
    """Mostly a slip that would split visits and consent; but joining two patients or lesions would be worse."""
    spelled = {(code.lower(), *owner): code for code, *owner in stored}
    for code, *owner in sorted(keys - stored, key=lambda key: key[0]):
        if (other := spelled.setdefault((code.lower(), *owner), code)) != code:
            raise CutisError(
                f"The {kind} {other} and {code} differ only in letter case. "
                "Spell them alike if they are the same, and else give one of them another code."
            )


def _ids_for(access: Access, connection: Connection, table: Table, keys: set[Any]) -> dict[Any, int]:
    if not keys:
        return {}
    names = ("code", "patient_id") if table is lesions else ("code",)
    rows = [{"clinic_id": access.clinic_id, **dict(zip(names, key, strict=True))} for key in keys]
    connection.execute(insert(table).on_conflict_do_nothing(), rows)
    codes = literal([key[0] for key in keys], ARRAY(Text))
    found = select(table.c.id, *table.c[names]).where(access.owns(table), table.c.code == any_(codes))
    return {tuple(key): row_id for row_id, *key in connection.execute(found)}
