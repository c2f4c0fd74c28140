"""A selection's results as a table: CSV, xlsx, Parquet, or rows for statistics."""

import enum
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, Any, cast

from psycopg import sql
from sqlalchemy import ColumnElement, Double, Text, case, func, literal, literal_column, select

from cutis.exports.table import CONTENT, FORMULA, Row, csv_chunks, extra_column, result_columns
from cutis.schemas.search import Selection
from cutis.services import search
from cutis.services.access import Access
from cutis.services.selections import lean_source, selected
from cutis.storage.database import raw_cursor
from cutis.storage.tables import estimates, image_extras, images, studies

_CELLS = {cell.name: cell for cell in search.CELLS}
_OUR_WORDS = ("status", "sex", "image_type", "calibration", "model", "review")


def columns_of(access: Access, selection: Selection) -> tuple[list[str], dict[str, str]]:
    """The columns of results.csv, and the sheets' own titles by their columns. Across studies there is `study` too."""
    chosen = selected(access, selection, images.c.id, source=lean_source(selection))
    with access.reading() as connection:
        if selection.study_id is not None:
            access.require(connection, studies, selection.study_id, "study")
        titles = connection.scalars(
            select(image_extras.c.title).distinct().where(image_extras.c.image_id.in_(chosen))
        ).all()
        classified = connection.scalar(select(select(estimates.c.id).exists())) and connection.scalar(
            selected(access, selection, func.count(estimates.c.id))
        )
        referenced = select(images.c.id).where(access.owns(images), images.c.role == "mask")
        if selection.study_id is not None:
            referenced = referenced.where(images.c.study_id == selection.study_id)
        compared = connection.scalar(select(referenced.exists()))
    across = selection.study_id is None
    columns = result_columns(titles, classified=bool(classified), compared=bool(compared), with_study=across)
    return columns, {extra_column(title): title for title in titles}


def result_rows(access: Access, selection: Selection) -> tuple[list[str], Iterator[Row]]:
    columns, titles = columns_of(access, selection)

    def exported(row: search.Cells) -> Row:
        extras = row["extras"] or {}
        cells = {name: extras.get(titles[name]) if name in titles else row[name] for name in columns}
        return cells | {CONTENT: row["sha256"]}

    return columns, map(exported, search.all_rows(access, selection))


def results_csv(access: Access, selection: Selection) -> Iterator[bytes]:
    """PostgreSQL writes the cells, many times faster than Python would, and byte for byte as `csv_chunks` does."""
    columns, titles = columns_of(access, selection)
    cells = [_as_written(name, _extra(titles[name]) if name in titles else _CELLS[name]) for name in columns]
    ordered = selected(access, selection, *cells).order_by(images.c.study_id, images.c.file)

    def write(file: IO[bytes]) -> None:
        file.writelines(csv_chunks(columns, ()))
        with access.reading() as connection:
            # Masks that could not be used come last, as in `cutis analyze`.
            for part in (images.c.role == "photo", images.c.role != "photo"):
                compiled = ordered.where(part).compile(connection, compile_kwargs={"render_postcompile": True})
                statement = sql.SQL("COPY ({}) TO STDOUT (FORMAT csv)").format(sql.SQL(cast(Any, str(compiled))))
                values = {key: _plain(value) for key, value in compiled.params.items()}
                with raw_cursor(connection).copy(statement, values) as lines:
                    file.writelines(b"".join((line[:-1], b"\r\n")) for line in lines)

    return spooled(write)


def results_xlsx(access: Access, selection: Selection) -> Iterator[bytes]:
    from cutis.exports.workbook import MOST_ROWS, write_workbook

    search.refuse_beyond(access, selection, MOST_ROWS, "A workbook")
    return spooled(lambda file: write_workbook(*result_rows(access, selection), file))


def results_parquet(access: Access, selection: Selection) -> Iterator[bytes]:
    from cutis.exports.parquet import write_parquet

    return spooled(lambda file: write_parquet(*result_rows(access, selection), file))


def spooled(write: Callable[[IO[bytes]], None]) -> Iterator[bytes]:
    """Through a nameless file, so that memory stays flat and a slow download holds no connection."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    write(file)
    file.seek(0)

    def pieces() -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(2**20), b"")

    return pieces()


def _extra(title: str) -> ColumnElement[str]:
    return select(image_extras.c.value).filter_by(image_id=images.c.id, title=title).scalar_subquery()


def _as_written(name: str, cell: ColumnElement[Any]) -> ColumnElement[Any]:
    if isinstance(cell.type, Double):
        return cell + literal_column("0")  # Which turns -0 into 0.
    if not isinstance(cell.type, Text):
        return cell
    if name in _OUR_WORDS:
        return cell
    # The first comparison spares nearly every cell the regular expression.
    risky = func.strpos("=+-@\t\r", func.left(cell, 1)) > 0
    return case((risky & cell.regexp_match(FORMULA.pattern), literal("'").concat(cell)), else_=func.nullif(cell, ""))


def _plain(value: object) -> object:
    """psycopg would send an enumeration's name, not its value."""
    if isinstance(value, list):
        return [_plain(one) for one in value]
    return value.value if isinstance(value, enum.Enum) else value
