"""Every request with an account goes into the audit log, but for the few that show no patient data."""

from urllib.parse import quote

from flask import Response, g, request

from cutis.errors import UnavailableError
from cutis.schemas.clinic import AuditKind
from cutis.services import audit
from cutis_web.errors import answer
from cutis_web.security import access

_UNREMARKABLE = {"studies.get_study", "studies.put_part", "clinic.get_operations", "admin.operations", "docs.page"}
# A value of any other parameter could be a patient's code, a date or a diagnosis.
_HARMLESS = {
    "after",
    "before",
    "limit",
    "status",
    "review",
    "sort",
    "view",
    "thumbnail",
    "large",
    "version",
    "of",
    "kind",
}


def record(response: Response) -> Response:
    if g.get("account") and request.endpoint and (kind := _kind(response)):
        given = ((quote(name), value) for name, value in request.args.items() if value)
        query = "&".join(f"{name}={quote(value) if _is_harmless(name, value) else '…'}" for name, value in given)
        access().seen.update(value for name, value in (request.view_args or {}).items() if name == "image_id")
        try:
            audit.record(access(), kind, f"{request.method} {request.path}?{query}".rstrip("?"))
        except UnavailableError as error:
            # Nothing is shown unrecorded. Flask's error handlers do not see what is raised here.
            response.close()
            return answer(503, str(error))
    return response


def _kind(response: Response) -> AuditKind | None:
    if response.status_code == 403:
        return "refused"
    if response.status_code >= 400 or request.endpoint in _UNREMARKABLE or request.method == "OPTIONS":
        return None
    if request.endpoint in ("account.log_in", "account.log_out", "single_sign_on.come_back"):
        return "login"
    if request.method not in ("GET", "HEAD"):
        return "change"
    return "export" if "Content-Disposition" in response.headers else "view"


def _is_harmless(name: str, value: str) -> bool:
    return name in _HARMLESS or (name.endswith("_id") and value.isdigit())
