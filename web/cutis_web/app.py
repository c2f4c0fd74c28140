"""Puts the portal and the API together."""

import datetime
from importlib import import_module
from importlib.metadata import version
from typing import Any

from apiflask import APIFlask
from flask import request
from flask_bootstrap import Bootstrap5
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import IntegerConverter, Map

from cutis.intake.limits import MAX_FILE_BYTES, MAX_SHEET_BYTES
from cutis.schemas.base import MAX_ID, Problem
from cutis.schemas.studies import PART_BYTES
from cutis.services.access import Servers
from cutis_web import auditing, errors, formatting, health, queries, security
from cutis_web.pages import single_sign_on

_PAGES = ("account", "single_sign_on", "studies", "images", "patients", "search", "admin", "docs")
_BODY_LIMITS = {
    "studies.upload_images": MAX_FILE_BYTES,
    "studies.apply_sheet": MAX_SHEET_BYTES,
    "studies.put_part": PART_BYTES,
    "reviews.correct": 32 * 2**20,
}
_API = ("studies", "images", "reviews", "patients", "exports", "clinic", "staff")


class _IdConverter(IntegerConverter):
    def __init__(self, url_map: Map) -> None:
        super().__init__(url_map, max=MAX_ID)


def create_app(servers: Servers | None = None) -> APIFlask:
    servers = servers or Servers.load()
    settings = servers.settings
    # APIFlask's docs page would load its scripts from a CDN.
    app = APIFlask(__name__, title="Cutis", version=version("cutis"), spec_path=security.DESCRIPTION, docs_path=None)
    app.extensions["cutis"] = servers
    app.url_map.converters["int"] = _IdConverter
    app.config.update(
        SECRET_KEY=settings.secret_key.get_secret_value(),
        SESSION_COOKIE_NAME="cutis_session",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=settings.behind_proxy,
        PERMANENT_SESSION_LIFETIME=datetime.timedelta(hours=12),
        MAX_CONTENT_LENGTH=2**20,
        BOOTSTRAP_SERVE_LOCAL=True,
        OPENAPI_VERSION="3.1.0",
        AUTO_SERVERS=False,
        SECURITY_SCHEMES={"token": {"type": "http", "scheme": "bearer"}},
    )
    if settings.behind_proxy:
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=1, x_proto=1, x_host=1)  # type: ignore[method-assign]
    Bootstrap5(app)
    app.before_request(_allow_large_bodies)
    security.install(app, settings)
    app.before_request(queries.refuse_repeats)
    errors.install(app)
    formatting.install(app)
    app.after_request(auditing.record)
    single_sign_on.install(app, settings)
    app.register_blueprint(health.blueprint)
    for name in _PAGES:
        app.register_blueprint(import_module(f"cutis_web.pages.{name}").blueprint)
    for name in _API:
        app.register_blueprint(import_module(f"cutis_web.api.{name}").blueprint, url_prefix=security.API)
    app.spec_processor(_complete)
    return app


def _allow_large_bodies() -> None:
    """Before the CSRF check, which is the first to read a body, and does so only once there is an account."""
    if request.endpoint in _BODY_LIMITS:
        request.max_content_length = _BODY_LIMITS[request.endpoint] + 2**20


def _complete(description: Any) -> dict[str, Any]:
    """Every call needs a token, and every error has one shape."""
    description["components"]["schemas"]["Problem"] = Problem.model_json_schema()
    problem = {"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for path in description["paths"].values():
        for call in path.values():
            answers = {code: answer for code, answer in call["responses"].items() if int(code) < 400}
            call["responses"] = answers | {"default": {"description": "An error", "content": problem}}
    return dict(description) | {"security": [{"token": []}]}
