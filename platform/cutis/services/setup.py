"""Makes the servers ready for this version. Safe to repeat, and to run from several machines at once."""

from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import OperationalError

from cutis.errors import UnavailableError
from cutis.services.access import Servers
from cutis.storage.database import driver_url
from cutis_migrations import upgrade


def migrate(servers: Servers) -> None:
    owner = create_engine(driver_url(servers.settings.database_url.get_secret_value()), poolclass=NullPool)
    try:
        with owner.begin() as connection:
            upgrade(connection)
    except OperationalError as error:
        raise UnavailableError(f"The database is not available: {error.orig}") from error
    servers.objects.create()
