"""How the platform is doing: for the operators' page, and for Prometheus."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from sqlalchemy import Connection, extract, func, select, text

from cutis.errors import UnavailableError
from cutis.schemas.base import Role
from cutis.schemas.clinic import Backlog, Operations
from cutis.services.access import Access, Servers
from cutis.services.queues import Queue
from cutis.storage.tables import jobs


def overview(access: Access) -> Operations:
    access.insist_on(Role.ADMINISTRATOR)
    with access.reading() as connection:
        stages = _stages(connection)
    servers = access.servers
    return Operations(health=servers.health(), workers=_workers(servers), backlog=backlog(servers), stages=stages)


def backlog(servers: Servers) -> dict[str, int]:
    """Queued and running jobs by queue, from the view that KEDA reads too."""
    with servers.database.dispatcher() as connection:
        return dict(connection.execute(text("SELECT queue, jobs FROM backlog")).all())


def metrics(servers: Servers) -> bytes:
    return generate_latest(_Collector(servers))


class _Collector:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers

    def collect(self) -> Iterator[Metric]:
        servers = self._servers
        yield _family("up", "Whether a part answers", "part", servers.health())
        yield _family("workers", "Workers that answer", "queue", _workers(servers))
        yield _family("jobs_total", "Jobs that went through a stage", "stage", servers.queues.counted("jobs"))
        yield _family("work_seconds_total", "Time spent in a stage", "stage", servers.queues.counted("seconds"))
        with suppress(UnavailableError):
            yield _family("backlog", "Queued and running jobs", "queue", backlog(servers))
            with servers.database.dispatcher() as connection:
                ages = {one.stage: one.oldest_seconds for one in _stages(connection)}
            yield _family("oldest_job_seconds", "The age of a stage's oldest job", "stage", ages)


def _family(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"cutis_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _workers(servers: Servers) -> dict[str, int]:
    return {queue.value: servers.queues.beating(queue) for queue in Queue}


def _stages(connection: Connection) -> list[Backlog]:
    running = jobs.c.token.is_not(None) & (jobs.c.lease_until > func.now())
    query = select(
        jobs.c.stage,
        func.count().filter(~running).label("waiting"),
        func.count().filter(running).label("running"),
        extract("epoch", func.now() - func.min(jobs.c.created_at)).label("oldest_seconds"),
    )
    return [Backlog(**row) for row in connection.execute(query.group_by("stage").order_by("stage")).mappings()]
