"""The ways into PostgreSQL: as one clinic, or as the dispatcher, which sees accounts and jobs but no patients."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import psycopg
from sqlalchemy import URL, Connection, NullPool, create_engine, event, make_url, text
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.exc import InterfaceError, InternalError, OperationalError, TimeoutError

from cutis.errors import UnavailableError

# Without these, a machine that is cut off would wait a quarter of an hour for the network to give up.
_PATIENCE = {"connect_timeout": 5, "keepalives_idle": 5, "keepalives_interval": 3, "tcp_user_timeout": 20_000}
_AWAY = "The database is not available. Try again in a moment."
_SESSION = {
    # The login owns the tables, and owners are exempt from row-level security.
    "role": "cutis_clinic",
    # Compiling a query costs more than any of ours takes to run.
    "jit": "off",
    # So does starting helper processes for it.
    "max_parallel_workers_per_gather": "0",
    # A plan made for one study or range of values can take minutes for another.
    "plan_cache_mode": "force_custom_plan",
    # The server's side of a cut: it must let go of the vanished machine's locks.
    "tcp_keepalives_idle": "5",
    "tcp_keepalives_interval": "3",
    "tcp_user_timeout": "20000",
    # The same for a frozen process, or one behind a pooler.
    "idle_in_transaction_session_timeout": "30000",
}


def driver_url(url: str) -> URL:
    return make_url(url).set(drivername="postgresql+psycopg")


class Database:
    def __init__(self, url: str) -> None:
        self._url = driver_url(url)
        self._engine = create_engine(self._url, pool_pre_ping=True, hide_parameters=True, connect_args=_PATIENCE)
        event.listen(self._engine, "connect", _set_up_session)

    @contextmanager
    def clinic(self, clinic_id: int, slow: bool = False) -> Iterator[Connection]:
        """`slow` is for a transaction that waits for the object store."""
        with self._transaction() as connection:
            if slow:
                connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = '10min'"))
            connection.execute(text("SELECT set_config('cutis.clinic_id', :id, true)"), {"id": str(clinic_id)})
            yield connection

    @contextmanager
    def dispatcher(self) -> Iterator[Connection]:
        with self._transaction() as connection:
            connection.execute(text("SET LOCAL ROLE cutis_dispatcher"))
            yield connection

    @contextmanager
    def owner(self) -> Iterator[Connection]:
        """Past row-level security, for migrations and backups."""
        try:
            with create_engine(self._url, poolclass=NullPool, hide_parameters=True).begin() as connection:
                yield connection
        except OperationalError as error:
            raise UnavailableError(f"The database is not available: {error.orig}") from error

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except (OperationalError, InterfaceError, TimeoutError, psycopg.OperationalError) as error:
            raise UnavailableError(_AWAY) from error
        except InternalError as error:
            if not error.connection_invalidated:
                raise
            raise UnavailableError(_AWAY) from error


def raw_cursor(connection: Connection) -> psycopg.Cursor[Any]:
    """In the same transaction, for COPY."""
    return cast(psycopg.Connection[Any], connection.connection.driver_connection).cursor()


def _set_up_session(connection: DBAPIConnection, _record: object) -> None:
    cursor = connection.cursor()
    cursor.execute("; ".join(f"SET {name} = {value}" for name, value in _SESSION.items()))
    cursor.close()
    connection.commit()
