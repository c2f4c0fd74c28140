from apiflask import APIBlueprint

from cutis_web.security import servers

blueprint = APIBlueprint("health", __name__, enable_openapi=False)


@blueprint.get("/healthz")
def ready() -> tuple[dict[str, bool], int]:
    """200 when the three servers and a worker of each kind answer."""
    parts = servers().health()
    return parts, 200 if all(parts.values()) else 503


@blueprint.get("/livez")
def alive() -> dict[str, bool]:
    """For a probe that restarts the portal, which would not mend a server."""
    return {"web": True}
