"""Puts the portal and the API together."""

import datetime
from importlib.metadata import version
from typing import Any

from apiflask import APIFlask
from flask_bootstrap import Bootstrap5
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import IntegerConverter, Map

from cutis.schemas import MAX_ID
from cutis.services.access import Servers
from cutis.settings import Settings
from cutis_web import account_pages, errors, formatting, health, pages, queries, security
from cutis_web.api import clinic, exports, images, lesions, studies


class _IdConverter(IntegerConverter):
    def __init__(self, url_map: Map) -> None:
        super().__init__(url_map, max=MAX_ID)


def create_app(servers: Servers | None = None) -> APIFlask:
    servers = servers or Servers(Settings.load())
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
    security.install(app, settings)
    app.before_request(queries.refuse_repeats)
    errors.install(app)
    formatting.install(app)
    for module in (health, account_pages, pages):
        app.register_blueprint(module.blueprint)
    for module in (studies, images, lesions, exports, clinic):
        app.register_blueprint(module.blueprint, url_prefix=security.API)
    app.spec_processor(_require_token)
    return app


def _require_token(description: Any) -> dict[str, Any]:
    return dict(description) | {"security": [{"token": []}]}
