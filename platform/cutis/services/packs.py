"""A chunk's intermediates travel as two objects, not two for each image, and without loss."""

import uuid
from collections.abc import Iterable, Mapping
from typing import Any, Literal, get_args

from numpy.typing import NDArray
from safetensors.numpy import load, save
from sqlalchemy import select, union

from cutis.services.access import Servers
from cutis.services.ledger import Job
from cutis.storage.objects import WORK
from cutis.storage.tables import jobs

Kind = Literal["inputs", "working"]
Arrays = dict[str, NDArray[Any]]


def write_pack(servers: Servers, pack: uuid.UUID, kind: Kind, by_job: Mapping[int, Arrays]) -> None:
    flat = {f"{job_id}.{name}": array for job_id, arrays in by_job.items() for name, array in arrays.items()}
    servers.objects.put(f"{WORK}{pack}.{kind}", save(flat))


def read_packs(servers: Servers, kind: Kind, wanted: Iterable[Job]) -> dict[int, Arrays]:
    """Raises NotFoundError if a pack is gone."""
    pack_of = {job.id: job.pack for job in wanted}
    by_job: dict[int, Arrays] = {job_id: {} for job_id in pack_of}
    for pack in set(pack_of.values()):
        for key, array in load(servers.objects.get(f"{WORK}{pack}.{kind}")).items():
            job_id, name = key.split(".")
            if pack_of.get(int(job_id)) == pack:
                by_job[int(job_id)][name] = array
    return by_job


def delete_unused(servers: Servers, packs: set[uuid.UUID]) -> None:
    # A pack is named after the claim that writes it, so a live claim protects one that is not committed yet.
    used = union(select(jobs.c.pack).where(jobs.c.pack.in_(packs)), select(jobs.c.token).where(jobs.c.token.in_(packs)))
    with servers.database.dispatcher() as connection:
        unused = packs - set(connection.scalars(used))
    for pack in unused:
        for kind in get_args(Kind):
            servers.objects.delete(f"{WORK}{pack}.{kind}")


def delete_orphans(servers: Servers) -> None:
    """Those that a crash or a re-analysis left behind."""
    keys = servers.objects.keys(WORK)
    delete_unused(servers, {uuid.UUID(key.removeprefix(WORK).partition(".")[0]) for key in keys})
