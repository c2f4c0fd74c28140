"""For probes and Prometheus."""

import secrets

from apiflask import APIBlueprint
from flask import Response, abort, request
from prometheus_client import CONTENT_TYPE_LATEST

from cutis.services import operations
from cutis_web.security import servers

blueprint = APIBlueprint("health", __name__, enable_openapi=False)


@blueprint.get("/healthz")
def ready() -> tuple[dict[str, bool], int]:
    """200 when the three servers and a worker of each kind answer."""
    parts = servers().health()
    return parts, 200 if all(parts.values()) else 503


@blueprint.get("/readyz")
def able() -> tuple[dict[str, bool], int]:
    """200 when the portal can take uploads. A pool that has scaled to zero must not take it out of service."""
    parts = servers().health()
    return parts, 200 if parts["database"] and parts["object_store"] else 503


@blueprint.get("/livez")
def alive() -> dict[str, bool]:
    """For a probe that restarts the portal, which would not mend a server."""
    return {"web": True}


@blueprint.get("/metrics")
def metrics() -> Response:
    wanted, header = servers().settings.metrics_token, request.authorization
    given = (header.token or "") if header else ""
    if not (wanted and secrets.compare_digest(given.encode(), wanted.get_secret_value().encode())):
        abort(401, "The metrics need CUTIS_METRICS_TOKEN as a bearer token.")
    return Response(operations.metrics(servers()), content_type=CONTENT_TYPE_LATEST)
