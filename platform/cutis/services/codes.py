"""Finding or making patients and lesions by their codes. Callers hold the clinic's lock on patients."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import ARRAY, ColumnElement, Connection, Table, Text, any_, func, insert, literal, select

from cutis.errors import CutisError
from cutis.services.access import Access
from cutis.storage.tables import lesions, patients

LesionKey = tuple[str, int | None]
"""A lesion's code and its patient's id."""


def patient_ids(access: Access, connection: Connection, codes: set[str]) -> dict[str, int]:
    alike = _in_any_case(patients.c.code_folded, codes)
    found = _ids_for(access, connection, patients, ("code",), {(code,) for code in codes}, alike)
    return {code: row_id for (code,), row_id in found.items()}


def lesion_ids(access: Access, connection: Connection, keys: set[LesionKey]) -> dict[LesionKey, int]:
    owners = [patient for _, patient in keys if patient is not None]
    alike = lesions.c.patient_id == any_(literal(owners, ARRAY(lesions.c.patient_id.type)))
    if unowned := {code for code, patient in keys if patient is None}:
        alike |= lesions.c.patient_id.is_(None) & _in_any_case(func.lower(lesions.c.code), unowned)
    return _ids_for(access, connection, lesions, ("code", "patient_id"), keys, alike)


def _in_any_case(folded: ColumnElement[str], codes: set[str]) -> ColumnElement[bool]:
    given = func.unnest(literal(list(codes), ARRAY(Text))).column_valued()
    return folded.in_(select(func.lower(given)))


def _ids_for(
    access: Access,
    connection: Connection,
    table: Table,
    names: tuple[str, ...],
    keys: set[Any],
    alike: ColumnElement[bool],
) -> dict[Any, int]:
    """`keys` are values of the columns `names`; `alike` covers every stored row that has one, in any letter case."""
    if not keys:
        return {}
    columns = (table.c.id, *table.c[names])
    stored = connection.execute(select(*columns).where(access.owns(table), alike))
    ids = {tuple(key): row_id for row_id, *key in stored}
    if new := sorted(keys - ids.keys(), key=lambda key: key[0]):
        _refuse_lookalikes(table.name, new, ids)
        rows = [{"clinic_id": access.clinic_id, **dict(zip(names, key, strict=True))} for key in new]
        ids |= {tuple(key): row_id for row_id, *key in connection.execute(insert(table).returning(*columns), rows)}
    return ids


def _refuse_lookalikes(kind: str, new: list[Any], stored: Iterable[Any]) -> None:
    """Mostly a slip that would split visits and consent; but joining two patients or lesions would be worse."""
    spelled = {(code.lower(), *owner): code for code, *owner in stored}
    for code, *owner in new:
        if (other := spelled.setdefault((code.lower(), *owner), code)) != code:
            raise CutisError(
                f"The {kind} {other} and {code} differ only in letter case. "
                "Spell them alike if they are the same, and else give one of them another code."
            )
