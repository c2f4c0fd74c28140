"""Makes the servers ready for this version. Safe to repeat, and to run from several machines at once."""

from cutis.services.access import Servers
from cutis_migrations import upgrade


def migrate(servers: Servers) -> None:
    with servers.database.owner() as connection:
        upgrade(connection)
    servers.objects.create()
