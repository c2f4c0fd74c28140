"""A clinic's own settings: its methods, the classifier's switch and its devices' profiles."""

from sqlalchemy import ColumnElement, delete, func, insert, select, update

from cutis.errors import CutisError, NotFoundError
from cutis.features.catalogue import FEATURE_VERSION
from cutis.schemas.base import Role
from cutis.schemas.clinic import ClinicSettings, Device, Devices
from cutis.services import ledger, models
from cutis.services.access import Access, Servers
from cutis.services.queues import Queue
from cutis.storage.tables import clinics, devices, images, measurements


def clinic_ids(servers: Servers) -> list[int]:
    with servers.database.dispatcher() as connection:
        return list(connection.scalars(select(clinics.c.id)))


def get_settings(access: Access) -> ClinicSettings:
    query = select(*clinics.c[tuple(ClinicSettings.model_fields)]).where(clinics.c.id == access.clinic_id)
    with access.reading() as connection:
        return ClinicSettings(**connection.execute(query).mappings().one())


def put_settings(access: Access, settings: ClinicSettings) -> ClinicSettings:
    access.insist_on(Role.ADMINISTRATOR)
    offered = {(offer.task, offer.name) for offer in models.offers(access.servers).models}
    wanted = [("classification", settings.classifier), *(("segmentation", name) for name in settings.choices)]
    if unknown := [name for task, name in wanted if (task, name) not in offered]:
        raise CutisError(f"The platform serves no {unknown[0]} for that. Its operator can add and activate models.")
    if changes := settings.model_dump(exclude_unset=True):
        with access.writing(Role.ADMINISTRATOR) as connection:
            connection.execute(update(clinics).where(clinics.c.id == access.clinic_id).values(changes))
    return get_settings(access)


def list_devices(access: Access) -> Devices:
    query = select(*devices.c[tuple(Device.model_fields)]).where(access.owns(devices)).order_by(devices.c.name)
    with access.reading() as connection:
        return Devices(devices=[Device(**row) for row in connection.execute(query).mappings()])


def replace_device(access: Access, name: str, device: Device | None) -> Devices:
    """None removes the profile. Either way the device's images are measured again."""
    with access.writing(Role.ADMINISTRATOR) as connection:
        removed = connection.execute(delete(devices).where(access.owns(devices), _named(devices.c.name, name))).rowcount
        if device:
            connection.execute(insert(devices).values(clinic_id=access.clinic_id, **device.model_dump()))
        elif not removed:
            raise NotFoundError(f"There is no profile for {name}.")
        ledger.enqueue(connection, access.owns(images) & _named(images.c.device, name), ledger.Stage.REMEASURE)
    access.servers.queues.wake(Queue.CPU)
    return list_devices(access)


def remeasure_outdated(servers: Servers) -> int:
    """Queues every clinic's images that were measured under older feature definitions, and says how many."""
    outdated = select(measurements.c.image_id).where(
        measurements.c.is_current, measurements.c.feature_version < FEATURE_VERSION
    )
    queued = 0
    for clinic_id in clinic_ids(servers):
        with servers.database.clinic(clinic_id) as connection:
            chosen = (images.c.clinic_id == clinic_id) & images.c.id.in_(outdated)
            queued += ledger.enqueue(connection, chosen, ledger.Stage.REMEASURE)
    servers.queues.wake(Queue.CPU)
    return queued


def _named(column: ColumnElement[str], name: str) -> ColumnElement[bool]:
    return func.lower(column) == func.lower(name)
