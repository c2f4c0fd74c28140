from apiflask import APIBlueprint

from cutis.intake.facts import Text
from cutis.schemas.base import Input
from cutis.schemas.clinic import AuditPage, AuditQuery, ClinicSettings, Device, Devices, Offers, Operations
from cutis.services import audit, clinics, models, operations
from cutis_web.security import access

blueprint = APIBlueprint("clinic", __name__)


class DeviceName(Input):
    name: Text


@blueprint.get("/clinic")
@blueprint.output(ClinicSettings)
def get_settings() -> ClinicSettings:
    """Get the clinic's settings"""
    return clinics.get_settings(access())


@blueprint.put("/clinic")
@blueprint.input(ClinicSettings)
@blueprint.output(ClinicSettings)
def put_settings(json_data: ClinicSettings) -> ClinicSettings:
    """Change the clinic's settings, as its administrator"""
    return clinics.put_settings(access(), json_data)


@blueprint.get("/devices")
@blueprint.output(Devices)
def list_devices() -> Devices:
    """List the device profiles"""
    return clinics.list_devices(access())


@blueprint.put("/devices")
@blueprint.input(Device)
@blueprint.output(Devices)
def put_device(json_data: Device) -> Devices:
    """Add or replace a device's profile, as an administrator; its images are measured again"""
    return clinics.replace_device(access(), json_data.name, json_data)


@blueprint.delete("/devices")
@blueprint.input(DeviceName, location="query")
@blueprint.output(Devices)
def remove_device(query_data: DeviceName) -> Devices:
    """Remove a device's profile, as an administrator"""
    return clinics.replace_device(access(), query_data.name, None)


@blueprint.get("/models")
@blueprint.output(Offers)
def list_models() -> Offers:
    """List the methods and classifiers that a clinic can choose"""
    return models.offers(access().servers)


@blueprint.get("/operations")
@blueprint.output(Operations)
def get_operations() -> Operations:
    """Get the state of the servers, workers and queues, as an administrator"""
    return operations.overview(access())


@blueprint.get("/audit")
@blueprint.input(AuditQuery, location="query")
@blueprint.output(AuditPage)
def list_audit(query_data: AuditQuery) -> AuditPage:
    """List who viewed, changed or exported what, newest first, as an administrator"""
    return audit.list_entries(access(), query_data)
