from apiflask import APIBlueprint
from flask import render_template

from cutis.schemas.clinic import AuditQuery
from cutis.services import audit, clinics, models, staff
from cutis.services.operations import overview
from cutis_web.queries import query
from cutis_web.security import access

blueprint = APIBlueprint("admin", __name__, enable_openapi=False)


@blueprint.get("/settings")
def settings() -> str:
    return render_template(
        "admin/settings.html",
        settings=clinics.get_settings(access()),
        devices=clinics.list_devices(access()).devices,
        offers=models.offers(access().servers).models,
    )


@blueprint.get("/settings/users")
def users() -> str:
    return render_template("admin/users.html", users=staff.list_users(access()).users)


@blueprint.get("/settings/tokens")
def tokens() -> str:
    return render_template("admin/tokens.html", tokens=staff.list_tokens(access()).tokens)


@blueprint.get("/settings/operations")
def operations() -> str:
    return render_template("admin/operations.html", state=overview(access()))


@blueprint.get("/settings/audit")
def audit_log() -> str:
    asked = query(AuditQuery)
    return render_template("admin/audit.html", page=audit.list_entries(access(), asked), asked=asked)
