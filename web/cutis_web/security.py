"""Who is asking. Every route needs an account unless it is listed here as public."""

from flask import Flask, Response, abort, current_app, g, redirect, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_limiter import Limiter
from flask_limiter.util import get_remote_address
from flask_login import LoginManager, UserMixin, current_user, login_user
from flask_wtf import CSRFProtect

from cutis.services import accounts
from cutis.services.access import Access, Account, Servers
from cutis.settings import Settings

API = "/api/v1"
DESCRIPTION = f"{API}/openapi.json"
_ASSETS = {"static", "bootstrap.static"}
PUBLIC = {*_ASSETS, "openapi.spec", "docs.page", "account.log_in"}
_PUBLIC_BLUEPRINTS = ("health", "single_sign_on")
_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; frame-ancestors 'none'; "
    "form-action 'self'"
)

limiter = Limiter(get_remote_address, in_memory_fallback_enabled=True)
_csrf = CSRFProtect()


class SessionUser(UserMixin):  # type: ignore[misc]
    def __init__(self, account: Account) -> None:
        self.account = account
        self.id = f"{account.id}:{account.stamp}"


def servers() -> Servers:
    found: Servers = current_app.extensions["cutis"]
    return found


def access() -> Access:
    found: Access = g.setdefault("access", Access(servers(), g.account))
    return found


def begin_session(account: Account) -> None:
    session.clear()
    login_user(SessionUser(account))
    g.account = account


def is_api() -> bool:
    return request.path.startswith("/api/") or request.blueprint == "health"


def install(app: Flask, settings: Settings) -> None:
    app.config.update(
        WTF_CSRF_CHECK_DEFAULT=False,
        WTF_CSRF_TIME_LIMIT=None,
        RATELIMIT_STORAGE_URI=settings.redis_url.get_secret_value(),
    )
    _csrf.init_app(app)
    limiter.init_app(app)
    LoginManager(app).user_loader(_load_user)
    app.before_request(_authenticate)
    app.after_request(_add_headers)


def _load_user(key: str) -> SessionUser | None:
    user_id, _, stamp = key.partition(":")
    account = accounts.resume_session(servers(), int(user_id), stamp)
    return SessionUser(account) if account else None


def _authenticate() -> ResponseReturnValue | None:
    """The API takes a token, or, from the portal's own pages, the session with its CSRF token."""
    if request.endpoint in PUBLIC or request.blueprint in _PUBLIC_BLUEPRINTS:
        return None
    if is_api() and (header := request.authorization) and header.type == "bearer":
        g.account = accounts.account_for_token(servers(), header.token or "")
    elif current_user.is_authenticated:
        g.account = current_user.account
        _csrf.protect()
    if g.get("account"):
        return None
    if is_api():
        abort(401, "The token or login is missing, wrong or revoked.")
    return redirect(url_for("account.log_in", next=request.full_path.rstrip("?")))


def _add_headers(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = _POLICY
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Referrer-Policy"] = "same-origin"
    if servers().settings.behind_proxy:
        response.headers["Strict-Transport-Security"] = "max-age=31536000"
    if request.endpoint not in _ASSETS:
        # Clinics share computers.
        response.headers["Cache-Control"] = "no-store"
    if response.status_code == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
