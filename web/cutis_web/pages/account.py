"""Logging in and out, and changing one's password."""

import hashlib
import re

from apiflask import APIBlueprint
from flask import Response, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_login import logout_user
from flask_wtf import FlaskForm
from wtforms import PasswordField, StringField
from wtforms.validators import EqualTo, InputRequired, Length

from cutis.services import accounts
from cutis_web.security import begin_session, limiter, servers

blueprint = APIBlueprint("account", __name__, enable_openapi=False)
_OWN_PATH = re.compile(r"/(\w[!-\[\]-~]*)?")
_TOO_MANY = "Too many failed tries. Wait a quarter of an hour."


class LoginForm(FlaskForm):  # type: ignore[misc]
    login = StringField("Login", [InputRequired()], render_kw={"autocomplete": "username", "autofocus": True})
    password = PasswordField("Password", [InputRequired()], render_kw={"autocomplete": "current-password"})


class PasswordForm(FlaskForm):  # type: ignore[misc]
    current = PasswordField("Current password", [InputRequired()], render_kw={"autocomplete": "current-password"})
    new = PasswordField(
        "New password", [Length(accounts.SHORTEST_PASSWORD)], render_kw={"autocomplete": "new-password"}
    )
    again = PasswordField(
        "New password again", [EqualTo("new", "The two differ.")], render_kw={"autocomplete": "new-password"}
    )


def _failed(response: Response) -> bool:
    return response.status_code == 200


def _login_tried() -> str:
    return hashlib.sha256(request.form.get("login", "").strip().casefold().encode()).hexdigest()


@blueprint.route("/login", methods=["GET", "POST"])
@limiter.limit(
    "10 per 15 minutes", key_func=_login_tried, methods=["POST"], deduct_when=_failed, error_message=_TOO_MANY
)
@limiter.limit("100 per 15 minutes", methods=["POST"], deduct_when=_failed, error_message=_TOO_MANY)
def log_in() -> ResponseReturnValue:
    form = LoginForm()
    if form.validate_on_submit():
        if account := accounts.log_in(servers(), form.login.data or "", form.password.data or ""):
            begin_session(account)
            wanted = request.args.get("next", "")
            return redirect(wanted if _OWN_PATH.fullmatch(wanted) else url_for("studies_pages.home"))
        flash("The login or the password is wrong.", "danger")
    elif "csrf_token" in form.errors:
        flash("The page had expired. Try again.", "danger")
    return render_template("login.html", form=form, single_sign_on=bool(servers().settings.oidc_issuer))


@blueprint.post("/logout")
def log_out() -> ResponseReturnValue:
    logout_user()
    return redirect(url_for(".log_in"))


@blueprint.route("/password", methods=["GET", "POST"])
@limiter.limit("10 per 15 minutes", methods=["POST"], deduct_when=_failed, error_message=_TOO_MANY)
def change_password() -> ResponseReturnValue:
    form = PasswordForm()
    if form.validate_on_submit():
        if accounts.log_in(servers(), g.account.login, form.current.data or ""):
            accounts.set_password(servers(), g.account.id, form.new.data)
            flash("Your password is changed. Log in with the new one.", "info")
            return redirect(url_for(".log_in"))
        flash("The current password is wrong.", "danger")
    return render_template("password.html", form=form)
