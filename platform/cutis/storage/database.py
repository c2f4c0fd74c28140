"""The two ways into PostgreSQL: as one clinic, or as the dispatcher, which sees accounts and jobs but no patients."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import URL, Connection, create_engine, event, make_url, text
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.exc import InterfaceError, OperationalError

from cutis.errors import UnavailableError


def driver_url(url: str) -> URL:
    return make_url(url).set(drivername="postgresql+psycopg")


class Database:
    def __init__(self, url: str) -> None:
        self._engine = create_engine(
            driver_url(url), pool_pre_ping=True, hide_parameters=True, connect_args={"connect_timeout": 5}
        )
        event.listen(self._engine, "connect", _give_up_ownership)

    @contextmanager
    def clinic(self, clinic_id: int) -> Iterator[Connection]:
        with self._transaction() as connection:
            connection.execute(text("SELECT set_config('cutis.clinic_id', :id, true)"), {"id": str(clinic_id)})
            yield connection

    @contextmanager
    def dispatcher(self) -> Iterator[Connection]:
        with self._transaction() as connection:
            connection.execute(text("SET LOCAL ROLE cutis_dispatcher"))
            yield connection

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except (OperationalError, InterfaceError) as error:
            raise UnavailableError("The database is not available. Try again in a moment.") from error


def _give_up_ownership(connection: DBAPIConnection, _record: object) -> None:
    """The login owns the tables, and owners are exempt from row-level security."""
    cursor = connection.cursor()
    cursor.execute("SET ROLE cutis_clinic")
    # Compiling a query costs more than any of ours takes to run.
    cursor.execute("SET jit = off")
    cursor.close()
    connection.commit()
