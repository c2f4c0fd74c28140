"""Alembic migrations. docs/development.md says how to add one."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, func, select

_LOCK = (0x43555449, 1)


def configuration(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(connection: Connection, revision: str = "head") -> None:
    """In the caller's transaction, one machine at a time."""
    connection.execute(select(func.pg_advisory_xact_lock(*_LOCK)))
    command.upgrade(configuration(connection), revision)
