"""The API's description as a page. The usual viewers load from a CDN, or need inline scripts."""

from typing import Any, cast

from apiflask import APIBlueprint, APIFlask
from flask import current_app, render_template

from cutis_web.security import API

blueprint = APIBlueprint("docs", __name__, enable_openapi=False)


@blueprint.get(f"{API}/docs")
def page() -> str:
    description = cast(APIFlask, current_app).spec
    return render_template("api_docs.html", description=description, type_of=_type_of)


def _type_of(schema: dict[str, Any]) -> str:
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2].rpartition(".")[2]
    if "anyOf" in schema:
        return " or ".join(map(_type_of, schema["anyOf"]))
    if "enum" in schema:
        return " | ".join(schema["enum"])
    return (
        f"list of {_type_of(schema['items'])}"
        if "items" in schema
        else schema.get("format") or schema.get("type", "any")
    )
