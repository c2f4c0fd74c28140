"""A clinic's own settings: the classifier's switch and its devices' profiles."""

from sqlalchemy import ColumnElement, delete, func, insert, select, update

from cutis.errors import NotFoundError
from cutis.features.catalogue import FEATURE_VERSION
from cutis.schemas import ClinicSettings, Device, Devices, Role
from cutis.services import ledger
from cutis.services.access import Access, Servers
from cutis.services.queues import Queue
from cutis.storage.tables import clinics, devices, images, measurements


def get_settings(access: Access) -> ClinicSettings:
    with access.reading() as connection:
        query = select(clinics.c.classify).where(clinics.c.id == access.clinic_id)
        return ClinicSettings(classify=connection.execute(query).scalar_one())


def put_settings(access: Access, settings: ClinicSettings) -> ClinicSettings:
    with access.writing(Role.ADMINISTRATOR) as connection:
        connection.execute(update(clinics).where(clinics.c.id == access.clinic_id).values(settings.model_dump()))
    return settings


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
    with servers.database.dispatcher() as connection:
        clinic_ids = connection.scalars(select(clinics.c.id)).all()
    outdated = select(measurements.c.image_id).where(
        measurements.c.is_current, measurements.c.feature_version < FEATURE_VERSION
    )
    queued = 0
    for clinic_id in clinic_ids:
        with servers.database.clinic(clinic_id) as connection:
            chosen = (images.c.clinic_id == clinic_id) & images.c.id.in_(outdated)
            queued += ledger.enqueue(connection, chosen, ledger.Stage.REMEASURE)
    servers.queues.wake(Queue.CPU)
    return queued


def _named(column: ColumnElement[str], name: str) -> ColumnElement[bool]:
    return func.lower(column) == func.lower(name)
