"""Logging in through an OpenID Connect provider. It vouches for an address; accounts and roles stay Cutis's own."""

from apiflask import APIBlueprint
from authlib.integrations.flask_client import FlaskOAuth2App, OAuth, OAuthError
from flask import Flask, abort, current_app, flash, redirect, url_for
from flask.typing import ResponseReturnValue
from joserfc.errors import JoseError
from requests import RequestException

from cutis.services import accounts
from cutis.settings import Settings
from cutis_web.security import begin_session, servers

blueprint = APIBlueprint("single_sign_on", __name__, enable_openapi=False)


def install(app: Flask, settings: Settings) -> None:
    if settings.oidc_issuer:
        app.extensions["provider"] = OAuth(app).register(
            "provider",
            server_metadata_url=f"{str(settings.oidc_issuer).rstrip('/')}/.well-known/openid-configuration",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret and settings.oidc_client_secret.get_secret_value(),
            client_kwargs={"scope": "openid email", "code_challenge_method": "S256", "default_timeout": 10},
        )


@blueprint.get("/login/oidc")
def set_out() -> ResponseReturnValue:
    try:
        leaving: ResponseReturnValue = _provider().authorize_redirect(url_for(".come_back", _external=True))
    except RequestException:
        return _refuse("The sign-on service cannot be reached.")
    return leaving


@blueprint.get("/login/oidc/callback")
def come_back() -> ResponseReturnValue:
    try:
        claims = _provider().authorize_access_token().get("userinfo") or {}
    except (OAuthError, JoseError, RequestException):
        return _refuse("The sign-on did not succeed. Try again.")
    if claims.get("email_verified") is not True:
        return _refuse("The sign-on service has not verified your e-mail address.")
    if not (account := accounts.account_named(servers(), str(claims.get("email")))):
        return _refuse("No account has your e-mail address as its login. Ask your administrator for one.")
    begin_session(account)
    return redirect(url_for("studies_pages.home"))


def _provider() -> FlaskOAuth2App:
    provider: FlaskOAuth2App = current_app.extensions.get("provider") or abort(404)
    return provider


def _refuse(why: str) -> ResponseReturnValue:
    flash(why, "danger")
    return redirect(url_for("account.log_in"))
